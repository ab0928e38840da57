#include "transform/dedup/partial_groups.h"

/* The keys that one input has in one group. */
typedef struct {
    uint32_t input_index;
    uint32_t line;      /* of its first repeated key */
    uint64_t new_count; /* keys that no earlier input has */
    uint64_t repeated_count;
} input_counts;

typedef struct {
    sl_buffer group;
    input_counts *entries; /* for the inputs that have keys in the group */
    uint32_t *slots;       /* by input: its index in `entries` plus 1, or 0 */
    size_t entry_count;
    uint64_t first_location; /* input index and line of the first partial group so far; UINT64_MAX for none */
    size_t covered_count;    /* the inputs whose result a checkpoint has */
    bool has_dropped_versions, has_new_valid_version; /* as in sl_key_group, for any key of the group */
    bool is_inexact;                                  /* some group had both */
} accumulator;

typedef struct {
    alignas(SL_CACHE_LINE)
        accumulator first; /* the slice's first group, which may continue the previous slice's last */
    accumulator current;
    accumulator *open; /* NULL before the slice's first key */
} worker_state;

struct sl_partial_groups {
    const sl_deduplicator *dedup;
    worker_state *workers;
    accumulator carried;
    bool may_change_covered; /* a row that is now valid may make a group partial before the checkpoint's location */
    bool is_settled;         /* otherwise: the checkpoint has a location, which is before any in a later input */
};

static accumulator make_accumulator(const sl_deduplicator *dedup) {
    const sl_checkpoint *checkpoint = dedup->pass->checkpoint;
    return (accumulator){.entries = sl_alloc(dedup->input_count + SL_CACHE_LINE, sizeof(input_counts)),
                         .slots = sl_alloc(dedup->input_count + SL_CACHE_LINE, sizeof(uint32_t)),
                         .first_location = UINT64_MAX,
                         .covered_count = checkpoint ? checkpoint->index.input_count : 0};
}

sl_partial_groups *sl_partial_groups_new(const sl_deduplicator *dedup) {
    if (dedup->grouping.mode != SL_WATCHED_GROUPS || dedup->plan->kind != SL_PLAN_TABLE || dedup->input_count < 2)
        return nullptr;
    const sl_checkpoint *checkpoint = dedup->pass->checkpoint;
    sl_partial_groups *groups = sl_alloc(1, sizeof *groups);
    *groups = (sl_partial_groups){.dedup = dedup,
                                  .workers = sl_alloc_workers(dedup->run->thread_count, sizeof(worker_state)),
                                  .carried = make_accumulator(dedup)};
    if (checkpoint) {
        const uint64_t location = groups->carried.first_location = checkpoint->index.traits.partial_group_location;
        for (size_t i = 0; i < SL_MIN(checkpoint->index.input_count - 1, location >> 32); i++)
            groups->may_change_covered |= dedup->inputs[i].scan->parent_change != SL_NO_PARENT_CHANGE;
        groups->is_settled = location != UINT64_MAX && !groups->may_change_covered;
    }
    for (size_t i = 0; i < dedup->run->thread_count; i++)
        groups->workers[i] = (worker_state){.first = make_accumulator(dedup), .current = make_accumulator(dedup)};
    return groups;
}

static void add_counts(accumulator *a, input_counts counts) {
    uint32_t *slot = &a->slots[counts.input_index];
    if (!*slot) {
        a->entries[a->entry_count] = counts;
        *slot = (uint32_t)++a->entry_count;
        return;
    }
    input_counts *entry = &a->entries[*slot - 1];
    entry->new_count += counts.new_count;
    entry->repeated_count += counts.repeated_count;
    entry->line = SL_MIN(entry->line, counts.line);
}

static void clear_counts(accumulator *a) {
    a->has_dropped_versions = a->has_new_valid_version = false;
    while (a->entry_count) a->slots[a->entries[--a->entry_count].input_index] = 0;
}

static void start_group(accumulator *a, sl_text group) {
    for (const input_counts *later = a->entries; a->entry_count > 1 && later < a->entries + a->entry_count; later++) {
        const uint64_t location = (uint64_t)later->input_index << 32 | later->line;
        if (!later->repeated_count || (later->input_index < a->covered_count && a->has_dropped_versions) ||
            location >= a->first_location)
            continue;
        uint64_t earlier_count = 0;
        for (size_t i = 0; i < a->entry_count; i++)
            earlier_count += a->entries[i].input_index < later->input_index ? a->entries[i].new_count : 0;
        if (later->repeated_count < earlier_count) a->first_location = location;
    }
    a->is_inexact |= a->has_dropped_versions && a->has_new_valid_version;
    clear_counts(a);
    a->group.len = 0;
    sl_buffer_add_text(&a->group, group);
}

void sl_partial_groups_add_key(sl_partial_groups *groups, size_t worker, const sl_key_group *key) {
    if (!groups || groups->is_settled) return;
    worker_state *ws = &groups->workers[worker];
    const sl_version_header *first = sl_decode_version(key->records[0]).header;
    const sl_text group = sl_make_text(sl_record_get_key(key->records[0]).data, first->group_len);
    if (first->keyless || !group.len) return;
    if (!ws->open || !sl_text_equal(group, sl_buffer_to_text(&ws->open->group)))
        start_group(ws->open = ws->open ? &ws->current : &ws->first, group);
    ws->open->has_dropped_versions |= key->has_dropped_versions;
    ws->open->has_new_valid_version |= key->has_new_valid_version;
    sl_sort_by_sequence(key->records, key->count);
    for (size_t i = 0, previous = SIZE_MAX; i < key->count; i++) {
        const sl_version_header *header = sl_decode_version(key->records[i]).header;
        /* A key that was only ever rejected may go: that is how a wrong one is corrected. */
        const bool is_new = previous == SIZE_MAX;
        if (header->input_index == previous || (is_new && header->status != SL_ROW_VALID) ||
            sl_is_snapshot(&groups->dedup->inputs[header->input_index]))
            continue;
        add_counts(ws->open, (input_counts){.input_index = header->input_index,
                                            .line = is_new ? UINT32_MAX : header->line,
                                            .new_count = is_new,
                                            .repeated_count = !is_new});
        previous = header->input_index;
    }
}

static void carry_counts(accumulator *carried, accumulator *edge) {
    const sl_text group = sl_buffer_to_text(&edge->group);
    if (!sl_text_equal(group, sl_buffer_to_text(&carried->group))) start_group(carried, group);
    for (size_t i = 0; i < edge->entry_count; i++) add_counts(carried, edge->entries[i]);
    carried->has_dropped_versions |= edge->has_dropped_versions;
    carried->has_new_valid_version |= edge->has_new_valid_version;
    carried->is_inexact |= edge->is_inexact;
    clear_counts(edge);
    carried->first_location = edge->first_location = SL_MIN(carried->first_location, edge->first_location);
}

void sl_partial_groups_flush(sl_partial_groups *groups, size_t worker) {
    worker_state *ws = groups ? &groups->workers[worker] : nullptr;
    if (!ws || !ws->open) return;
    carry_counts(&groups->carried, &ws->first);
    if (ws->open == &ws->current) carry_counts(&groups->carried, &ws->current);
    ws->open = nullptr;
}

static bool add_warning(const sl_deduplicator *dedup, uint64_t location, sl_error *err) {
    sl_scanner *scanner = dedup->scanner;
    const char *column = dedup->plan->targets[dedup->plan->key_indexes.items[0]].column->name;
    const sl_cause cause = {
        .action = SL_WARNED,
        .rule = "partial_group",
        .column = column,
        .message = sl_arena_printf(
            &scanner->arena,
            "this file repeats some of the earlier rows with this row's %s and lacks others, which stay in the table",
            column),
        .fix = sl_arena_printf(&scanner->arena,
                               "Under [table] in %s, add \"replace_by = %s\" if a file always has all the rows of each "
                               "%s that it names, or else \"replace_by = none\".",
                               dedup->plan->table->rules.file, column, column)};
    const sl_stored_finding finding = {.input_index = (uint32_t)(location >> 32),
                                       .line = (uint32_t)location,
                                       .sequence = UINT64_MAX,
                                       .cause_id = sl_causes_add(scanner->causes, cause),
                                       .value = SL_TEXT(""),
                                       .key = SL_TEXT(""),
                                       .detail = SL_TEXT("")};
    return sl_findings_add(scanner->findings, 0, &finding, err);
}

static void free_accumulator(accumulator *a) {
    sl_buffer_free(&a->group);
    free(a->entries);
    free(a->slots);
}

bool sl_partial_groups_finish(sl_partial_groups *groups, sl_error *err) {
    if (!groups) return true;
    start_group(&groups->carried, SL_TEXT(""));
    sl_checkpoint_writer *checkpoint = groups->dedup->checkpoint;
    if (checkpoint) checkpoint->index.traits.partial_group_location = groups->carried.first_location;
    const bool ok =
        groups->may_change_covered && groups->carried.is_inexact
            ? sl_checkpoint_abandon(groups->dedup->pass->checkpoint,
                                    "a parent came late for a file that later files may repeat in part", err)
            : groups->carried.first_location == UINT64_MAX ||
                  add_warning(groups->dedup, groups->carried.first_location, err);
    for (size_t i = 0; i < groups->dedup->run->thread_count; i++) {
        free_accumulator(&groups->workers[i].first);
        free_accumulator(&groups->workers[i].current);
    }
    free_accumulator(&groups->carried);
    free(groups->workers);
    free(groups);
    return ok;
}
