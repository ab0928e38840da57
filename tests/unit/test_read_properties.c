/* Seeded property tests of the reader. */
#include "test.h"

#include <iconv.h>

#include "base/byte_scan.h"
#include "base/csv_quote.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "delimited/text_scan.h"
#include "read_export.h"

#define PICK_RANDOM(seed, array) ((array)[next_random((seed), SL_COUNT(array))])

enum { MAX_ROWS = 150, MAX_COLUMNS = 7 };

typedef struct {
    const char *name, *bom;
    bool needs_config;
    const char *letters[3];
} encoding;

static const encoding encodings[] = {
    {"UTF-8", "", false, {"é", "緑", "🍵"}},
    {"UTF-8", "\uFEFF", false, {"ã", "Ж", "₹"}},
    {"UTF-16LE", "\uFEFF", false, {"é", "緑", "🍵"}},
    {"UTF-16BE", "\uFEFF", false, {"Ċ", "⌬", "🍵"}},
    {"UTF-16LE", "", false, {"é", "ç", "ř"}},
    {"UTF-32LE", "\uFEFF", false, {"é", "緑", "🍵"}},
    {"WINDOWS-1252", "", false, {"thé", "für", "på"}},
    {"ISO-8859-2", "", true, {"ř", "ł", "ő"}},
    {"KOI8-R", "", true, {"Ж", "я", "ё"}},
    {"CP932", "", true, {"ポ", "ソ", "表"}},
    {"ISO-2022-JP", "", true, {"ポ", "ソ", "表"}},
    {"IBM037", "", true, {"é", "ç", "ã"}},
};

typedef struct {
    const encoding *encoding;
    const char *line_end;
    char delimiter;
    bool quote_all, backslash_escapes, has_final_newline;
    size_t row_count, column_count;
    const char *cells[MAX_ROWS + 1][MAX_COLUMNS];
    sl_arena arena;
} table;

static const char *make_random_cell(uint64_t *seed, table *t, bool single_line) {
    static const char *const parts[] = {
        "tea",  "x",
        "12",   "3.5",
        " ",    ",",
        ";",    "\t",
        "|",    "\"",
        "\"\"", "\n",
        "\r\n", "a run of words that is longer than the blocks in which a chunk is scanned"};
    sl_buffer cell = {};
    for (size_t n = next_random(seed, 5); n; n--) {
        const char *part = next_random(seed, 5) ? PICK_RANDOM(seed, parts) : PICK_RANDOM(seed, t->encoding->letters);
        if (!single_line || !strchr(part, '\n')) sl_buffer_add_string(&cell, part);
    }
    return sl_arena_take_buffer(&t->arena, &cell);
}

static void make_random_table(uint64_t *seed, table *t, bool single_line) {
    static const char *const line_ends[] = {"\n", "\r\n", "\r"};
    *t = (table){.encoding = &PICK_RANDOM(seed, encodings)};
    t->line_end = PICK_RANDOM(seed, line_ends);
    t->delimiter = ",;\t|"[next_random(seed, 4)];
    t->quote_all = !next_random(seed, 3);
    t->backslash_escapes = !single_line && !next_random(seed, 5);
    t->has_final_newline = next_random(seed, 2);
    t->row_count = 2 + next_random(seed, next_random(seed, 4) ? 12 : MAX_ROWS - 1);
    t->column_count = 2 + next_random(seed, MAX_COLUMNS - 1);
    for (size_t column = 0; column < t->column_count; column++)
        t->cells[0][column] = sl_arena_printf(&t->arena, "name %c", (char)('a' + column));
    for (size_t row = 1; row <= t->row_count; row++) {
        t->cells[row][0] = sl_arena_printf(&t->arena, "%zu", row);
        for (size_t column = 1; column < t->column_count; column++)
            t->cells[row][column] = make_random_cell(seed, t, single_line);
    }
}

static void write_row(const table *t, size_t row, sl_buffer *out) {
    for (size_t column = 0; column < t->column_count; column++) {
        const char *cell = t->cells[row][column];
        const bool quoted = t->quote_all || strpbrk(cell, (char[]){t->delimiter, '"', '\r', '\n', 0});
        if (column) sl_buffer_add_byte(out, t->delimiter);
        if (quoted) sl_buffer_add_byte(out, '"');
        for (; *cell; cell++) {
            if (*cell == '"') sl_buffer_add_byte(out, t->backslash_escapes ? '\\' : '"');
            sl_buffer_add_byte(out, *cell);
        }
        if (quoted) sl_buffer_add_byte(out, '"');
    }
    if (row < t->row_count || t->has_final_newline) sl_buffer_add_string(out, t->line_end);
}

static void append_expected_row(const table *t, size_t row, int64_t line, sl_buffer *out) {
    if (row) sl_buffer_printf(out, "%lld,", (long long)line);
    for (size_t column = 0; column < t->column_count; column++) {
        sl_csv_add_cell(out, sl_text_from_cstr(t->cells[row][column]));
        sl_buffer_add_string(out, column + 1 == t->column_count ? "\n" : row ? "," : "|");
    }
}

static export_result read_table(uint64_t *seed, const table *t, const sl_buffer *text) {
    size_t in_left = text->len, out_left = 8 * text->len;
    char *bytes = malloc(out_left), *in = text->data, *out = bytes;
    iconv_t converter = iconv_open(t->encoding->name, "UTF-8");
    assert_true(iconv(converter, &in, &in_left, &out, &out_left) != (size_t)-1);
    iconv_close(converter);
    const sl_source source = {.file = "shop.ini", .encoding = t->encoding->needs_config ? t->encoding->name : nullptr};
    sl_select_scan_kernel(next_random(seed, sl_count_scan_kernels()));
    const export_result result =
        read_export(sl_make_text(bytes, (size_t)(out - bytes)),
                    (sl_read_options){&source, 1 + next_random(seed, 4), next_random(seed, 600)});
    free(bytes);
    return result;
}

/* Fails the test, printing the expected and actual rows from the first line that differs. */
static void fail_with_diff(uint64_t seed, sl_buffer *expected, export_result *actual) {
    const char *expected_rows = sl_buffer_to_string(expected), *actual_rows = sl_buffer_to_string(&actual->rows);
    size_t offset = 0;
    while (expected_rows[offset] && expected_rows[offset] == actual_rows[offset]) offset++;
    offset = sl_find_line_start(expected_rows, offset);
    fail_msg("seed %d: expected:\n%.250s\ngot:\n%.250s\nmalformed:\n%.250s\n", (int)seed, expected_rows + offset,
             actual_rows + offset, sl_buffer_to_string(&actual->malformed));
}

static void test_random_table_round_trips(void **state) {
    for (uint64_t iteration = 0; iteration < 1000; iteration++) {
        uint64_t seed = iteration;
        table t;
        sl_buffer text = {}, expected = {};
        make_random_table(&seed, &t, false);
        sl_buffer_add_string(&text, t.encoding->bom);
        for (size_t row = 0, line = 1; row <= t.row_count; row++, line++) {
            write_row(&t, row, &text);
            append_expected_row(&t, row, (int64_t)line, &expected);
            for (size_t column = 0; column < t.column_count; column++)
                for (const char *cursor = t.cells[row][column]; *cursor; cursor++) line += *cursor == '\n';
        }
        export_result actual = read_table(&seed, &t, &text);
        if (strcmp(sl_buffer_to_string(&actual.rows), sl_buffer_to_string(&expected)) != 0 || actual.malformed.len)
            fail_with_diff(iteration, &expected, &actual);
        free_result(&actual);
        sl_buffer_free(&text);
        sl_buffer_free(&expected);
        sl_arena_free(&t.arena);
    }
}

/* Inserts one byte into the row at `row_start`, or deletes a quote or delimiter from it. */
static void corrupt_row(uint64_t *seed, const table *t, sl_buffer *text, size_t row_start) {
    size_t end = text->len, offset = 0;
    while (end > row_start && strchr("\r\n", text->data[end - 1])) end--;
    for (offset = row_start + next_random(seed, end - row_start); ((uint8_t)text->data[offset] & 0xC0) == 0x80;)
        offset--;
    char *cursor = sl_buffer_reserve(text, 1) - text->len + offset;
    if ((*cursor == '"' || *cursor == t->delimiter) && next_random(seed, 2)) {
        memmove(cursor, cursor + 1, --text->len - offset);
    } else {
        memmove(cursor + 1, cursor, text->len++ - offset);
        *cursor = (char[]){'"', '"', '"', '\0', t->delimiter}[next_random(seed, 5)];
    }
}

static void remove_line(sl_buffer *rows, size_t line) {
    char prefix[32];
    snprintf(prefix, sizeof prefix, "\n%zu,", line);
    char *match = strstr(sl_buffer_to_string(rows), prefix);
    if (!match) return;
    const char *next = strchr(match + 1, '\n');
    memmove(match, next, strlen(next));
    rows->len -= (size_t)(next - match);
}

static void test_corrupt_row_does_not_affect_other_rows(void **state) {
    for (uint64_t iteration = 0; iteration < 1000; iteration++) {
        uint64_t seed = iteration;
        table t;
        sl_buffer text = {}, expected = {};
        make_random_table(&seed, &t, true);
        const size_t corrupt_index = 1 + next_random(&seed, t.row_count);
        sl_buffer_add_string(&text, t.encoding->bom);
        for (size_t row = 0; row <= t.row_count; row++) {
            const size_t row_start = text.len;
            write_row(&t, row, &text);
            if (row == corrupt_index) corrupt_row(&seed, &t, &text, row_start);
            else append_expected_row(&t, row, (int64_t)row + 1, &expected);
        }
        export_result actual = read_table(&seed, &t, &text);
        remove_line(&actual.rows, corrupt_index + 1);
        if (strcmp(sl_buffer_to_string(&actual.rows), sl_buffer_to_string(&expected)) != 0 ||
            actual.entry.rows_file.row_count + actual.entry.malformed_file.row_count != t.row_count)
            fail_with_diff(iteration, &expected, &actual);
        free_result(&actual);
        sl_buffer_free(&text);
        sl_buffer_free(&expected);
        sl_arena_free(&t.arena);
    }
}

static void test_result_is_independent_of_simd_path_threads_and_chunk_size(void **state) {
    static const char *const parts[] = {
        "a",      "b",    "1",      ",",      ",",       ",",
        ";",      "\"",   "\"",     "\\",     " ",       "\n",
        "\n",     "\r",   "é",      "Ã©",     "\xE9",    "Total",
        "---",    "\t",   ",100\n", ",200\n", "x,1,y\n", "x;1,5;",
        "\"\"",   "'007", "=",      "\";\"",  "\",\"",   "a long run of words, to move on by half a block",
        "a,b,c\n"};
    static const char *const headers[] = {"a,b,c\n",      "a,b\n",    "sep=;\na;b;c\n",
                                          "sep=;\na;b\n", "a,b,c;\n", "'a','b'\n"};
    for (uint64_t iteration = 0; iteration < 1000; iteration++) {
        uint64_t seed = iteration;
        sl_buffer text = {};
        sl_buffer_add_string(&text, PICK_RANDOM(&seed, headers));
        for (size_t n = next_random(&seed, 300); n; n--) sl_buffer_add_string(&text, PICK_RANDOM(&seed, parts));
        sl_select_scan_kernel(0);
        export_result reference = read_export(sl_buffer_to_text(&text), (sl_read_options){.disable_fast_path = true});
        sl_select_scan_kernel(iteration % sl_count_scan_kernels());
        export_result chunked = read_export(sl_buffer_to_text(&text),
                                            (sl_read_options){nullptr, 1 + iteration % 4, 1 + next_random(&seed, 90)});
        if (!are_results_equal(&reference, &chunked)) fail_with_diff(iteration, &reference.rows, &chunked);
        free_result(&reference);
        free_result(&chunked);
        sl_buffer_free(&text);
    }
}

static void test_fast_utf8_check_matches_utf8proc(void **state) {
    static const uint8_t boundary_bytes[] = {'a',  0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0, 0xC1, 0xC2,
                                             0xDF, 0xE0, 0xE1, 0xED, 0xEF, 0xF0, 0xF1, 0xF4, 0xF5, 0xFF};
    const size_t n = SL_COUNT(boundary_bytes);
    char text[200];
    for (size_t combination = 0; combination < n * n * n * n; combination++) {
        const size_t offset = combination % 191;
        memset(text, '\n', sizeof text);
        for (size_t i = 0, rest = combination; i < 4; i++, rest /= n) text[offset + i] = (char)boundary_bytes[rest % n];
        const size_t suspect_offset = sl_find_suspect_byte(text, sizeof text);
        if (sl_is_valid_utf8(sl_make_text(text + offset, 4)) ? suspect_offset != sizeof text
                                                             : suspect_offset > offset + 4)
            fail_msg("choice %zu", combination);
    }
}

static void test_lone_latin1_lead_or_continuation_is_suspect_at_any_offset(void **state) {
    char text[400];
    for (size_t offset = 0; offset < sizeof text - 2; offset++) {
        for (size_t i = 0; i < sizeof text; i++) text[i] = "é "[i % 3];
        text[sizeof text - 1] = '\n';
        assert_int_equal(sl_find_suspect_byte(text, sizeof text), sizeof text);
        text[offset] = offset % 3 == 2 ? '\0' : 'e';
        assert_true(sl_find_suspect_byte(text, sizeof text) <= offset + 1);
    }
}

static void test_crlf_is_one_line_end_at_any_offset(void **state) {
    static char text[4200];
    for (size_t offset = 0; offset + 4 <= sizeof text; offset++) {
        memset(text, 'a', sizeof text);
        sl_put_bytes(text + offset, "\r\n\n\r", 4);
        assert_int_equal(sl_count_lines(text, sizeof text), 3);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_table_round_trips),
        cmocka_unit_test(test_corrupt_row_does_not_affect_other_rows),
        cmocka_unit_test(test_result_is_independent_of_simd_path_threads_and_chunk_size),
        cmocka_unit_test(test_fast_utf8_check_matches_utf8proc),
        cmocka_unit_test(test_lone_latin1_lead_or_continuation_is_suspect_at_any_offset),
        cmocka_unit_test(test_crlf_is_one_line_end_at_any_offset),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
