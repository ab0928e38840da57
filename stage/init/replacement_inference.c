/* replacement_inference.c: infers what a later file replaces in a table with a key: all rows (mode, parts), or those of
 * one document (replace_by). Both delete rows, so each is only proposed if the files have another explanation. */
#include "base/memory.h"
#include "stage/init/name_heuristics.h"
#include "stage/init/row_groups.h"
#include "types/text_cursor.h"

/* The rows of one group in one file. */
typedef struct {
    const sl_grouped_row *begin, *end;
} group_version;

typedef struct {
    const sl_inferred_table *table;
    uint64_t partial_count; /* versions that repeat some rows of the previous version and lack others */
    bool has_whole_groups;  /* some version repeats an unchanged row, or all of several rows */
    bool has_split_groups;  /* some version may be only a part of its group */
} document_evidence;

typedef struct {
    uint64_t repeated_count; /* keys that several files have */
    uint64_t *shared_counts; /* by file index: keys that the previous file has too */
} snapshot_evidence;

static group_version find_version(const sl_grouped_row *begin, const sl_grouped_row *limit) {
    group_version version = {begin, begin};
    while (version.end < limit && version.end->file_index == begin->file_index) version.end++;
    return version;
}

static int compare_keys(const void *left, const void *right) {
    return SL_COMPARE(((const sl_grouped_row *)left)->key_hash, ((const sl_grouped_row *)right)->key_hash);
}

/* Whether the start or end of its file may have cut `later` off from the rows that it lacks. The flags say on which
 * side of the shared rows the earlier version has such rows. */
static bool may_be_truncated(const sl_inferred_table *table, group_version later, bool lacks_head, bool lacks_tail) {
    const uint64_t file_row_count = table->files[later.begin->file_index].row_count;
    bool starts_file = false, ends_file = false;
    for (const sl_grouped_row *row = later.begin; row < later.end; row++) {
        starts_file |= row->row_index == 0;
        ends_file |= row->row_index + 1 == file_row_count;
    }
    return starts_file != ends_file && (starts_file ? lacks_head : lacks_tail);
}

static void compare_versions(document_evidence *e, group_version earlier, group_version later) {
    uint64_t shared_count = 0, first_shared = UINT64_MAX, last_shared = 0, first_lacked = UINT64_MAX, last_lacked = 0;
    for (const sl_grouped_row *row = earlier.begin; row < earlier.end; row++) {
        const sl_grouped_row *match =
            bsearch(row, later.begin, (size_t)(later.end - later.begin), sizeof *row, compare_keys);
        uint64_t *first = match ? &first_shared : &first_lacked, *last = match ? &last_shared : &last_lacked;
        *first = SL_MIN(*first, row->row_index);
        *last = SL_MAX(*last, row->row_index);
        shared_count += match != nullptr;
        e->has_whole_groups |= match && match->row_hash == row->row_hash;
    }
    if (!shared_count) {
        e->has_split_groups = true;
    } else if (first_lacked == UINT64_MAX) {
        e->has_whole_groups |= shared_count > 1;
    } else {
        e->partial_count++;
        e->has_split_groups |= may_be_truncated(e->table, later, last_lacked<first_shared, first_lacked> last_shared);
    }
}

static void examine_document(void *context, const sl_grouped_row *rows, size_t row_count) {
    document_evidence *e = context;
    const sl_grouped_row *limit = rows + row_count;
    /* If the lines of a document have their own dates, an export of a date range has only some of them. */
    for (const sl_grouped_row *row = rows + 1; row < limit; row++)
        e->has_split_groups |= row->file_index == row[-1].file_index && row->date_hash != row[-1].date_hash;
    for (group_version earlier = find_version(rows, limit); earlier.end < limit;) {
        const group_version later = find_version(earlier.end, limit);
        compare_versions(e, earlier, later);
        earlier = later;
    }
}

static bool has_document_lines(const sl_inferred_table *table, sl_arena *arena) {
    if (table->key.count < 2) return false;
    const sl_inferred_column *first = &table->columns[table->key.column_indexes[0]];
    const uint32_t hints =
        first->hints | (sl_is_generic_name(first->name) ? sl_get_name_hints(table->source.name, arena) : 0);
    return hints & SL_HINT_DOCUMENT && !(first->hints & SL_HINT_LINE_ITEM) &&
           table->columns[table->key.column_indexes[1]].hints & SL_HINT_LINE_ITEM;
}

static bool infer_replace_by(sl_inferred_project *project, sl_inferred_table *table, sl_error *err) {
    sl_arena *arena = &project->arena;
    document_evidence evidence = {.table = table};
    if (!has_document_lines(table, arena)) return true;
    if (!sl_visit_row_groups(project->run, table, 1, examine_document, &evidence, err)) return false;
    if (!evidence.partial_count) return true;
    const char *column = table->columns[table->key.column_indexes[0]].name;
    const bool is_certain = evidence.has_whole_groups && !evidence.has_split_groups;
    table->replace_by = (sl_inferred_setting){
        .line = sl_arena_printf(arena, "replace_by = %s", column),
        .proposed = !is_certain || table->key.proposed,
        .rationale = sl_arena_printf(arena, "In %llu case%s a later file lacks some rows of one %s: %s.",
                                     SL_PLURAL_ARGS(evidence.partial_count), column,
                                     table->key.proposed ? "set this if they were removed, and you adopt the key"
                                     : is_certain        ? "this removes them"
                                                         : "set this if they were removed")};
    return true;
}

static void count_shared_key(void *context, const sl_grouped_row *rows, size_t row_count) {
    snapshot_evidence *e = context;
    e->repeated_count += rows[0].file_index != rows[row_count - 1].file_index;
    for (size_t i = 1; i < row_count; i++)
        e->shared_counts[rows[i].file_index] += rows[i].file_index == rows[i - 1].file_index + 1;
}

/* Returns `name` without the number after "part" or "parte"; NULL if it has no such number. */
static const char *remove_part_number(const char *name, sl_arena *arena) {
    for (const char *word = strcasestr(name, "part"); word; word = strcasestr(word + 1, "part")) {
        const char *number = word + strlen("part");
        number += *number == 'e' || *number == 'E';
        number += strspn(number, " _-");
        if (sl_is_digit(*number) && (word == name || !sl_is_letter(word[-1])))
            return sl_arena_printf(arena, "%.*s%s", (int)(number - name), name, number + strspn(number, "0123456789"));
    }
    return nullptr;
}

static bool are_named_as_parts(const sl_inferred_table *table, sl_arena *arena) {
    const char *first = remove_part_number(table->files[0].name, arena);
    for (size_t i = 1; first && i < table->file_count; i++) {
        const char *name = remove_part_number(table->files[i].name, arena);
        if (!name || strcmp(name, first) != 0) return false;
    }
    return first != nullptr;
}

/* Rows alone cannot show a snapshot, since an export of the last 30 days also repeats most rows and lacks others. */
static bool are_named_as_snapshots(const sl_inferred_table *table) {
    for (size_t i = 0; i < table->file_count; i++)
        if (!strcasestr(table->files[i].name, "snapshot")) return false;
    return true;
}

static bool infer_snapshot(sl_inferred_project *project, sl_inferred_table *table, sl_error *err) {
    const bool is_snapshot = are_named_as_snapshots(table), has_parts = are_named_as_parts(table, &project->arena);
    if (!is_snapshot && !has_parts) return true;
    snapshot_evidence evidence = {.shared_counts =
                                      sl_arena_alloc(&project->arena, table->file_count, sizeof(uint64_t))};
    if (!sl_visit_row_groups(project->run, table, table->key.count, count_shared_key, &evidence, err)) return false;
    bool repeats_most_keys = !has_parts;
    for (size_t i = 1; i < table->file_count; i++)
        repeats_most_keys &= 2 * evidence.shared_counts[i] > table->files[i - 1].row_count;
    if (has_parts ? evidence.repeated_count > 0 : !repeats_most_keys) return true;
    table->mode = (sl_inferred_setting){
        .line = "mode = snapshot",
        .proposed = !is_snapshot,
        .rationale =
            !is_snapshot ? "Set this and parts if each delivery has all rows, and those that it lacks are deleted."
            : has_parts  ? "The names say snapshot: a row that the newest one lacks is deleted."
                         : "The names say snapshot, and most keys recur: a row that the newest file lacks is deleted."};
    if (has_parts)
        table->parts = (sl_inferred_setting){
            .line = "parts = yes",
            .proposed = !is_snapshot,
            .rationale = "The files are numbered parts and share no key: stage all parts of a snapshot in one run."};
    return true;
}

bool sl_infer_replacement(sl_inferred_project *project, sl_inferred_table *table, sl_error *err) {
    if (table->file_count < 2 || !table->key.count) return true;
    if (!table->key.proposed && !infer_snapshot(project, table, err)) return false;
    return table->mode.line || infer_replace_by(project, table, err);
}
