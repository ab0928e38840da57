#include "delimited/record_parser.h"

#include <assert.h>

#include "base/byte_scan.h"
#include "base/memory.h"
#include "delimited/quoted_cell.h"
#include "delimited/text_scan.h"

enum { MAX_CELLS = 2 * SL_MAX_EXPORT_COLUMNS }; /* further cells are dropped */

struct sl_record_parser {
    sl_structural_index in;
    bool is_final;
    sl_text *cells;
    size_t cell_capacity;
    sl_quoted_cell_parser quoted;
    sl_arena arena;
    bool arena_used;
    sl_dialect dialect; /* in.dialect is only its outer layer */
    sl_record_parser *inner_parser;
    sl_buffer inner_line;
};

typedef enum { DOUBLED, BACKSLASHED, LITERAL } quote_style;

/* The result of parsing the next record with one quote style. */
typedef struct {
    sl_quote_state state;   /* SL_QUOTE_CLOSED if the record is complete */
    size_t cell_count, end; /* `end` is the offset past the scanned bytes */
    size_t last_open;       /* offset of the last opening quote */
    bool multiline;         /* the record may span several lines */
    bool has_bare_quote;    /* an unquoted cell contains a quote */
} parse_attempt;

typedef struct {
    const uint64_t *word;
    uint64_t bits;
    size_t base;
} stop_cursor;

static inline stop_cursor make_cursor(const sl_record_parser *p, size_t pos) {
    const size_t offset = pos % SL_SCAN_BLOCK_SIZE;
    const uint64_t *word = &p->in.stops[pos / SL_SCAN_BLOCK_SIZE];
    return (stop_cursor){.word = word, .bits = *word & (UINT64_MAX << offset), .base = pos - offset};
}

static inline size_t next_stop(stop_cursor *c) {
    for (; !c->bits; c->base += SL_SCAN_BLOCK_SIZE) c->bits = *++c->word;
    const size_t stop = c->base + (size_t)__builtin_ctzll(c->bits);
    c->bits &= c->bits - 1;
    return stop;
}

sl_record_parser *sl_record_parser_new(void) {
    sl_record_parser *p = sl_alloc(1, sizeof *p);
    sl_quoted_cell_init(&p->quoted, &p->arena);
    return p;
}

void sl_record_parser_start(sl_record_parser *p, sl_dialect dialect, const sl_buffer *text, int64_t line,
                            bool is_final) {
    assert(text->len == 0 || sl_is_line_end(text->data[text->len - 1]));
    sl_structural_index_build(
        &p->in, dialect.outer_delimiter ? (sl_dialect){.delimiter = dialect.outer_delimiter} : dialect, text, line);
    p->dialect = dialect;
    p->is_final = is_final;
}

sl_structural_index *sl_record_parser_get_index(sl_record_parser *p) { return &p->in; }

static inline bool is_cell_end(char byte, char delimiter) { return byte == delimiter || sl_is_line_end(byte); }

/* An opening quote may be preceded by spaces, or by the BOM of a concatenated file. */
static bool is_opening_quote(const char *text, size_t start, size_t quote) {
    if (quote - start == 3 && memcmp(text + start, "\uFEFF", 3) == 0) return true;
    while (start < quote && sl_is_space_or_tab(text[start])) start++;
    return start == quote;
}

static bool follows_quote(const char *text, size_t stop) {
    do stop--;
    while (sl_is_space_or_tab(text[stop]));
    return text[stop] == '"';
}

/* Passes the cell that opens at a->last_open to libcsv. Leaves a->end past the last part. */
static sl_quote_state parse_quoted_cell(sl_record_parser *p, quote_style style, size_t limit, parse_attempt *a) {
    stop_cursor c = make_cursor(p, a->last_open);
    sl_quote_state state = SL_QUOTE_OPEN;
    sl_quoted_cell_start(&p->quoted, p->in.dialect.delimiter, style == BACKSLASHED);
    p->arena_used = true;
    a->end = a->last_open;
    bool may_close = false;
    for (size_t stop = 0; state == SL_QUOTE_OPEN && (stop = next_stop(&c)) < limit;) {
        const char byte = p->in.text[stop];
        may_close |= byte == '"' && stop != a->last_open;
        if (sl_is_line_end(byte)) a->multiline = true;
        else if (byte != p->in.dialect.delimiter || !may_close) continue;
        may_close = false;
        state = sl_quoted_cell_parse(&p->quoted, sl_make_text(p->in.text + a->end, stop + 1 - a->end));
        a->end = stop + 1;
    }
    return state;
}

/* Matches `"Big" Joe` from an exporter that never quotes cells: the quotes are paired and part of the text. */
static bool starts_with_quotation(const sl_record_parser *p, size_t open, size_t *stop) {
    size_t quote_count = 0;
    for (*stop = open; !is_cell_end(p->in.text[*stop], p->in.dialect.delimiter); ++*stop)
        quote_count += p->in.text[*stop] == '"';
    return quote_count % 2 == 0 && !follows_quote(p->in.text, *stop);
}

/* Leaves a->end past the delimiter or line end that follows the cell. */
static sl_text parse_complex_cell(sl_record_parser *p, quote_style style, size_t start, size_t limit,
                                  parse_attempt *a) {
    size_t stop = 0;
    a->state = parse_quoted_cell(p, style, limit, a);
    if (a->state != SL_QUOTE_STRAY || !starts_with_quotation(p, a->last_open, &stop)) return p->quoted.cell;
    a->state = SL_QUOTE_CLOSED;
    a->has_bare_quote = true;
    a->end = stop + 1;
    return sl_make_text(p->in.text + start, stop - start);
}

static size_t grow_cells(sl_record_parser *p, size_t count) {
    if (count == MAX_CELLS) return count - 1;
    p->cell_capacity = SL_MAX(2 * count, 64U);
    p->cells = sl_resize(p->cells, p->cell_capacity, sizeof *p->cells);
    return count;
}

/* The hot loop over all cells. A quoted cell must close before `limit`. */
static parse_attempt split_record(sl_record_parser *p, quote_style style, size_t limit) {
    const char *const text = p->in.text, delimiter = p->in.dialect.delimiter;
    parse_attempt a = {.state = SL_QUOTE_CLOSED, .last_open = p->in.pos};
    stop_cursor c = make_cursor(p, p->in.pos);
    size_t start = p->in.pos, count = 0, stop = 0;
    do {
        stop = next_stop(&c);
        sl_text cell = {.data = text + start, .len = (uint32_t)(stop - start), .flags = SL_TEXT_PLAIN | SL_TEXT_PADDED};
        if (text[stop] == delimiter) {
            /* common case: the cell is complete */
        } else if (text[stop] == '"' && style != LITERAL && (stop == start || is_opening_quote(text, start, stop))) {
            const size_t open = a.last_open = stop;
            while ((stop = next_stop(&c)) < limit && text[stop] != '"') {
                cell.flags = SL_TEXT_PADDED;
                a.multiline |= sl_is_line_end(text[stop]);
            }
            if (stop >= limit)
                return (parse_attempt){
                    .state = SL_QUOTE_OPEN, .cell_count = count, .end = limit, .last_open = open, .multiline = true};
            cell.data = text + open + 1;
            cell.len = (uint32_t)(stop - open - 1);
            if (is_cell_end(text[stop + 1], delimiter) &&
                !(style == BACKSLASHED && memchr(cell.data, '\\', cell.len))) {
                stop = next_stop(&c);
            } else {
                cell = parse_complex_cell(p, style, start, limit, &a);
                if (a.state != SL_QUOTE_CLOSED) return a;
                stop = a.end - 1;
                c = make_cursor(p, a.end);
            }
        } else if (!sl_is_line_end(text[stop])) {
            for (; !is_cell_end(text[stop], delimiter); stop = next_stop(&c)) a.has_bare_quote |= text[stop] == '"';
            cell = (sl_text){.data = text + start, .len = (uint32_t)(stop - start), .flags = SL_TEXT_PADDED};
        }
        if (count == p->cell_capacity) count = grow_cells(p, count);
        p->cells[count++] = cell;
        start = stop + 1;
    } while (text[stop] == delimiter);
    a.cell_count = count;
    a.end = start + (text[stop] == '\r' && start < p->in.len && text[start] == '\n');
    return a;
}

static inline bool joins_separate_rows(const sl_record_parser *p, const parse_attempt *a) {
    if (!a->multiline || !p->in.dialect.max_cells) return false;
    return sl_lines_are_rows(sl_make_text(p->in.text + p->in.pos, a->end - p->in.pos), &p->in.dialect,
                             sl_dialect_allows_width(&p->in.dialect, a->cell_count), a->has_bare_quote);
}

static bool is_valid_parse(const sl_record_parser *p, const parse_attempt *a) {
    return a->state == SL_QUOTE_CLOSED && sl_dialect_allows_width(&p->in.dialect, a->cell_count) &&
           !joins_separate_rows(p, a);
}

static bool needs_more_input(const sl_record_parser *p, const parse_attempt *a) {
    return a->state == SL_QUOTE_OPEN && !p->is_final && p->in.pos >= p->in.single_line_end &&
           p->in.len - p->in.pos < SL_MAX_RECORD_SIZE;
}

/* Returns the start offset of the last line that `a` depends on. */
static size_t find_last_scanned_line(const sl_record_parser *p, const parse_attempt *a) {
    size_t last = a->state == SL_QUOTE_OPEN ? a->last_open : a->end - 1;
    while (last > p->in.pos && sl_is_line_end(p->in.text[last])) last--;
    return sl_find_line_start(p->in.text, last);
}

/* Splits a line from an exporter that quotes every cell and doubles no quote: only a delimiter between two quotes ends
 * a cell. Returns false, with *a unchanged but p->cells overwritten, if the line does not fit. */
static bool split_fully_quoted(sl_record_parser *p, parse_attempt *a) {
    const char *const line = p->in.text + p->in.pos, separator[] = {'"', p->in.dialect.delimiter, '"'};
    const size_t line_size = sl_get_line_length(line, p->in.len - p->in.pos);
    const char *end = line + line_size;
    while (end > line && sl_is_line_end(end[-1])) end--;
    if (end - line < 2 || line[0] != '"' || *--end != '"') return false;
    if (memmem(line, line_size, "\\\"", 2)) return false; /* evidence of backslash escapes */
    size_t count = 0;
    for (const char *start = line + 1; start <= end;) {
        const char *next = memmem(start, (size_t)(end - start), separator, sizeof separator);
        const sl_text cell = sl_make_text(start, (size_t)((next ? next : end) - start));
        /* A quote after a delimiter opens a cell, so the previous cell was not closed. */
        if (memmem(cell.data, cell.len + 1, separator + 1, 2)) return false;
        if (count == p->cell_capacity) count = grow_cells(p, count);
        p->cells[count++] = cell;
        if (!next) break;
        start = next + sizeof separator;
    }
    if (count < 2 || !sl_dialect_allows_width(&p->in.dialect, count)) return false;
    *a = (parse_attempt){.state = SL_QUOTE_CLOSED, .cell_count = count, .end = p->in.pos + line_size};
    return true;
}

/* For an invalid attempt: tries the other escape style and undoubled quotes, then rejects only the first line. Returns
 * false if a longer chunk is needed to decide. */
static bool recover_record(sl_record_parser *p, quote_style style, size_t limit, parse_attempt *a, const char **error) {
    if (needs_more_input(p, a)) return false;
    size_t scanned = find_last_scanned_line(p, a);
    if (p->in.dialect.max_cells && memmem(p->in.text + p->in.pos, a->end - p->in.pos, "\\\"", 2)) {
        const parse_attempt other = split_record(p, style == DOUBLED ? BACKSLASHED : DOUBLED, limit);
        if (needs_more_input(p, &other)) return false;
        scanned = SL_MAX(scanned, find_last_scanned_line(p, &other));
        *a = is_valid_parse(p, &other) ? other : split_record(p, style, limit);
    }
    if (!is_valid_parse(p, a) && (a->state != SL_QUOTE_CLOSED || a->has_bare_quote) && !split_fully_quoted(p, a) &&
        a->state == SL_QUOTE_CLOSED)
        *a = split_record(p, style, limit);
    if (a->state != SL_QUOTE_CLOSED || joins_separate_rows(p, a)) {
        const bool closes_here = a->state == SL_QUOTE_STRAY && find_last_scanned_line(p, a) == p->in.pos;
        *error = closes_here ? "a quote inside a quoted cell is not doubled" : "a quote opens a cell and is not closed";
        *a = split_record(p, LITERAL, limit);
    }
    p->in.single_line_end = SL_MAX(p->in.single_line_end, scanned);
    return true;
}

static void swap_quotes(char *text, size_t len) {
    for (char *pos = text; pos < text + len; pos++)
        if (*pos == '"' || *pos == '\'') *pos ^= '"' ^ '\'';
}

/* Replaces the cells of a `record` that was CSV-encoded twice with its inner cells. A spreadsheet that opens a file
 * with the wrong delimiter saves rows such as "1,""Roe, Jo"",Lima";; and rows quoted with apostrophes use the same code
 * path. */
static void parse_inner_record(sl_record_parser *p, sl_raw_record *record) {
    sl_buffer *line = &p->inner_line;
    line->len = 0;
    for (size_t i = 0, width = sl_get_used_width(record); i < width; i++) {
        if (i) sl_buffer_add_byte(line, p->dialect.outer_delimiter);
        sl_buffer_add_text(line, record->cells[i]);
    }
    sl_buffer_add_byte(line, '\n');
    if (p->dialect.single_quotes) swap_quotes(line->data, line->len);

    sl_dialect dialect = p->dialect;
    dialect.outer_delimiter = 0;
    sl_raw_record inner;
    if (!p->inner_parser) p->inner_parser = sl_record_parser_new();
    sl_record_parser_start(p->inner_parser, dialect, line, record->line, true);
    if (sl_record_parser_next(p->inner_parser, &inner) != SL_RECORD_FOUND ||
        sl_record_parser_get_rest(p->inner_parser).len) {
        record->error = "quotes around the whole row hold more than one row";
        return;
    }
    record->cells = inner.cells;
    record->cell_count = inner.cell_count;
    record->error = inner.error;
    /* The cells are disjoint, and point into `line` or the inner parser's arena. */
    for (size_t i = 0; dialect.single_quotes && i < inner.cell_count; i++) {
        swap_quotes((char *)inner.cells[i].data, inner.cells[i].len);
        inner.cells[i].flags = 0;
    }
}

sl_record_result sl_record_parser_next(sl_record_parser *p, sl_raw_record *record) {
    record->line = p->in.line;
    if (p->in.pos == p->in.len) return SL_RECORD_NONE;
    if (p->arena_used) sl_arena_reset(&p->arena);
    p->arena_used = false;

    const char *const start = p->in.text + p->in.pos, *error = nullptr;
    const size_t remaining = p->in.len - p->in.pos;
    const size_t limit = p->in.pos + (p->in.pos < p->in.single_line_end ? sl_get_line_length(start, remaining)
                                                                        : SL_MIN(remaining, SL_MAX_RECORD_SIZE));
    const quote_style style = p->in.dialect.backslash_escapes ? BACKSLASHED : DOUBLED;
    parse_attempt a = split_record(p, style, limit);
    if (!is_valid_parse(p, &a) && !recover_record(p, style, limit, &a, &error)) return SL_RECORD_NONE;

    const size_t len = a.end - p->in.pos;
    if (len > SL_MAX_RECORD_SIZE) return SL_RECORD_TOO_LONG;
    record->line_count = a.multiline ? sl_count_lines(start, len) : 1;
    record->cells = p->cells;
    record->cell_count = a.cell_count;
    record->source = sl_make_text(start, len - 1 - (len > 1 && start[len - 2] == '\r'));
    record->error = a.cell_count == MAX_CELLS ? "the row has more cells than any table may have columns" : error;
    record->has_suspect_bytes = p->in.suspect_offset < a.end;
    if (record->has_suspect_bytes)
        p->in.suspect_offset = a.end + sl_find_suspect_byte(p->in.text + a.end, p->in.len - a.end);
    p->in.pos = a.end;
    p->in.line += record->line_count;
    if (p->dialect.outer_delimiter && !record->error) parse_inner_record(p, record);
    return SL_RECORD_FOUND;
}

sl_text sl_record_parser_get_rest(const sl_record_parser *p) {
    return sl_make_text(p->in.text + p->in.pos, p->in.len - p->in.pos);
}

void sl_record_parser_free(sl_record_parser *p) {
    if (!p) return;
    sl_quoted_cell_free(&p->quoted);
    sl_arena_free(&p->arena);
    sl_structural_index_free(&p->in);
    sl_record_parser_free(p->inner_parser);
    sl_buffer_free(&p->inner_line);
    free(p->cells);
    free(p);
}
