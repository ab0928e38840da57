#include "stage/ingest/manifest_index.h"

#include <assert.h>

#include "base/memory.h"

typedef struct {
    const sl_manifest_entry *entry;
    size_t position; /* keeps the sort stable */
} sort_item;

static int compare_sort_items(const void *left, const void *right) {
    const sort_item *a = left;
    const sort_item *b = right;
    const int order = strcmp(a->entry->file, b->entry->file);
    if (order) return order;
    if (a->entry->run_number != b->entry->run_number) return a->entry->run_number < b->entry->run_number ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

static bool is_missing_part_hold(const sl_manifest_entry *entry) {
    const sl_note *hold = sl_find_hold_note(entry);
    return hold && sl_digest_equal(entry->content_digest, (sl_digest){}) &&
           strcmp(hold->rule, SL_MISSING_PART_RULE) == 0;
}

sl_history sl_history_new(const sl_staging *staging, sl_history added, sl_arena *arena) {
    const size_t total = staging->inactive_count + staging->entry_count + added.count;
    sort_item *items = sl_alloc(total + 1, sizeof *items);
    size_t count = 0;
    for (size_t i = 0; i < staging->inactive_count; i++) items[count++].entry = &staging->inactive_entries[i];
    for (size_t i = 0; i < staging->entry_count; i++)
        if (!is_missing_part_hold(&staging->entries[i])) items[count++].entry = &staging->entries[i];
    for (size_t i = 0; i < added.count; i++) items[count++].entry = added.items[i];
    for (size_t i = 0; i < count; i++) items[i].position = i;
    qsort(items, count, sizeof *items, compare_sort_items);
    const sl_history history = {.items = sl_arena_alloc_array(arena, count, sizeof(const sl_manifest_entry *)),
                                .count = count};
    for (size_t i = 0; i < count; i++) history.items[i] = items[i].entry;
    free(items);
    return history;
}

/* Compares `file` with the prefix made of `name` and `terminator`. Returns 0 if `file` starts with that prefix. */
static int compare_prefix(const char *file, const char *name, char terminator) {
    const size_t len = strlen(name);
    const int order = strncmp(file, name, len);
    return order ? order : (uint8_t)file[len] - (uint8_t)terminator;
}

static sl_history find_prefix_range(sl_history history, const char *name, char terminator) {
    size_t first = 0;
    for (size_t end = history.count; first < end;) {
        const size_t middle = first + (end - first) / 2;
        if (compare_prefix(history.items[middle]->file, name, terminator) < 0) first = middle + 1;
        else end = middle;
    }
    sl_history range = {.items = history.items + first};
    while (first + range.count < history.count && compare_prefix(range.items[range.count]->file, name, terminator) == 0)
        range.count++;
    return range;
}

sl_history sl_history_find_by_name(sl_history history, const char *name) {
    return find_prefix_range(history, name, '\0');
}

sl_history sl_history_find_members(sl_history history, const char *name) {
    return find_prefix_range(history, name, '/');
}

static sl_history pop_front(sl_history *history, size_t count) {
    assert(count <= history->count);
    const sl_history front = {.items = history->items, .count = count};
    *history = (sl_history){.items = history->items + count, .count = history->count - count};
    return front;
}

sl_history sl_history_pop_name(sl_history *history) {
    size_t count = 1;
    while (count < history->count && strcmp(history->items[count]->file, history->items[0]->file) == 0) count++;
    return pop_front(history, count);
}

sl_history sl_history_pop_version(sl_history *history) {
    size_t count = 1;
    while (count < history->count && history->items[count]->run_number == history->items[0]->run_number) count++;
    return pop_front(history, count);
}

sl_history sl_history_find_latest(sl_history history) {
    sl_history latest = {.items = history.items};
    while (history.count) {
        const sl_history version = sl_history_pop_version(&history);
        if (version.items[0]->source) latest = version;
    }
    return latest;
}

bool sl_history_is_forgotten(sl_history history, sl_digest content) {
    for (size_t i = 0; i < history.count; i++)
        if (history.items[i]->state == SL_ENTRY_FORGOTTEN && sl_digest_equal(history.items[i]->content_digest, content))
            return true;
    return false;
}

sl_digest sl_hash_known_names(const sl_source *source) {
    sl_digest digest = {};
    for (size_t i = 0; i < source->known_names.count; i++)
        digest = sl_digest_combine_string(digest, source->known_names.items[i]);
    return digest;
}

const sl_manifest_entry *sl_history_find_best_entry(sl_history version, const sl_source *source) {
    if (version.count == 1) return version.items[0]->source ? version.items[0] : nullptr;
    const sl_digest names_digest = sl_hash_known_names(source);
    const sl_manifest_entry *best = nullptr;
    int best_score = 0;
    for (size_t i = 0; i < version.count; i++) {
        const sl_manifest_entry *entry = version.items[i];
        if (!entry->source) continue;
        const int score = 16 * sl_digest_equal(entry->options_digest, source->parse_options_digest) +
                          8 * (strcmp(entry->source, source->name) == 0) +
                          4 * sl_digest_equal(entry->names_digest, names_digest) +
                          2 * (entry->rows_file.path != nullptr) + (entry->state == SL_ENTRY_ACTIVE);
        if (score < best_score) continue; /* the newest entry wins a tie */
        best = entry;
        best_score = score;
    }
    return best;
}

/* Known names affect the choice of header and sheet, but only if there was more than one candidate. */
static bool depends_on_known_names(const sl_manifest_entry *entry, const sl_source *source) {
    if (sl_find_hold_note(entry) || entry->skipped_row_count || entry->sheet) return true;
    for (size_t i = 0; i < entry->headers.count; i++)
        if (sl_name_find(source->known_names, entry->headers.items[i]) != SL_NAME_NOT_FOUND) return false;
    return true;
}

static bool lacks_needed_titles(const sl_manifest_entry *entry, const sl_source *source) {
    return !entry->are_titles_staged && sl_name_find(source->expression_names, "source_title") != SL_NAME_NOT_FOUND;
}

bool sl_entry_is_current(const sl_manifest_entry *entry, const sl_source *source) {
    return !lacks_needed_titles(entry, source) && strcmp(entry->source, source->name) == 0 &&
           sl_digest_equal(entry->options_digest, source->parse_options_digest) &&
           (sl_digest_equal(entry->names_digest, sl_hash_known_names(source)) ||
            !depends_on_known_names(entry, source));
}
