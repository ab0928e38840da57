#include "stage/formats/merged_cells.h"

#include <inttypes.h>

#include "stage/formats/row_source_util.h"

typedef struct {
    sl_cell_range range;
    sl_text value;
} merged_cell;

/* A sweep over the rows. */
typedef struct {
    alignas(SL_CACHE_LINE) int64_t line;
    size_t next_index;      /* the first range that starts below `line` */
    size_t *active_indexes; /* the ranges that include `line` */
    size_t active_count;
    sl_text *cells;
} worker_state;

struct sl_range_filler {
    sl_row_source rows;
    merged_cell *cells; /* sorted by first row */
    size_t count;
    worker_state *workers;
    sl_arena arena;
};

const char *sl_format_cell_reference(uint32_t column, int64_t row, sl_arena *arena) {
    char letters[8] = {}, *first = letters + sizeof letters - 1;
    for (; column > 0; column = (column - 1) / 26) *--first = (char)('A' + (column - 1) % 26);
    return sl_arena_printf(arena, "%s%" PRId64, first, row);
}

/* Returns, for each column index, the first used column from that index on, or headers.count. The caller frees it. */
static size_t *find_next_used_columns(sl_names headers, const sl_member_options *options) {
    size_t *next_used = sl_alloc(headers.count + 1, sizeof *next_used);
    next_used[headers.count] = headers.count;
    for (size_t i = headers.count; i-- > 0;) {
        const sl_text header = sl_text_from_cstr(headers.items[i]);
        const bool is_used = options->known_names.count == 0 || sl_is_known_name(options->known_names, header) ||
                             sl_is_known_name(options->expression_names, header);
        next_used[i] = is_used && !sl_is_known_name(options->fill_down, header) ? i : next_used[i + 1];
    }
    return next_used;
}

void sl_warn_about_merged_cells(sl_cell_ranges ranges, sl_names headers, int64_t first_line,
                                const sl_member_options *options, sl_arena *arena, sl_manifest_entry *metadata) {
    if (ranges.count == 0) return;
    size_t *next_used = find_next_used_columns(headers, options), count = 0, first_column = 0;
    sl_cell_range first = {};
    for (size_t i = 0; i < ranges.count; i++) {
        const sl_cell_range range = ranges.items[i];
        const size_t first_empty = range.first_column - (range.last_row > range.first_row);
        const size_t column = next_used[SL_MIN(first_empty, headers.count)];
        if (range.first_row < first_line || column >= SL_MIN(range.last_column, headers.count)) continue;
        if (count++ > 0 && range.first_row >= first.first_row) continue;
        first = range;
        first_column = column;
    }
    free(next_used);
    if (count == 0) return;
    const char *reference =
        sl_arena_printf(arena, "%s:%s", sl_format_cell_reference(first.first_column, first.first_row, arena),
                        sl_format_cell_reference(first.last_column, first.last_row, arena));
    *SL_ARENA_APPEND(arena, metadata->notes, metadata->note_count) = (sl_note){
        .action = SL_WARNED,
        .rule = "merged",
        .value = reference,
        .message = sl_arena_printf(
            arena, "merged cells are empty except for the first of each range: %zu range%s, from %s in column \"%s\"",
            count, count == 1 ? "" : "s", reference, headers.items[first_column]),
        .fix = "Add `merged = fill` under [source] to copy the value over each range, or `merged = first` to leave "
               "it in the first cell.",
        .line = first.first_row};
}

static void advance_to_line(const sl_range_filler *filler, worker_state *w, int64_t line) {
    if (line < w->line) w->next_index = w->active_count = 0;
    w->line = line;
    size_t kept_count = 0;
    for (size_t i = 0; i < w->active_count; i++)
        if (filler->cells[w->active_indexes[i]].range.last_row >= line)
            w->active_indexes[kept_count++] = w->active_indexes[i];
    w->active_count = kept_count;
    /* Ranges do not overlap, so a row has at most one for each column. */
    for (; w->next_index < filler->count && filler->cells[w->next_index].range.first_row <= line; w->next_index++)
        if (filler->cells[w->next_index].range.last_row >= line && w->active_count < SL_MAX_ROW_CELLS)
            w->active_indexes[w->active_count++] = w->next_index;
}

static size_t count_filled_cells(const sl_row *row) {
    size_t count = 0;
    for (size_t i = 0; i < row->cell_count; i++) count += row->cells[i].len > 0;
    return count;
}

static void store_values(sl_range_filler *filler, const sl_row *row) {
    worker_state *w = filler->workers;
    advance_to_line(filler, w, row->line);
    const bool has_one_value = w->active_count > 0 && count_filled_cells(row) == 1;
    for (size_t i = 0; i < w->active_count; i++) {
        merged_cell *cell = &filler->cells[w->active_indexes[i]];
        if (cell->range.first_row != row->line || cell->range.first_column > row->cell_count) continue;
        if (has_one_value && cell->range.last_row == row->line) continue; /* a heading or a note across the table */
        cell->value = row->cells[cell->range.first_column - 1];
        cell->value.data = sl_arena_strdup(&filler->arena, cell->value);
    }
}

static bool read_values(sl_range_filler *filler, sl_error *err) {
    for (bool has_row = false;;) {
        sl_row row;
        if (!sl_read_row_serially(&filler->rows, &row, &has_row, err)) return false;
        if (!has_row) return true;
        if (!row.error) store_values(filler, &row);
    }
}

static bool read_chunk(void *context, size_t worker_index, bool *has_chunk, sl_error *err) {
    const sl_range_filler *filler = context;
    return filler->rows.read_chunk(filler->rows.context, worker_index, has_chunk, err);
}

static bool next_row(void *context, size_t worker_index, sl_row *row, bool *has_row, sl_error *err) {
    const sl_range_filler *filler = context;
    worker_state *w = &filler->workers[worker_index];
    if (!filler->rows.next_row(filler->rows.context, worker_index, row, has_row, err)) return false;
    if (!*has_row || row->error) return true;
    advance_to_line(filler, w, row->line);
    row->cells = memcpy(w->cells, row->cells, row->cell_count * sizeof *row->cells);
    for (size_t i = 0; i < w->active_count; i++) {
        const merged_cell *cell = &filler->cells[w->active_indexes[i]];
        if (cell->value.len == 0) continue;
        while (row->cell_count < cell->range.last_column) row->cells[row->cell_count++] = SL_TEXT("");
        for (size_t column = cell->range.first_column - 1; column < cell->range.last_column; column++)
            if (row->cells[column].len == 0) row->cells[column] = cell->value;
    }
    return true;
}

static int compare_first_rows(const void *left, const void *right) {
    const uint32_t a = ((const merged_cell *)left)->range.first_row, b = ((const merged_cell *)right)->range.first_row;
    return (a > b) - (a < b);
}

sl_range_filler *sl_range_filler_new(sl_cell_ranges ranges, int64_t first_line, size_t thread_count,
                                     sl_row_source *rows, sl_error *err) {
    sl_range_filler *filler = sl_alloc(1, sizeof *filler);
    *filler = (sl_range_filler){.rows = *rows, .workers = sl_alloc_workers(thread_count, sizeof(worker_state))};
    filler->cells = sl_arena_alloc(&filler->arena, ranges.count, sizeof *filler->cells);
    for (size_t i = 0; i < ranges.count; i++)
        if (ranges.items[i].first_row >= first_line) filler->cells[filler->count++].range = ranges.items[i];
    qsort(filler->cells, filler->count, sizeof *filler->cells, compare_first_rows);
    for (worker_state *w = filler->workers; w < filler->workers + thread_count; w++) {
        w->cells = sl_arena_alloc_array(&filler->arena, SL_MAX_ROW_CELLS, sizeof *w->cells);
        w->active_indexes = sl_arena_alloc_array(&filler->arena, SL_MAX_ROW_CELLS, sizeof *w->active_indexes);
    }
    if (!read_values(filler, err)) {
        sl_range_filler_free(filler);
        return nullptr;
    }
    *rows = (sl_row_source){.context = filler, .read_chunk = read_chunk, .next_row = next_row};
    return filler;
}

void sl_range_filler_free(sl_range_filler *filler) {
    if (!filler) return;
    sl_arena_free(&filler->arena);
    free(filler->workers);
    free(filler);
}
