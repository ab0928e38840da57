#include "stage/parse/dialect_detection.h"

#include "base/memory.h"
#include "delimited/text_scan.h"
#include "stage/parse/cell_heuristics.h"

/* The head is extended until every dialect finds TARGET_ROWS in it, or MIN_ROWS once it reaches LARGE_HEAD_SIZE. */
enum { INITIAL_HEAD_SIZE = 16 * 1024, LARGE_HEAD_SIZE = 1024 * 1024, TARGET_ROWS = 30, MIN_ROWS = 3 };

/* The earlier delimiter wins a tie, since later ones are more common inside cells. */
static const char DELIMITERS[] = "\t;|,";

typedef struct {
    sl_dialect dialect;
    sl_sample sample;
    size_t header_index, known_count, width, named_count;
    int64_t header_line;
    double score; /* fraction of rows as wide as the header; weighted up for a textual header */
} candidate;

typedef struct {
    sl_text_chunk_reader *input;
    const sl_source *source;
    sl_text_chunk chunk;
    sl_buffer head;
    int64_t line;
    char delimiter; /* 0 unless set by the config or a sep= line */
    sl_record_parser *parser;
    candidate best;
} detector_state;

static bool read_head(detector_state *s, sl_error *err) {
    if (!sl_text_reader_next(s->input, SL_MAX(s->head.len, (size_t)INITIAL_HEAD_SIZE), ',', &s->chunk, err))
        return false;
    sl_text_reader_decode(s->input, &s->chunk);
    sl_buffer_add_text(&s->head, sl_buffer_to_text(&s->chunk.text));
    return true;
}

static bool read_initial_head(detector_state *s, sl_error *err) {
    if (!sl_text_reader_start(s->input, 1, err) || !read_head(s, err)) return false;
    const char declared =
        sl_parse_sep_directive(sl_make_text(s->head.data, sl_get_line_length(s->head.data, s->head.len)));
    s->delimiter = (char)(s->source->delimiter ? s->source->delimiter : declared);
    s->line = s->source->header_line ? s->source->header_line : 1 + (declared != 0);
    if (s->line == 1) return true;
    s->head.len = 0;
    if (!sl_text_reader_start(s->input, s->line, err) || !read_head(s, err)) return false;
    if (s->head.len || !s->source->header_line || s->input->line == 1) return true;
    return sl_fail_header_past_end(err, s->source, s->input->line - 1);
}

/* Matches a cell such as `id,` in a file that uses tabs only for alignment. */
static bool ends_with_delimiter(sl_text cell) { return cell.len && strchr(",;", cell.data[cell.len - 1]); }

static void score_candidate(candidate *c, const sl_source *source) {
    const sl_header_match header = sl_find_header(&c->sample, source);
    const sl_raw_record *names = &c->sample.rows[header.row_index];
    const size_t configured = source->header_names.count;
    c->named_count = configured ? configured : sl_get_used_width(names);
    c->width = configured ? configured : names->cell_count;
    size_t match_count = 0;
    for (size_t i = header.row_index; i < c->sample.row_count; i++) {
        const sl_raw_record *row = &c->sample.rows[i];
        match_count += !row->error && row->cell_count >= c->named_count && sl_get_used_width(row) <= c->width;
    }
    c->header_index = header.row_index;
    c->header_line = names->line;
    c->known_count = header.known_count;
    c->score = (double)match_count / (double)c->sample.row_count *
               ((header.is_textual && !ends_with_delimiter(names->cells[0])) || configured ? 3 : 1);
}

static bool is_better(const candidate *a, const candidate *b) {
    if (a->known_count != b->known_count) return a->known_count > b->known_count;
    if (a->known_count > 1 && a->header_line != b->header_line) return a->header_line < b->header_line;
    if ((a->named_count > 1) != (b->named_count > 1)) return a->named_count > 1;
    if ((a->width > 1) != (b->width > 1)) return a->width > 1;
    if (a->score > b->score || a->score < b->score) return a->score > b->score;
    if (a->header_line != b->header_line) return a->header_line < b->header_line;
    if (a->width == 1) return a->dialect.delimiter == ',' && !a->dialect.backslash_escapes;
    return a->width > b->width;
}

/* Whether `other` should replace `best`. */
typedef bool candidate_predicate(const candidate *other, const candidate *best);

static bool is_no_worse(const candidate *a, const candidate *b) { return !is_better(b, a); }

/* A single quoted column may contain `Roe, Jo`, so require three columns in every row, or more known names. */
static bool is_clearly_table(const candidate *a, const candidate *b) {
    return a->known_count > b->known_count ||
           (a->known_count == b->known_count && a->named_count > 2 && a->score >= b->score);
}

/* Returns the number of rows parsed, or TARGET_ROWS if the sample is full. */
static size_t try_dialect(detector_state *s, sl_dialect dialect, candidate_predicate *should_replace) {
    candidate c = {.dialect = dialect, .sample.delimited = true};
    sl_raw_record record;
    bool needs_rows = true;
    sl_record_parser_start(s->parser, dialect, &s->head, s->line, s->input->eof);
    while (needs_rows && sl_record_parser_next(s->parser, &record) == SL_RECORD_FOUND)
        needs_rows = sl_sample_add(&c.sample, &record);
    const size_t row_count = c.sample.row_count;
    if (row_count) score_candidate(&c, s->source);
    if (!s->best.sample.row_count || (row_count && should_replace(&c, &s->best))) {
        sl_sample_free(&s->best.sample);
        s->best = c;
    } else {
        sl_sample_free(&c.sample);
    }
    return needs_rows ? row_count : TARGET_ROWS;
}

/* Whether all commas are decimal separators, which a spreadsheet leaves unquoted in a single-column file. */
static bool has_decimal_commas(const sl_sample *sample) {
    size_t number_count = 0;
    for (const sl_raw_record *row = sample->rows; row < sample->rows + sample->row_count; row++) {
        if (row->cell_count == 1) continue;
        if (row->cell_count > 2 || !sl_looks_like_number(row->cells[0]) || !sl_is_digit(row->cells[1].data[0]))
            return false;
        number_count++;
    }
    return number_count > 0;
}

/* Returns the minimum row count over all dialects. */
static size_t try_dialects(detector_state *s) {
    const bool has_escapes = memchr(s->head.data, '\\', s->head.len) && memmem(s->head.data, s->head.len, "\\\"", 2);
    size_t min_row_count = SIZE_MAX;
    sl_sample_free(&s->best.sample);
    for (const char *d = s->delimiter ? (const char[]){s->delimiter, 0} : DELIMITERS; *d; d++) {
        if (!s->delimiter && *d != ',' && !memchr(s->head.data, *d, s->head.len)) continue;
        for (int backslashes = 0; backslashes <= has_escapes; backslashes++) {
            const size_t row_count =
                try_dialect(s, (sl_dialect){.delimiter = *d, .backslash_escapes = backslashes}, is_better);
            min_row_count = SL_MIN(min_row_count, row_count);
        }
    }
    if (!s->delimiter && s->best.width == 1 && has_decimal_commas(&s->best.sample))
        try_dialect(s, (sl_dialect){.delimiter = ';'}, is_better);
    return min_row_count;
}

static bool is_single_quoted(sl_text cell) {
    return cell.len > 2 && cell.data[0] == '\'' && cell.data[cell.len - 1] == '\'';
}

static bool has_single_quoted_cell(const sl_raw_record *row) {
    for (size_t i = 0; i < row->cell_count; i++)
        if (is_single_quoted(sl_text_trim(row->cells[i]))) return true;
    return false;
}

/* Whether a cell in the head of the file starts with `quote`. */
static bool has_opening_quote(const detector_state *s, char quote) {
    const char *const data = s->head.data;
    for (const char *pos = data; (pos = memchr(pos, quote, s->head.len - (size_t)(pos - data))); pos++)
        if (pos == data || pos[-1] == s->best.dialect.delimiter || sl_is_line_end(pos[-1])) return true;
    return false;
}

/* Whether a whole row is quoted as one cell that itself contains quotes. */
static bool has_requoted_row(const candidate *c) {
    for (const sl_raw_record *row = &c->sample.rows[c->header_index]; row < c->sample.rows + c->sample.row_count; row++)
        if (row->cell_count == 1 && memchr(row->cells[0].data, '"', row->cells[0].len)) return true;
    return false;
}

/* Tries a nested dialect if the best candidate so far appears to parse only an outer CSV layer. */
static void try_nested_dialect(detector_state *s) {
    enum { NO_DELIMITER = 0x1F };
    const sl_raw_record *header = &s->best.sample.rows[s->best.header_index];
    const sl_text first = sl_text_trim(header->cells[0]), last = sl_text_trim(header->cells[header->cell_count - 1]);
    sl_dialect dialect = s->best.dialect;
    candidate_predicate *should_replace = is_no_worse;
    if (header->cell_count == 1) {
        const char *match = strpbrk(first.data, s->delimiter ? (const char[]){s->delimiter, 0} : DELIMITERS);
        if (!match || match[1] == ' ') return;
        dialect.delimiter = *match;
        should_replace = is_clearly_table;
    }
    dialect.outer_delimiter = dialect.delimiter == ';' ? ',' : ';';
    const bool is_header_quoted = is_single_quoted(first) && is_single_quoted(last);
    const bool has_outer_padding = last.len && last.data[last.len - 1] == dialect.outer_delimiter;
    if (is_header_quoted ||
        (header->cell_count > 1 && !has_outer_padding && has_opening_quote(s, '\'') && !has_opening_quote(s, '"'))) {
        /* Under an unquoted header, apostrophes are quotes only if more rows then have the right width. */
        if (!is_header_quoted && !has_single_quoted_cell(header)) should_replace = is_better;
        dialect.outer_delimiter = NO_DELIMITER;
        dialect.single_quotes = true;
    } else if (header->cell_count > 1 && !has_outer_padding) {
        if (!has_requoted_row(&s->best)) return;
        should_replace = is_better;
    }
    try_dialect(s, dialect, should_replace);
}

static bool select_dialect(detector_state *s, sl_error *err) {
    for (;;) {
        const size_t row_count = try_dialects(s);
        if (s->input->eof || row_count >= (s->head.len < LARGE_HEAD_SIZE ? TARGET_ROWS : MIN_ROWS)) break;
        if (s->head.len > SL_MAX_RECORD_SIZE) break;
        if (!read_head(s, err)) return false;
    }
    if (s->best.sample.row_count) try_nested_dialect(s);
    if (s->best.sample.row_count || s->head.len <= SL_MAX_RECORD_SIZE) return true;
    sl_error_set(err, SL_BAD_DATA, "there is no header in the first %d MiB", SL_MAX_RECORD_MIB);
    return sl_fail_hint(err, "Check that the file is a table with one row to a line.");
}

/* Reads the file again from its start, since the head may begin at a configured header line. */
static bool read_titles(detector_state *s, sl_table_layout *layout, sl_arena *arena, sl_error *err) {
    const int64_t end_line = SL_MIN(layout->header_line, (int64_t)SL_MAX_TITLE_LINES + 1);
    if (end_line <= 1) return true;
    if (!sl_text_reader_start(s->input, 1, err)) return false;
    while (s->input->line < end_line && !s->input->eof) {
        s->head.len = 0;
        if (!read_head(s, err)) return false;
        size_t pos = 0;
        for (int64_t line = s->chunk.line; line < end_line && pos < s->head.len; line++) {
            sl_text text = sl_make_text(s->head.data + pos, sl_get_line_length(s->head.data + pos, s->head.len - pos));
            pos += text.len;
            while (text.len && sl_is_line_end(text.data[text.len - 1])) text.len--;
            sl_add_title_line(&layout->titles, line, text, arena);
        }
    }
    return true;
}

bool sl_detect_dialect(sl_text_chunk_reader *input, const sl_source *source, sl_arena *arena, sl_dialect *dialect,
                       sl_table_layout *layout, sl_error *err) {
    detector_state s = {.input = input, .source = source, .parser = sl_record_parser_new()};
    const bool ok = read_initial_head(&s, err) && select_dialect(&s, err) &&
                    sl_layout_from_sample(&s.best.sample, source, s.line, arena, layout, err) &&
                    read_titles(&s, layout, arena, err);
    *dialect = s.best.dialect;
    sl_sample_free(&s.best.sample);
    sl_record_parser_free(s.parser);
    sl_buffer_free(&s.head);
    sl_text_chunk_free(&s.chunk);
    return ok;
}
