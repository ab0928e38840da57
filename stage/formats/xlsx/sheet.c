#include "stage/formats/xlsx/sheet.h"

#include <assert.h>

#include "stage/formats/xlsx/cell.h"
#include "stage/formats/xlsx/xml_chunker.h"

/* Limits expansion: a few bytes of XML can repeatedly reference a long shared string or a high column index. */
enum { MAX_EXPANSION_RATIO = 1000 };

static const char INVALID_XML[] = "its sheet is not valid XML";

typedef struct {
    alignas(SL_CACHE_LINE) sl_buffer chunk, decoded;
    sl_xml_scanner xml;
    bool is_valid_text; /* covers the chunk and all shared strings */
    int64_t line;
    bool in_next_row; /* the start tag of the next row element is consumed */
    bool is_next_row_empty;
    int64_t next_line;
    uint64_t budget; /* bytes that the rest of the chunk may expand to */
    sl_arena arena;
    sl_shared_strings_cache cache;
    sl_text *cells;
    size_t capacity;
    sl_uncalculated_formulas uncalculated;
} worker_state;

struct sl_sheet {
    const sl_package *package;
    const sl_shared_strings *strings;
    sl_xml_chunker chunker;
    int64_t line; /* the last row before the next chunk; set if that chunk's first row has no number */
    sl_cell_ranges *merged;
    /* Gnumeric omits a cell's style if it is its column's. For other programs, an omitted style is 0. */
    bool inherits_column_styles;
    uint32_t *column_styles; /* by column index; NULL unless they are inherited */
    worker_state *workers;
    size_t thread_count;
};

/* Advances into the next row. Sets *line to its `r` attribute, or increments *line if there is none. */
static bool enter_row(sl_xml_scanner *xml, sl_xml_tag *tag, int64_t *line) {
    do {
        if (!sl_xml_next_tag(xml, tag)) return false;
    } while (!SL_TAG_IS(*tag, "row") || tag->kind == SL_TAG_CLOSE);
    uint32_t row_number = 0;
    for (sl_text name, value; !row_number && sl_xml_next_attribute(tag, &name, &value);)
        if (sl_text_equal(name, SL_TEXT("r")) && !sl_parse_index(value, &row_number)) break;
    *line = row_number ? row_number : *line + 1;
    return true;
}

static bool read_chunk(void *context, size_t worker_index, bool *has_chunk, sl_error *err) {
    sl_sheet *sheet = context;
    worker_state *w = &sheet->workers[worker_index];
    *has_chunk = !sheet->chunker.finished;
    if (!*has_chunk) return true;
    if (!sl_xml_chunker_next(&sheet->chunker, &w->chunk, err)) return false;
    w->xml = sl_xml_from_buffer(&w->chunk);
    w->line = w->next_line = sheet->line;
    w->in_next_row = false;
    w->budget = MAX_EXPANSION_RATIO * (uint64_t)SL_MAX(w->chunk.len, SL_DEFAULT_SOURCE_CHUNK_SIZE);
    sl_xml_tag tag;
    int64_t next_line = -1;
    sl_xml_scanner rest = sl_xml_from_buffer(&sheet->chunker.rest);
    if (sheet->chunker.finished || (enter_row(&rest, &tag, &next_line) && next_line > 0)) return true;
    for (sl_xml_scanner scanner = w->xml; enter_row(&scanner, &tag, &sheet->line);) continue;
    return true;
}

static void record_uncalculated(worker_state *w, uint32_t column) {
    if (w->uncalculated.count++ > 0) return;
    w->uncalculated.first_row = w->line;
    w->uncalculated.first_column = column;
}

static sl_text format_boolean(sl_text stored) {
    const bool is_true = sl_text_equal(stored, SL_TEXT("1")) || sl_text_equal(stored, SL_TEXT("true"));
    if (!is_true && !sl_text_equal(stored, SL_TEXT("0")) && !sl_text_equal(stored, SL_TEXT("false"))) return stored;
    sl_text text = is_true ? SL_TEXT("true") : SL_TEXT("false");
    text.flags = SL_TEXT_NATIVE | SL_TEXT_PLAIN;
    return text;
}

/* Uses the same format as for a date stored as a serial number. */
static sl_text format_iso_date(sl_text stored, sl_number_style style, sl_arena *arena) {
    const uint32_t date_len = strlen("2024-01-31");
    if (stored.len <= date_len || stored.data[date_len] != 'T') return stored;
    char *text = sl_arena_strdup(arena, stored);
    text[date_len] = ' ';
    const bool date_only =
        style.has_date && !style.has_time && strspn(text + date_len, " 0:.") == stored.len - date_len;
    return sl_make_text(text, date_only ? date_len : stored.len);
}

static bool get_cell_text(const sl_sheet *sheet, worker_state *w, const sl_xlsx_cell *cell, sl_text *text,
                          sl_error *err) {
    const sl_package *package = sheet->package;
    if (cell->kind == SL_CELL_SHARED) {
        uint32_t index = 0;
        if (!sl_parse_index(sl_text_trim(cell->value), &index)) return sl_fail_corrupt_archive(err, INVALID_XML);
        return sl_shared_strings_get(sheet->strings, index, &w->cache, &w->arena, text, err);
    }
    const sl_text stored =
        cell->is_decoded ? sl_make_text(sl_arena_strdup(&w->arena, cell->value), cell->value.len) : cell->value;
    const sl_number_style style =
        cell->style_index < package->style_count ? package->styles[cell->style_index] : (sl_number_style){};
    *text = cell->kind == SL_CELL_NUMBER     ? sl_format_xlsx_number(stored, style, package->number_system, &w->arena)
            : cell->kind == SL_CELL_BOOLEAN  ? format_boolean(stored)
            : cell->kind == SL_CELL_ISO_DATE ? format_iso_date(stored, style, &w->arena)
                                             : stored;
    return true;
}

/* Libraries store either no result for a formula, or 0 with a flag to recalculate on load. */
static bool is_uncalculated(const sl_xlsx_cell *cell, const sl_package *package) {
    if (cell->kind == SL_CELL_TEXT) return !cell->has_value;
    return cell->value.len == 0 ||
           (package->needs_calculation && cell->kind == SL_CELL_NUMBER && sl_text_equal(cell->value, SL_TEXT("0")));
}

static void set_cell(worker_state *w, sl_row *row, uint32_t column, sl_text text) {
    assert(column > 0);
    if (column > w->capacity) {
        w->capacity = 2 * (size_t)column;
        w->cells = sl_resize(w->cells, w->capacity, sizeof *w->cells);
    }
    if (column <= row->cell_count && w->cells[column - 1].len > 0) row->error = "the row has two cells in one column";
    while (row->cell_count < column) w->cells[row->cell_count++] = SL_TEXT("");
    w->cells[column - 1] = text;
}

static bool check_budget(worker_state *w, size_t row_size, sl_error *err) {
    if (row_size <= w->budget && row_size <= SL_MAX_SOURCE_ROW_SIZE) return true;
    sl_error_set(
        err, SL_BAD_DATA,
        "the sheet's cells come to over %d times the size of its XML, or to over %d MiB in one row, which is the limit",
        MAX_EXPANSION_RATIO, SL_MAX_SOURCE_ROW_SIZE >> 20);
    return sl_fail_hint(err, "Save the sheet as CSV.");
}

static bool read_cells(const sl_sheet *sheet, worker_state *w, sl_row *row, uint32_t *last_column, sl_error *err) {
    uint32_t column = *last_column;
    size_t row_size = 0;
    for (sl_xlsx_cell cell; sl_xlsx_next_cell(&w->xml, &w->decoded, &cell);) {
        column = cell.column ? cell.column : column + 1;
        if (column > SL_MAX_ROW_CELLS) return sl_fail_corrupt_archive(err, "a cell lies past the last column, XFD");
        if (cell.has_formula && is_uncalculated(&cell, sheet->package)) record_uncalculated(w, column);
        if (cell.value.len == 0) continue;
        if (sheet->column_styles && !cell.has_style) cell.style_index = sheet->column_styles[column - 1];
        sl_text text;
        if (!get_cell_text(sheet, w, &cell, &text, err) || !check_budget(w, row_size += text.len, err)) return false;
        if ((cell.is_decoded || !w->is_valid_text) && !sl_is_valid_cell_text(text))
            row->error = "a cell holds a NUL or a broken character";
        if (text.len > 0) set_cell(w, row, column, text);
    }
    *last_column = column;
    w->budget -= SL_MIN(w->budget, row_size + row->cell_count);
    return true;
}

static void join_cells(worker_state *w, sl_row *row) {
    w->decoded.len = 0;
    for (size_t i = 0; i < row->cell_count; i++) {
        if (i > 0) sl_buffer_add_byte(&w->decoded, ',');
        sl_buffer_add_text(&w->decoded, w->cells[i]);
    }
    w->cells[0] = sl_buffer_to_text(&w->decoded);
    row->cell_count = 1;
}

static bool enter_next_row(worker_state *w) {
    sl_xml_tag tag;
    w->in_next_row = !w->xml.malformed && enter_row(&w->xml, &tag, &w->next_line);
    w->is_next_row_empty = w->in_next_row && tag.kind == SL_TAG_EMPTY;
    return w->in_next_row;
}

/* Reads adjacent row elements that have the same number as one row: some programs write one for each cell. */
static bool read_row(const sl_sheet *sheet, worker_state *w, sl_row *row, sl_error *err) {
    uint32_t last_column = 0;
    w->line = w->next_line;
    do {
        if (!w->is_next_row_empty && !read_cells(sheet, w, row, &last_column, err)) return false;
    } while (enter_next_row(w) && w->next_line == w->line);
    return true;
}

static bool next_row(void *context, size_t worker_index, sl_row *row, bool *has_row, sl_error *err) {
    const sl_sheet *sheet = context;
    worker_state *w = &sheet->workers[worker_index];
    if (w->xml.pos == w->chunk.data)
        w->is_valid_text = (sheet->strings->all_valid || sheet->strings->count == 0) &&
                           sl_is_valid_cell_text(sl_buffer_to_text(&w->chunk));
    sl_arena_reset(&w->arena);
    *row = (sl_row){};
    bool ok = true;
    while (ok && row->cell_count == 0 && (w->in_next_row || enter_next_row(w))) ok = read_row(sheet, w, row, err);
    if (ok && w->xml.malformed) ok = sl_fail_corrupt_archive(err, INVALID_XML);
    if (!ok) {
        if (err->status == SL_BAD_DATA) err->line = w->line;
        return false;
    }
    if (row->error) join_cells(w, row);
    row->line = w->line;
    row->cells = w->cells;
    *has_row = row->cell_count > 0;
    return true;
}

sl_sheet *sl_sheet_new(const sl_package *package, const sl_shared_strings *strings, sl_cell_ranges *merged,
                       size_t thread_count) {
    sl_sheet *sheet = sl_alloc(1, sizeof *sheet);
    *sheet = (sl_sheet){.package = package,
                        .strings = strings,
                        .merged = merged,
                        .workers = sl_alloc_workers(thread_count, sizeof *sheet->workers),
                        .thread_count = thread_count};
    return sheet;
}

static void set_column_styles(sl_sheet *sheet, sl_xml_tag tag) {
    uint32_t first = 0, last = 0, style_index = 0;
    if (!sl_parse_index(sl_xml_find_attribute(tag, SL_TEXT("min")), &first) ||
        !sl_parse_index(sl_xml_find_attribute(tag, SL_TEXT("max")), &last) ||
        !sl_parse_index(sl_xml_find_attribute(tag, SL_TEXT("style")), &style_index))
        return;
    if (!sheet->column_styles) sheet->column_styles = sl_alloc(SL_MAX_ROW_CELLS, sizeof *sheet->column_styles);
    for (uint32_t column = SL_MAX(first, 1); column <= SL_MIN(last, SL_MAX_ROW_CELLS); column++)
        sheet->column_styles[column - 1] = style_index;
}

static void visit_outer_tag(void *context, sl_xml_tag tag) {
    sl_sheet *sheet = context;
    sl_cell_range range;
    if (tag.kind == SL_TAG_CLOSE) return;
    if (SL_TAG_IS(tag, "mergeCell") && sl_xlsx_parse_range(sl_xml_find_attribute(tag, SL_TEXT("ref")), &range))
        *SL_APPEND(sheet->merged->items, sheet->merged->count) = range;
    if (sheet->chunker.finished) return; /* workers may be reading the column styles */
    if (SL_TAG_IS(tag, "worksheet"))
        sheet->inherits_column_styles = sl_xml_find_attribute(tag, SL_TEXT("xmlns:gnmx")).len > 0;
    if (SL_TAG_IS(tag, "col") && sheet->inherits_column_styles) set_column_styles(sheet, tag);
}

bool sl_sheet_start(sl_sheet *sheet, sl_byte_stream *stream, size_t chunk_size, sl_error *err) {
    sl_xml_chunker_close(&sheet->chunker);
    sheet->line = 0;
    sheet->merged->count = 0;
    free(sheet->column_styles);
    sheet->column_styles = nullptr;
    for (size_t i = 0; i < sheet->thread_count; i++) sheet->workers[i].uncalculated = (sl_uncalculated_formulas){};
    const sl_xml_list list = {.list_name = "sheetData",
                              .item_name = "row",
                              .key_name = "r",
                              .visit_outer_tag = visit_outer_tag,
                              .context = sheet};
    return sl_xml_chunker_open(&sheet->chunker, stream, list, chunk_size, err);
}

sl_row_source sl_sheet_get_row_source(sl_sheet *sheet) {
    return (sl_row_source){.context = sheet, .read_chunk = read_chunk, .next_row = next_row};
}

sl_uncalculated_formulas sl_sheet_get_uncalculated(const sl_sheet *sheet) {
    sl_uncalculated_formulas total = {};
    uint64_t count = 0;
    for (size_t i = 0; i < sheet->thread_count; i++) {
        const sl_uncalculated_formulas partial = sheet->workers[i].uncalculated;
        if (partial.count > 0 && (count == 0 || partial.first_row < total.first_row)) total = partial;
        count += partial.count;
    }
    total.count = count;
    return total;
}

void sl_sheet_free(sl_sheet *sheet) {
    if (!sheet) return;
    for (size_t i = 0; i < sheet->thread_count; i++) {
        worker_state *w = &sheet->workers[i];
        sl_buffer_free(&w->chunk);
        sl_buffer_free(&w->decoded);
        sl_arena_free(&w->arena);
        sl_shared_strings_cache_free(&w->cache);
        free(w->cells);
    }
    sl_xml_chunker_close(&sheet->chunker);
    free(sheet->column_styles);
    free(sheet->workers);
    free(sheet);
}
