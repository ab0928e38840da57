#include "stage/parse/row_blocks.h"

#include <stdlib.h>

#include "base/memory.h"
#include "stage/parse/repeated_header.h"
#include "stage/parse/row_labels.h"
#include "stage/parse/totals_detection.h"

/* The evidence (totals_detection.h) that a table's unlabelled totals need together, and that earns a warning alone. */
enum { MIN_EVIDENCE = 4, SUSPECT_EVIDENCE = 7, MAX_DESCRIPTION_ROWS = 2 };

/* The rows after the last data row. They are skipped if the table ends here. */
typedef struct {
    sl_skip rows[SL_MAX_TRAILER_ROWS];
    size_t count;
    sl_column_mask blank_columns;
    bool has_gap, has_totals;
} table_tail;

/* The sums without a known label. They are totals only if the whole table agrees. */
typedef struct {
    uint64_t count, evidence;
    sl_column_mask blank_columns; /* blank in all of them */
    bool has_unknown_label, is_refuted;
    int64_t suspect_line; /* the first one that is unlikely to be a coincidence */
} tentative_totals;

struct sl_block_analyzer {
    sl_block_result *result;
    bool has_layout_rows;
    sl_row_profile profile;
    sl_totals totals;
    tentative_totals tentative;
    table_tail tail;
    int64_t end_line;                                /* the line after the previous row */
    bool follows_break;                              /* a blank row, a heading or a total precedes the next row */
    bool starts_block;                               /* the next data row is the first of a block */
    bool has_gaps;                                   /* there are blank rows within the data */
    bool has_shared_lines;                           /* rows cannot be identified by line, as in minified JSON */
    sl_block_row descriptions[MAX_DESCRIPTION_ROWS]; /* possible ones; the rows below them decide */
    size_t description_count;
    sl_block_row names; /* a possible header, which the next row decides; line 0 if there is none */
    sl_skip title;      /* the previous row, if it is a heading below a blank row; else line 0 */
    sl_skip table;      /* the second table that is being skipped; line 0 if there is none */
    sl_arena description_arena, names_arena;
};

sl_block_row sl_copy_block_row(const sl_raw_record *record, sl_row_kind kind, sl_arena *arena) {
    const size_t cell_count = kind == SL_ROW_REGULAR || kind == SL_ROW_OTHER_WIDTH ? record->cell_count : 0;
    sl_text *cells = sl_arena_alloc_array(arena, cell_count, sizeof *cells);
    for (size_t i = 0; i < cell_count; i++) {
        cells[i] = record->cells[i];
        cells[i].data = cells[i].len ? sl_arena_strdup(arena, cells[i]) : "";
        cells[i].flags &= SL_TEXT_NATIVE;
    }
    return (sl_block_row){
        {.line = record->line, .line_count = record->line_count, .cells = cells, .cell_count = cell_count}, kind};
}

static void count_unconfirmed(sl_block_result *result, int64_t line) {
    if (!result->unconfirmed_count++) result->unconfirmed_line = line;
}

/* Data follows the tail, so its rows are data too. */
static void keep_tail(sl_block_analyzer *a) {
    for (size_t i = 0; i < a->tail.count; i++)
        if (a->tail.rows[i].reason == SL_SKIP_TOTALS) count_unconfirmed(a->result, a->tail.rows[i].lines.first_line);
    a->profile.blank_columns |= a->tail.blank_columns;
    a->has_gaps |= a->tail.has_gap && a->profile.row_count;
    a->tail.count = a->tail.blank_columns = 0;
    a->tail.has_gap = a->tail.has_totals = false;
}

static void skip_tail(sl_block_analyzer *a) {
    for (size_t i = 0; i < a->tail.count; i++) sl_skipped_rows_add(&a->result->skipped, &a->tail.rows[i]);
    a->tail.count = a->tail.blank_columns = 0;
    a->tail.has_gap = false;
}

static void end_table(sl_block_analyzer *a) {
    skip_tail(a);
    if (a->table.lines.first_line) sl_skipped_rows_add(&a->result->skipped, &a->table);
    a->table = (sl_skip){};
    a->starts_block = true;
}

static void skip_totals(sl_block_analyzer *a, const sl_raw_record *row, sl_totals_result match) {
    const sl_skip skip = sl_make_skip(row, SL_SKIP_TOTALS);
    sl_skipped_rows_add(&a->result->skipped, &skip);
    a->tail.has_totals = a->follows_break = true;
    a->title.lines.first_line = 0;
    if (match.verdict != SL_TOTALS_TENTATIVE) return;
    tentative_totals *tentative = &a->tentative;
    tentative->count++;
    tentative->evidence += match.evidence;
    tentative->blank_columns &= sl_get_blank_columns(&a->profile, row);
    tentative->has_unknown_label |= match.has_unknown_label;
    if (!tentative->suspect_line && match.evidence >= SUSPECT_EVIDENCE) tentative->suspect_line = row->line;
}

/* Matches `Total` and numbers in a row that is incomplete, or that holds a formula with no stored result. */
static bool is_incomplete_total(const sl_raw_record *row, bool is_sparse) {
    const size_t first = sl_find_first_filled(row);
    const sl_text last = sl_text_trim(row->cells[sl_get_used_width(row) - 1]);
    return (is_sparse || last.data[0] == '=') && sl_classify_label(sl_text_trim(row->cells[first])) == SL_LABEL_TOTAL;
}

static void classify_row(sl_block_analyzer *a, const sl_block_row *block_row) {
    const sl_raw_record *row = &block_row->record;
    const bool fits_header = block_row->kind == SL_ROW_REGULAR;
    const bool is_sparse = !fits_header || sl_is_sparse_row(&a->profile, row);
    const sl_totals_result match =
        sl_totals_match(&a->totals, row, is_sparse, a->has_layout_rows && !a->tentative.is_refuted);
    if (match.verdict >= SL_TOTALS_TENTATIVE) {
        skip_totals(a, row, match);
        return;
    }
    const sl_text label = sl_text_trim(row->cells[sl_find_first_filled(row)]);
    const bool is_heading = sl_count_filled(row, 2) == 1 && !sl_may_be_totals(row, true) && !sl_is_digit(label.data[0]);
    const bool is_totals = match.verdict == SL_TOTALS_UNCONFIRMED && is_incomplete_total(row, is_sparse);
    const bool is_footnote =
        a->tail.has_totals && ((is_heading && is_sparse) || sl_classify_label(label) == SL_LABEL_STATISTIC);
    const bool is_trailer =
        a->has_layout_rows && sl_is_trailer_row(&a->profile, row, fits_header, a->tail.has_gap || a->tail.has_totals);
    const sl_column_mask blank_columns = is_heading ? 0 : sl_get_blank_columns(&a->profile, row);
    a->follows_break = is_heading;
    a->title.lines.first_line = 0;
    if ((is_totals || is_footnote || is_trailer) && a->tail.count < SL_MAX_TRAILER_ROWS) {
        a->tail.rows[a->tail.count++] = sl_make_skip(row, match.verdict ? SL_SKIP_TOTALS : SL_SKIP_TRAILER);
        a->tail.blank_columns |= is_totals ? 0 : blank_columns;
        a->tail.has_totals |= is_totals;
        a->follows_break = true;
    } else {
        if (is_heading && a->tail.has_gap) a->title = sl_make_skip(row, SL_SKIP_TABLE);
        if (is_heading) a->tail.has_gap = false;
        keep_tail(a);
        if (match.verdict) count_unconfirmed(a->result, row->line);
        if (!is_heading && fits_header) sl_profile_add_row(&a->profile, row);
    }
    if (a->starts_block) sl_totals_start_range(&a->totals, SL_RANGE_BLOCK);
    sl_totals_add_row(&a->totals, row);
    a->starts_block = is_heading || match.verdict;
}

/* `next_row` is NULL if no readable row follows. */
static void resolve_names(sl_block_analyzer *a, const sl_raw_record *next_row) {
    const sl_block_row names = a->names;
    if (!names.record.line) return;
    a->names.record.line = 0;
    const sl_header_verdict verdict =
        sl_classify_header(&a->profile, &names.record, names.kind == SL_ROW_REGULAR, next_row, a->has_gaps);
    if (verdict == SL_NOT_HEADER) {
        classify_row(a, &names);
        return;
    }
    if (verdict == SL_AMBIGUOUS_HEADER && !a->result->ambiguous_line) a->result->ambiguous_line = names.record.line;
    end_table(a);
    a->table = a->title.lines.first_line ? a->title : sl_make_skip(&names.record, SL_SKIP_TABLE);
    a->table.lines.last_line = names.record.line;
    a->title.lines.first_line = 0;
}

static void add_readable_row(sl_block_analyzer *a, const sl_block_row *row) {
    const sl_raw_record *record = &row->record;
    const sl_table_layout *layout = a->profile.layout;
    if (a->has_layout_rows && layout->header_line && !a->totals.row_count && !a->tail.has_gap &&
        a->description_count < MAX_DESCRIPTION_ROWS && sl_may_be_description(record)) {
        a->descriptions[a->description_count++] = sl_copy_block_row(record, row->kind, &a->description_arena);
    } else if (a->has_layout_rows && sl_may_be_names(record) &&
               (a->follows_break || (a->profile.row_count && sl_starts_with_header_name(layout, record)))) {
        sl_arena_reset(&a->names_arena);
        a->names = sl_copy_block_row(record, row->kind, &a->names_arena);
    } else {
        classify_row(a, row);
    }
}

void sl_block_analyzer_add(sl_block_analyzer *a, const sl_block_row *row) {
    const sl_raw_record *record = &row->record;
    const bool follows_gap = a->has_layout_rows && record->line > a->end_line;
    a->has_shared_lines |= !a->has_layout_rows && record->line < a->end_line;
    a->end_line = record->line + record->line_count;
    if (row->kind != SL_ROW_IGNORED) resolve_names(a, record->cell_count ? record : nullptr);
    if (follows_gap) a->tail.has_gap = a->follows_break = a->starts_block = true;
    if (row->kind == SL_ROW_IGNORED) return;
    if (row->kind == SL_ROW_HEADER) {
        end_table(a);
        a->follows_break = false;
    } else if (a->table.lines.first_line) {
        a->table.lines.last_line = record->line;
    } else if (row->kind == SL_ROW_UNREADABLE) {
        keep_tail(a);
    } else {
        add_readable_row(a, row);
    }
}

static void start_analysis(sl_block_analyzer *a, const sl_table_layout *layout, bool has_layout_rows,
                           sl_block_result *result) {
    *a = (sl_block_analyzer){
        .result = result,
        .has_layout_rows = has_layout_rows,
        .profile = {.layout = layout, .columns = sl_alloc(layout->headers.count, sizeof(sl_column_counts))},
        .tentative.blank_columns = UINT64_MAX,
        .end_line = layout->first_line};
    sl_totals_init(&a->totals, layout->headers.count);
}

static void free_analysis(sl_block_analyzer *a) {
    free(a->profile.columns);
    sl_totals_free(&a->totals);
    sl_arena_free(&a->description_arena);
    sl_arena_free(&a->names_arena);
}

static void clear_result(sl_block_result *result) {
    sl_skipped_rows_free(&result->skipped);
    *result = (sl_block_result){};
}

/* Totals that cannot be skipped get a warning. */
static void keep_skipped_rows(sl_block_result *result) {
    const sl_skip_findings *totals = &result->skipped.totals;
    if (totals->count && !result->unconfirmed_count) result->unconfirmed_line = totals->items->lines.first_line;
    result->unconfirmed_count += totals->count;
    sl_skipped_rows_free(&result->skipped);
}

/* They must lack a column that no data row lacks. Rows with a label of their own must also close the table. */
static bool are_tentative_totals_confirmed(const sl_block_analyzer *a) {
    const tentative_totals *tentative = &a->tentative;
    return (tentative->blank_columns & ~a->profile.blank_columns) &&
           tentative->evidence + a->tail.has_totals >= MIN_EVIDENCE &&
           (a->tail.has_totals || !tentative->has_unknown_label);
}

bool sl_block_analyzer_finish(sl_block_analyzer *a) {
    resolve_names(a, nullptr);
    end_table(a);
    if (a->tentative.count && !are_tentative_totals_confirmed(a)) {
        const int64_t suspect_line = a->tentative.suspect_line;
        clear_result(a->result);
        free_analysis(a);
        start_analysis(a, a->profile.layout, a->has_layout_rows, a->result);
        a->tentative.is_refuted = true;
        if (suspect_line) count_unconfirmed(a->result, suspect_line);
        return false;
    }
    for (size_t i = 0; i < a->description_count && sl_is_description_row(&a->profile, &a->descriptions[i].record);
         i++) {
        const sl_skip skip = sl_make_skip(&a->descriptions[i].record, SL_SKIP_DESCRIPTION);
        sl_skipped_rows_add(&a->result->skipped, &skip);
    }
    if (a->has_shared_lines) keep_skipped_rows(a->result);
    sl_skipped_rows_sort(&a->result->skipped);
    return true;
}

sl_block_analyzer *sl_block_analyzer_new(const sl_table_layout *layout, bool has_layout_rows, sl_block_result *result) {
    sl_block_analyzer *analyzer = sl_alloc(1, sizeof *analyzer);
    start_analysis(analyzer, layout, has_layout_rows, result);
    return analyzer;
}

void sl_block_analyzer_free(sl_block_analyzer *analyzer) {
    free_analysis(analyzer);
    free(analyzer);
}

void sl_note_block_result(const sl_block_result *result, const sl_source *source, sl_arena *arena,
                          sl_manifest_entry *metadata) {
    if (result->ambiguous_line) {
        sl_note note = {.action = SL_HELD, .rule = "ambiguous", .value = "", .line = result->ambiguous_line};
        note.message = "this row is either the header of a second table or a data row with text in place of values";
        note.fix =
            sl_arena_printf(arena,
                            "If it is data, remove the blank row or heading above it. Otherwise export that table "
                            "separately, or add a \"skip_rows\" pattern for all its rows under [source] in %s.",
                            source->file);
        sl_add_note(metadata, note, arena);
        return;
    }
    sl_note_skipped_rows(&result->skipped, source, arena, metadata);
    if (!result->unconfirmed_count) return;
    sl_note note = {.action = SL_WARNED, .rule = "totals", .value = "", .line = result->unconfirmed_line};
    note.message =
        result->unconfirmed_count == 1
            ? "a row looks like totals, but the other rows do not confirm it, so it was read as data"
            : sl_arena_printf(
                  arena,
                  "%llu rows look like totals, but the other rows do not confirm them, so they were read as data",
                  (unsigned long long)result->unconfirmed_count);
    note.fix = sl_arena_printf(
        arena, "Nothing, if it is data. Otherwise add a \"skip_rows\" pattern for it under [source] in %s.",
        source->file);
    sl_add_note(metadata, note, arena);
}
