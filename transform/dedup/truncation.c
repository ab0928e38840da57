#include "transform/dedup/truncation.h"

#include "transform/io/internal_csv.h"

typedef struct {
    uint32_t line;
    size_t header_index;
    sl_buffer cell;
} cell_search;

static bool find_cell(void *context, size_t, const sl_splitter *batch, size_t row_count, sl_arena *arena, sl_error *) {
    cell_search *search = context;
    const sl_vector cells = sl_vector_new(arena, row_count);
    sl_splitter_get_column(batch, 0, 0, arena, cells);
    if (sl_digits_to_integer(cells.values[row_count - 1].text) < search->line) return true;
    for (size_t row = 0; row < row_count; row++) {
        if (sl_digits_to_integer(cells.values[row].text) != search->line) continue;
        sl_splitter_get_column(batch, search->header_index + 1, 0, arena, cells);
        sl_buffer_add_text(&search->cell, sl_text_trim(cells.values[row].text));
        break;
    }
    return true;
}

/* Reads the version's cell in the last column of `last_input`. Leaves *cell empty if its file lacks the column. */
static bool read_cell(const sl_deduplicator *dedup, const sl_version *version, const sl_input *last_input,
                      sl_buffer *cell, sl_error *err) {
    const sl_input *input = &dedup->inputs[version->header->input_index];
    const size_t last_index = last_input->headers.count - 1;
    const int32_t header_index = sl_is_unpivoted_header(last_input, last_index)
                                     ? sl_name_find(input->headers, last_input->headers.items[last_index])
                                     : input->scan->header_indexes[sl_find_last_column(last_input, dedup->plan)];
    cell_search search = {.line = version->header->line, .header_index = (size_t)header_index};
    const bool ok =
        header_index < 0 || sl_read_staged_file(&input->data, input->headers.count + 1,
                                                (sl_csv_consumer){.context = &search, .process_batch = find_cell}, err);
    *cell = search.cell;
    return ok;
}

/* Finds the newest valid version that was staged before `last`. Returns false if there is none, or if that is newer. */
static bool find_replaced_version(const sl_deduplicator *dedup, const sl_key_group *group, const sl_version *last,
                                  sl_version *replaced) {
    *replaced = (sl_version){};
    for (size_t i = 0; i < group->count; i++) {
        const sl_version other = sl_decode_version(group->records[i]);
        if (other.header->status > SL_ROW_FILTERED || other.header->is_truncated || other.header->is_obsolete ||
            other.header->sequence >= last->header->sequence)
            continue;
        if (!replaced->header || sl_is_newer(dedup, &other, replaced)) *replaced = other;
    }
    return replaced->header && replaced->header->rank != SL_VERSION_REPLACED && sl_is_newer(dedup, last, replaced);
}

static bool check_version(const sl_deduplicator *dedup, const sl_key_group *group, const sl_version *last,
                          sl_truncation *result, sl_error *err) {
    sl_version replaced;
    *result = SL_NOT_TRUNCATED;
    if (last->header->is_obsolete || !find_replaced_version(dedup, group, last, &replaced) ||
        sl_text_equal(sl_version_get_text(last), sl_version_get_text(&replaced)))
        return true;
    const sl_input *input = &dedup->inputs[last->header->input_index];
    sl_input_summary *summary = &input->scan->summary;
    bool ok = true;
    if (summary->replaced_input_index != replaced.header->input_index ||
        summary->replaced_line != replaced.header->line) {
        sl_buffer cell = {}, previous = {};
        ok = read_cell(dedup, last, input, &cell, err) && read_cell(dedup, &replaced, input, &previous, err);
        summary->is_truncated =
            cell.len < previous.len && sl_text_has_prefix(sl_buffer_to_text(&previous), sl_buffer_to_text(&cell));
        summary->replaced_input_index = replaced.header->input_index;
        summary->replaced_line = replaced.header->line;
        sl_buffer_free(&cell);
        sl_buffer_free(&previous);
    }
    if (summary->is_truncated) *result = SL_TRUNCATED;
    return ok;
}

bool sl_flag_truncated_versions(const sl_deduplicator *dedup, const sl_key_group *group, sl_error *err) {
    sl_sort_by_sequence(group->records, group->count);
    for (size_t i = 0; i < group->count; i++) {
        const sl_version version = sl_decode_version(group->records[i]);
        if (!version.header->is_unterminated) continue;
        /* An input has one such row, so only one thread uses this element. */
        sl_truncation *result = &dedup->truncations[version.header->input_index];
        if (*result == SL_TRUNCATION_UNKNOWN && !check_version(dedup, group, &version, result, err)) return false;
        sl_get_mutable_header(group->records[i])->is_truncated = *result == SL_TRUNCATED;
    }
    return true;
}
