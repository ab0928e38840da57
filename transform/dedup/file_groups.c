#include "transform/dedup/file_groups.h"

#include "base/memory.h"
#include "transform/dedup/file_overlap.h"
#include "transform/dedup/file_versions.h"
#include "transform/scan/row_digest.h"

/* The scan may still release a file that is held for lacking a column of earlier files. */
static bool may_be_grouped(const sl_input *input) {
    return input->source && !sl_is_snapshot(input) &&
           (input->scan->state != SL_INPUT_HELD || input->scan->lacks_earlier_column);
}

static bool has_keyless_rows(const sl_scanner *scanner) {
    const sl_plan *plan = scanner->plan;
    return scanner->inputs && (!plan->key.count || plan->key_may_be_null) &&
           !plan->table->rules.replace_by_columns.count;
}

/* Matches by unified name; the nth header of one name pairs with the nth. */
static size_t find_same_header(const sl_input *input, const sl_input *model, size_t header) {
    const char *name = sl_source_resolve_alias(model->source, model->headers.items[header]);
    if (header < input->headers.count && strcmp(input->headers.items[header], model->headers.items[header]) == 0)
        return header;
    size_t nth = 0;
    for (size_t i = 0; i < header; i++)
        nth += sl_name_equal(sl_source_resolve_alias(model->source, model->headers.items[i]), name);
    for (size_t i = 0; i < input->headers.count; i++)
        if (sl_name_equal(sl_source_resolve_alias(input->source, input->headers.items[i]), name) && nth-- == 0)
            return i;
    return SL_NO_HEADER;
}

static bool determines_headers(const sl_input *input) {
    return input->data.row_count && input->scan->state != SL_INPUT_HELD;
}

/* Makes one group of `members`, unless there are fewer than two or they have no header in common. */
static bool make_group(sl_scanner *scanner, sl_input_list members) {
    const sl_input *model = nullptr;
    for (size_t i = 0; !model && i < members.count; i++)
        if (determines_headers(members.items[i])) model = members.items[i];
    if (members.count < 2) return false;
    size_t *found = sl_arena_alloc_array(&scanner->arena, members.count, sizeof *found);
    for (size_t header = 0; model && header < model->headers.count; header++) {
        bool is_common = !sl_is_unpivoted_header(model, header); /* each such cell is digested with its own row */
        for (size_t i = 0; is_common && i < members.count; i++) {
            found[i] = find_same_header(members.items[i], model, header);
            is_common = found[i] != SL_NO_HEADER || !determines_headers(members.items[i]);
        }
        for (size_t i = 0; is_common && i < members.count; i++) {
            sl_column_indexes *headers = &members.items[i]->scan->common_headers;
            *SL_ARENA_APPEND(&scanner->arena, headers->items, headers->count) = found[i];
        }
    }
    if (model && !model->scan->common_headers.count && !model->scan->unpivoted_count) return false;
    bool has_mixed_formats = false;
    for (size_t i = 0; model && i < members.count; i++)
        has_mixed_formats |= members.items[i]->entry->is_typed != model->entry->is_typed;
    for (size_t i = 0; i < members.count; i++) {
        members.items[i]->scan->file_group = (int32_t)members.items[0]->index;
        members.items[i]->scan->has_mixed_formats = has_mixed_formats;
    }
    return true;
}

static void group_by_name(sl_scanner *scanner, sl_input_list files, sl_input_list *versions) {
    for (size_t i = 0; i < files.count; i++) {
        const sl_input *input = files.items[i];
        sl_input_list *list = &versions[input->scan->first_version];
        input->scan->file_group = SL_NO_INPUT;
        input->scan->common_headers = (sl_column_indexes){};
        *SL_ARENA_APPEND(&scanner->arena, list->items, list->count) = input;
    }
    for (size_t i = 0; i < files.count; i++) make_group(scanner, versions[files.items[i]->index]);
}

static sl_input_list list_source_files(sl_scanner *scanner, const sl_source *source) {
    sl_input_list files = {};
    for (const sl_input *input = scanner->inputs; input < scanner->inputs + scanner->input_count; input++)
        if (input->source == source && may_be_grouped(input))
            *SL_ARENA_APPEND(&scanner->arena, files.items, files.count) = input;
    return files;
}

static bool has_several_names(sl_input_list files) {
    for (size_t i = 1; i < files.count; i++)
        if (files.items[i]->scan->first_version != files.items[0]->scan->first_version) return true;
    return false;
}

static bool has_related_files(sl_input_list files) {
    for (size_t i = 0; i < files.count; i++)
        if (files.items[i]->scan->relation != SL_FILE_INDEPENDENT) return true;
    return false;
}

/* A source whose files are unrelated gets a group only for each name that has several versions, so it may stream. */
static bool group_source_files(sl_scanner *scanner, const sl_source *source, sl_input_list *versions, sl_error *err) {
    const sl_input_list files = list_source_files(scanner, source);
    if (source->overlap != SL_OVERLAP_APPEND && has_several_names(files) && make_group(scanner, files)) {
        for (size_t i = 0; source->overlap == SL_OVERLAP_MERGE && i < files.count; i++)
            files.items[i]->scan->merge_set = files.items[0]->index;
        if (source->overlap == SL_OVERLAP_MERGE || scanner->plan->key.count) return true;
        if (!sl_classify_files(scanner, files, nullptr, err)) return false;
        if (has_related_files(files)) return true;
    }
    group_by_name(scanner, files, versions);
    return true;
}

bool sl_group_related_files(sl_scanner *scanner, sl_error *err) {
    sl_find_first_versions(scanner);
    if (!has_keyless_rows(scanner)) return true;
    const sl_rules *rules = &scanner->plan->table->rules;
    sl_input_list *versions = sl_arena_alloc(&scanner->arena, scanner->input_count, sizeof *versions);
    for (size_t i = 0; i < rules->source_count; i++)
        if (!group_source_files(scanner, rules->sources[i], versions, err)) return false;
    return true;
}

bool sl_has_file_groups(const sl_scanner *scanner) {
    for (size_t i = 0; i < scanner->input_count; i++)
        if (scanner->inputs[i].scan->file_group != SL_NO_INPUT) return true;
    return false;
}

/* Brings the classification of each source whose `overlap` is unset up to date, and holds its ambiguous files. */
static bool resolve_overlaps(sl_deduplicator *dedup, sl_error *err) {
    sl_scanner *scanner = dedup->scanner;
    const sl_rules *rules = &dedup->plan->table->rules;
    for (size_t s = 0; s < rules->source_count; s++) {
        sl_input_list files = {};
        bool is_outdated = false;
        for (const sl_input *input = dedup->inputs; input < dedup->inputs + dedup->input_count; input++) {
            const sl_input_scan *scan = input->scan;
            if (input->source != rules->sources[s] || input->source->overlap != SL_OVERLAP_UNSET ||
                scan->file_group == SL_NO_INPUT)
                continue;
            if (files.count && scan->file_group != files.items[0]->scan->file_group) continue;
            const bool takes_part = scan->state == SL_INPUT_SCANNED || sl_is_held_for_overlap(input);
            is_outdated |= takes_part != scan->is_classified;
            *SL_ARENA_APPEND(&scanner->arena, files.items, files.count) = input;
        }
        if (!has_several_names(files)) continue;
        if (is_outdated && !sl_reclassify_files(dedup, files, err)) return false;
        sl_hold_ambiguous_files(scanner, files);
    }
    return true;
}

/* A file that is held for missing rows must no longer connect the files that it contains, hence the second
 * resolution. */
bool sl_compare_redelivered_files(sl_deduplicator *dedup, sl_error *err) {
    const bool ok =
        !sl_has_file_groups(dedup->scanner) ||
        (resolve_overlaps(dedup, err) && sl_hold_incomplete_versions(dedup, err) && resolve_overlaps(dedup, err));
    sl_find_successors(dedup);
    return ok;
}

bool sl_warn_of_duplicate_files(sl_scanner *scanner, sl_error *err) {
    for (const sl_input *input = scanner->inputs; input && input < scanner->inputs + scanner->input_count; input++)
        if (sl_input_is_active(input) && input->scan->relation == SL_FILE_DUPLICATE &&
            !scanner->plan->table->rules.distinct && !sl_warn_of_duplicate_file(scanner, input, err))
            return false;
    return true;
}
