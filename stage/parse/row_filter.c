#include "stage/parse/row_filter.h"

#include <assert.h>

#include "base/csv_quote.h"
#include "base/utf8.h"
#include "delimited/text_scan.h"
#include "stage/parse/cell_heuristics.h"
#include "stage/parse/mojibake.h"
#include "stage/parse/row_labels.h"

enum { SHORT_CELL_SIZE = 32 };

bool sl_starts_data_row(const sl_row_rules *rules, sl_text cell, size_t column_index) {
    const char first = cell.data[0];
    if (sl_may_be_header(&rules->header_filter, cell) || (column_index && sl_looks_like_number(cell))) return false;
    if (sl_is_digit(first)) return true;
    const bool may_be_separator =
        strchr(SL_SEPARATOR_LINE_CHARS, sl_text_trim(cell).data[0]) && !sl_is_digit(cell.data[cell.len - 1]);
    return !may_be_separator && !((first | 0x20) == 's' && memchr(cell.data, '=', cell.len)) &&
           sl_classify_label(cell) == SL_NO_LABEL;
}

static void observe_row(sl_row_batch *batch, const sl_row_rules *rules, const sl_raw_record *record, sl_row_kind kind,
                        bool starts_data) {
    if (rules->is_analyzing)
        *SL_ARENA_APPEND(&batch->block_arena, batch->block_rows, batch->block_row_count) =
            sl_copy_block_row(record, kind, &batch->block_arena);
    else sl_block_hints_add(&batch->stats.hints, &rules->layout, record, kind, starts_data);
}

/* Matches a repeated header, a separator line, or the sep= line of a concatenated file. */
static bool is_layout_row(sl_row_batch *batch, const sl_row_rules *rules, const sl_raw_record *record, size_t first) {
    const sl_header_repeat repeat = sl_detect_repeated_header(&rules->layout, &rules->header_filter, record, first);
    if (repeat == SL_REORDERED && !batch->stats.reordered_line) batch->stats.reordered_line = record->line;
    if (repeat != SL_NO_REPEAT) observe_row(batch, rules, record, SL_ROW_HEADER, false);
    if (repeat != SL_NO_REPEAT) return true;
    return rules->layout.headers.count > 1 && (sl_is_separator_line(record) || sl_parse_sep_directive(record->source));
}

/* Returns an error message for invalid bytes; otherwise repairs mojibake in the cells and returns NULL. */
static const char *validate_and_repair(sl_row_batch *batch, const sl_row_rules *rules, sl_raw_record *record,
                                       uint64_t *repaired_count) {
    batch->stats.suspect_count++;
    sl_arena_reset(&batch->arena);
    if (rules->delimiter && !sl_is_valid_utf8(record->source)) {
        batch->stats.undecodable_count++;
        return sl_arena_printf(&batch->arena, "the row holds a byte that is not valid in %s", rules->encoding);
    }
    if (rules->delimiter && memchr(record->source.data, '\0', record->source.len)) return "the row holds a NUL byte";
    if (record->error) return record->error;
    for (size_t i = 0; i < record->cell_count; i++)
        *repaired_count += sl_repair_mojibake(&record->cells[i], &batch->arena);
    return nullptr;
}

static void join_overflow(sl_row_batch *batch, const sl_row_rules *rules, sl_raw_record *record) {
    const size_t width = rules->layout.headers.count, extra_count = record->cell_count - width;
    sl_text *const target = &record->cells[rules->overflow_index];
    batch->scratch.len = 0;
    for (size_t i = 0; i <= extra_count; i++) {
        if (i) sl_buffer_add_byte(&batch->scratch, rules->delimiter);
        sl_buffer_add_text(&batch->scratch, target[i]);
    }
    *target = sl_buffer_to_text(&batch->scratch);
    memmove(target + 1, target + 1 + extra_count, (width - (size_t)rules->overflow_index - 1) * sizeof *target);
    record->cell_count = width;
}

/* Adjusts a row whose width differs from the header's. Returns false if that is not possible. */
static bool fit_to_width(sl_row_batch *batch, const sl_row_rules *rules, sl_raw_record *record) {
    const size_t width = rules->layout.headers.count, used_width = sl_get_used_width(record);
    if (!rules->delimiter) {
        batch->stats.max_width = SL_MAX(batch->stats.max_width, used_width);
        record->cell_count = SL_MIN(record->cell_count, width);
        return true;
    }
    if (record->cell_count < width) {
        const bool is_padded = rules->pads_short_rows && record->cell_count > 1; /* one cell is likely a note */
        return is_padded || (used_width == record->cell_count && used_width >= rules->layout.named_count);
    }
    if (used_width <= width) {
        batch->stats.padded_count++;
        batch->stats.max_padding = SL_MAX(batch->stats.max_padding, record->cell_count - width);
    }
    const size_t unpadded = SL_MAX(SL_MAX(used_width, width),
                                   record->cell_count - SL_MIN(rules->layout.extra_cell_count, record->cell_count));
    if (unpadded > width && rules->overflow_index < 0) return false;
    record->cell_count = unpadded;
    if (unpadded > width) join_overflow(batch, rules, record);
    return true;
}

static char *format_cell(char *out, sl_text cell, bool typed) {
    if (cell.len == 0) return out;
    if (cell.data[0] == '=' || cell.data[0] == '\'' || cell.data[0] == ' ') cell = sl_strip_text_guard(cell);
    return typed && !(cell.flags & SL_TEXT_NATIVE) ? sl_csv_put_quoted(out, cell) : sl_csv_put_cell(out, cell);
}

static void write_row(sl_buffer *buffer, const sl_row_rules *rules, const sl_raw_record *record) {
    const sl_text *const cells = record->cells;
    const size_t width = rules->layout.headers.count, count = record->cell_count;
    assert(count <= width); /* the reserved size depends on it */
    size_t size = record->source.len;
    if (!rules->delimiter || record->has_suspect_bytes)
        for (size_t i = 0; i < count; i++) size += cells[i].len;
    char *out = sl_format_unsigned(sl_buffer_reserve(buffer, SL_MAX_LINE_DIGITS + 2 * size + 3 * width + 1),
                                   (uint64_t)record->line);
    for (size_t i = 0; i < count; i++) {
        const sl_text cell = cells[i];
        *out++ = ',';
        /* A fixed-size copy needs no branch or function call. */
        if (cell.flags == (SL_TEXT_PLAIN | SL_TEXT_PADDED) && cell.len <= SHORT_CELL_SIZE && cell.data[0] != '=' &&
            cell.data[0] != '\'' && cell.data[0] != ' ') {
            memcpy(out, cell.data, SHORT_CELL_SIZE);
            out += cell.len;
        } else {
            out = format_cell(out, cell, rules->typed);
        }
    }
    for (size_t i = count; i < width; i++) *out++ = ',';
    *out++ = '\n';
    sl_buffer_set_end(buffer, out);
}

static void write_malformed(sl_row_batch *batch, const sl_raw_record *record, const char *reason) {
    sl_buffer *out = &batch->out[SL_OUTPUT_MALFORMED];
    sl_buffer_set_end(out, sl_format_unsigned(sl_buffer_reserve(out, SL_MAX_LINE_DIGITS), (uint64_t)record->line));
    sl_buffer_add_byte(out, ',');
    sl_csv_add_cell(out, sl_text_from_cstr(reason));
    sl_buffer_add_byte(out, ',');
    batch->scratch.len = 0;
    sl_append_escaped(&batch->scratch, record->source);
    sl_csv_add_cell(out, sl_buffer_to_text(&batch->scratch));
    sl_buffer_add_byte(out, '\n');
}

static const char *format_width_error(sl_row_batch *batch, size_t count, size_t width) {
    sl_arena_reset(&batch->arena);
    return sl_arena_printf(&batch->arena, "the row has %zu cell%s, but the header has %zu", count,
                           count == 1 ? "" : "s", width);
}

/* Matches skip_rows against the unquoted cells, joined by the delimiter. Sets *error if PCRE2 exceeds a limit. */
static bool matches_skip_pattern(sl_row_batch *batch, const sl_row_rules *rules, const sl_raw_record *record,
                                 const char **error) {
    batch->scratch.len = 0;
    for (size_t i = 0; !*error && i < record->cell_count; i++) {
        if (i) sl_buffer_add_byte(&batch->scratch, (char)(rules->delimiter ? rules->delimiter : ','));
        sl_buffer_add_text(&batch->scratch, record->cells[i]);
    }
    const sl_text text = *error ? sl_text_trim(record->source) : sl_buffer_to_text(&batch->scratch);
    if (!batch->match_data) batch->match_data = pcre2_match_data_create(1, nullptr);
    if (!batch->match_data) sl_out_of_memory();
    const int status =
        pcre2_match(rules->skip_pattern, (PCRE2_SPTR)text.data, text.len, 0, 0, batch->match_data, nullptr);
    if (status < PCRE2_ERROR_NOMATCH) *error = "the pattern of skip_rows is too complex to be matched against the row";
    return status >= 0;
}

/* Fits the record to the header. Returns false if it is skipped, and otherwise sets *error if it is malformed. */
static bool filter_row(sl_row_batch *batch, const sl_row_rules *rules, sl_raw_record *record, const char **error) {
    if ((!*error && !sl_count_filled(record, 1)) ||
        (rules->skipped->range_count && sl_find_skipped_line(rules->skipped, record->line) == record->line))
        return false;
    if (rules->skip_pattern && matches_skip_pattern(batch, rules, record, error)) {
        observe_row(batch, rules, record, SL_ROW_IGNORED, false);
        return false;
    }
    if (*error) {
        observe_row(batch, rules, record, SL_ROW_UNREADABLE, false);
        return true;
    }
    const size_t width = rules->layout.headers.count, first = sl_find_first_filled(record);
    const bool starts_data = sl_starts_data_row(rules, record->cells[first], first);
    if (!starts_data && rules->has_layout_rows && is_layout_row(batch, rules, record, first)) return false;
    if (record->cell_count != width && !fit_to_width(batch, rules, record))
        *error = format_width_error(batch, record->cell_count, width);
    /* A sheet's cells beyond the known width are cut off until the layout is widened. */
    if (first < record->cell_count)
        observe_row(batch, rules, record, *error ? SL_ROW_OTHER_WIDTH : SL_ROW_REGULAR, starts_data);
    return true;
}

void sl_row_batch_add(sl_row_batch *batch, const sl_row_rules *rules, sl_raw_record *record) {
    uint64_t repaired_count = 0;
    const char *error =
        record->has_suspect_bytes ? validate_and_repair(batch, rules, record, &repaired_count) : record->error;
    if (!filter_row(batch, rules, record, &error) || rules->is_analyzing) {
        batch->stats.skipped_count++;
    } else if (error) {
        write_malformed(batch, record, error);
        batch->stats.row_counts[SL_OUTPUT_MALFORMED]++;
    } else {
        batch->last_row_offset = batch->out[SL_OUTPUT_STAGED].len;
        write_row(&batch->out[SL_OUTPUT_STAGED], rules, record);
        batch->stats.row_counts[SL_OUTPUT_STAGED]++;
        batch->stats.repaired_count += repaired_count;
    }
}

void sl_row_batch_clear(sl_row_batch *batch) {
    for (size_t i = 0; i < SL_OUTPUT_KIND_COUNT; i++) batch->out[i].len = 0;
    sl_arena_reset(&batch->block_arena);
    batch->block_rows = nullptr;
    batch->block_row_count = 0;
    batch->stats = (sl_row_stats){};
}

void sl_row_batch_free(sl_row_batch *batch) {
    for (size_t i = 0; i < SL_OUTPUT_KIND_COUNT; i++) sl_buffer_free(&batch->out[i]);
    sl_arena_free(&batch->arena);
    sl_arena_free(&batch->block_arena);
    pcre2_match_data_free(batch->match_data);
    sl_buffer_free(&batch->scratch);
}
