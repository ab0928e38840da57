/* Any input either fails to compile with a message or evaluates to valid values. Random bytes rarely parse, so a byte
 * >= 128 expands to an SQL token or a function name. The bytes after the first NUL are a cell value. */
#include "base/buffer.h"
#include "base/utf8.h"
#include "tests/unit/expr_fixture.h"
#include "transform/expr/function.h"

static const char *const tokens[] = {" CASE WHEN ",
                                     " CASE ",
                                     " WHEN ",
                                     " THEN ",
                                     " ELSE ",
                                     " END ",
                                     " AND ",
                                     " OR ",
                                     " NOT ",
                                     " IN (",
                                     " BETWEEN ",
                                     " LIKE ",
                                     " ILIKE ",
                                     " SIMILAR TO ",
                                     " IS NULL ",
                                     " IS DISTINCT FROM ",
                                     " = ANY (",
                                     " NULL ",
                                     " ARRAY[",
                                     " FROM ",
                                     " AT TIME ZONE ",
                                     " coalesce(",
                                     " nullif(",
                                     " greatest(",
                                     " null_if_invalid(",
                                     " raw(",
                                     " interval ",
                                     "::text ",
                                     "::int ",
                                     "::numeric ",
                                     "::numeric(5,2) ",
                                     "::float8 ",
                                     "::char(2) ",
                                     "::date ",
                                     "::timestamptz ",
                                     "::interval ",
                                     "::json ",
                                     "::jsonb ",
                                     "::bool ",
                                     "(t,t)",
                                     "(t,t,t)",
                                     "(t,i)",
                                     "(u)",
                                     "(n,i)",
                                     " 2147483647 ",
                                     " 9223372036854775807 ",
                                     "'é'",
                                     "->>"};

static void append_function_name(sl_buffer *text, size_t index) {
    for (;;) /* `index` wraps around */
        SL_FOR_EACH_FUNCTION (entry) {
            if (index--) continue;
            sl_buffer_printf(text, " %s", entry->name);
            return;
        }
}

static void add_columns(expr_fixture *fixture, const char *cell) {
    static const char *const columns[][5] = {{"t", "text", "a,b c", "São"},
                                             {"u", "untyped", "1.5", "2024-02-29"},
                                             {"i", "integer", "2", "-2147483648"},
                                             {"n", "numeric", "0", "-123456789012345678901.25"},
                                             {"f", "float8", "0.1", "NaN"},
                                             {"b", "boolean", "t", "f"},
                                             {"d", "date", "2024-02-29", "infinity"},
                                             {"z", "timestamptz", "2024-02-29 01:02:03+00", "0001-01-01 00:00:00+00"},
                                             {"j", "jsonb", "{\"a\": [1, \"x\"]}", "1"}};
    for (size_t i = 0; i < SL_COUNT(columns); i++)
        fixture_add_column(fixture, columns[i][0], columns[i][1],
                           (const char *[]){columns[i][2], columns[i][3], nullptr, cell});
}

static void check_results(expr_fixture *fixture, const sl_expr *expr) {
    const sl_type type = sl_expr_get_type(expr);
    const sl_vector result = fixture_evaluate(fixture, expr);
    for (size_t row = 0; row < fixture->eval.row_count; row++) {
        if (result.states[row] == SL_NULL) continue;
        if (result.states[row] != SL_PRESENT || fixture_is_rejected(fixture, row)) abort();
        const sl_text text = sl_value_to_text(&type, &result.values[row], &fixture->arena);
        if (!sl_is_valid_utf8(text) || strlen(text.data) != text.len) abort();
        const bool is_plain = sl_types[type.id].is_text && result.values[row].text.flags & SL_TEXT_PLAIN;
        if (is_plain && strpbrk(text.data, ",\"\r\n")) abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static expr_fixture fixture;
    sl_buffer text = {};
    size_t offset = 0;
    for (; offset < size && data[offset]; offset++) {
        const size_t code = data[offset] & 0x7F;
        if (data[offset] == code) sl_buffer_add_byte(&text, (char)code);
        else if (code < SL_COUNT(tokens)) sl_buffer_add_string(&text, tokens[code]);
        else if (++offset < size) append_function_name(&text, code % 4 * 256 + data[offset]);
    }
    fixture_init(&fixture, 4, nullptr);
    const char *cell =
        offset + 1 < size
            ? sl_arena_strdup(&fixture.arena, sl_make_text((const char *)data + offset + 1, size - offset - 1))
            : "";
    add_columns(&fixture, *cell && sl_is_valid_utf8(sl_text_from_cstr(cell)) ? cell : nullptr);
    sl_error err = {};
    sl_expr *expr = fixture_compile(&fixture, sl_buffer_to_string(&text), nullptr, &err);
    if (expr) check_results(&fixture, expr);
    else if (err.status != SL_BAD_SETUP || !*err.message) abort();
    sl_expr_free(expr);
    fixture_free(&fixture);
    sl_buffer_free(&text);
    return 0;
}
