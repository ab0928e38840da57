#include "transform/findings/value_hints.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <pthread.h>

#include "base/memory.h"
#include "project/config/ini.h"
#include "project/sql.h"

enum { MAX_CELL_BYTES = 48 };

typedef enum { FRACTION_COLUMN = 1, OTHER_NUMBER_COLUMN = 2, NUMBER_COLUMN = 3, DATE_COLUMN = 4 } column_class;

/* In `expression`, @c is the column, @t its type and @p `pattern`. */
typedef struct {
    column_class columns;
    const char *pattern; /* ignores case. For a number, it matches only the marker, and the rest must be a number */
    const char *expression, *meaning;
} notation_rule;

#define UNMARKED "regexp_replace(@c, '@p', '', 'i')::@t"
#define SIGN_RULE(flags, debit, credit)                                                                               \
    {NUMBER_COLUMN, flags "^(" debit "|" credit ")\\.? |(?<![A-Za-z])(" debit "|" credit ")\\.?$",                    \
     "CASE WHEN @c ~* '(?<![A-Za-z])" debit "(?![A-Za-z])' THEN -abs(" UNMARKED ") ELSE " UNMARKED " END",            \
     "To read " debit " as negative, and " credit " or no marker as positive (if " credit " is the negative one, as " \
     "where only " credit " is marked, write it for " debit " in the second WHEN)"}
#define UNIX_TIME_MEANING(unit) "To read it as " unit " since 1970 (Unix time), in the project's timezone or else UTC"
#define MONTH_MEANING "To read a month as its first day"

static const notation_rule RULES[] = {
    {FRACTION_COLUMN, "%", "replace(@c, '%', '')::@t * 0.01", "To read 12% as 0.12 (for 12, leave out * 0.01)"},
    {OTHER_NUMBER_COLUMN, "%", "replace(@c, '%', '')::@t",
     "To read 12% as 12 (for 0.12, give the column more decimals in ddl.sql instead)"},
    SIGN_RULE("", "DR", "CR"),
    SIGN_RULE("(?-i)", "D", "C"), /* in lower case, these letters are units of time */
    SIGN_RULE("(?-i)", "S", "H"),
    {DATE_COLUMN, "^1?\\d{9}(\\.\\d+)?$", "to_timestamp(trim(@c)::numeric)::@t", UNIX_TIME_MEANING("seconds")},
    {DATE_COLUMN, "^1\\d{12}$", "to_timestamp(trim(@c)::numeric / 1000)::@t", UNIX_TIME_MEANING("milliseconds")},
    {DATE_COLUMN, "^1\\d{15}$", "to_timestamp(trim(@c)::numeric / 1000000)::@t", UNIX_TIME_MEANING("microseconds")},
    {DATE_COLUMN, "^/Date\\((\\d+)([-+]\\d{4})?\\)/$", "to_timestamp(substring(@c FROM '\\d+')::numeric / 1000)::@t",
     UNIX_TIME_MEANING("milliseconds")},
    {DATE_COLUMN, "^[2-6]\\d{4}([.,]\\d+)?$",
     "(timestamp '1899-12-30' + round(trim(@c)::numeric * 86400) * interval '1 second')::text::@t",
     "If it is a spreadsheet's serial date, where 45356 is 2024-03-05"},
    {DATE_COLUMN, "^(\\d{4})[-/.](0?[1-9]|1[0-2])$", "regexp_replace(@c, '@p', '\\1-\\2-01')::@t", MONTH_MEANING},
    {DATE_COLUMN, "^(0?[1-9]|1[0-2])[-/.](\\d{4})$", "regexp_replace(@c, '@p', '\\2-\\1-01')::@t", MONTH_MEANING},
    {DATE_COLUMN, "^\\pL{3,}\\.?[-/ ]\\d{4}$", "concat('1 ', trim(@c))::@t", MONTH_MEANING},
};

static pcre2_code *patterns[SL_COUNT(RULES)];

static void compile_patterns() {
    for (size_t i = 0; i < SL_COUNT(RULES); i++) {
        patterns[i] = pcre2_compile((PCRE2_SPTR)RULES[i].pattern, PCRE2_ZERO_TERMINATED, PCRE2_CASELESS | PCRE2_UTF,
                                    &(int){}, &(size_t){}, nullptr);
        if (!patterns[i]) sl_out_of_memory();
    }
}

/* Returns 0 for a type without notations. numeric(5,2) would round 0.125, so it is no FRACTION_COLUMN. */
static column_class classify_column(const sl_type *type) {
    if (type->id == SL_DATE || type->id == SL_TIMESTAMP || type->id == SL_TIMESTAMPTZ) return DATE_COLUMN;
    if (type->id < SL_SMALLINT || type->id > SL_DOUBLE) return 0;
    const bool has_few_decimals =
        type->id == SL_NUMERIC && type->size != SL_UNBOUNDED && type->scale <= 2 && type->size - type->scale >= 2;
    return type->id <= SL_BIGINT || has_few_decimals ? OTHER_NUMBER_COLUMN : FRACTION_COLUMN;
}

static bool is_valid(sl_type type, sl_text cell) {
    sl_arena arena = {};
    const sl_value_state state =
        cell.len ? sl_value_parse_cell(&type, cell, &(sl_parse_options){}, &arena, &(sl_value){}) : SL_NULL;
    sl_arena_free(&arena);
    return state == SL_PRESENT;
}

static bool is_number_without_marker(const sl_type *type, sl_text cell, const size_t marker[2]) {
    char rest[MAX_CELL_BYTES];
    const char *end =
        sl_put_bytes(sl_put_bytes(rest, cell.data, marker[0]), cell.data + marker[1], cell.len - marker[1]);
    return is_valid(*type, sl_text_trim(sl_make_text(rest, (size_t)(end - rest))));
}

/* A word before a year need not be a month. */
static bool is_month_or_unnamed(sl_text cell) {
    if (cell.data[0] >= '/' && cell.data[0] <= '9') return true;
    char date[MAX_CELL_BYTES + 2] = "1 ";
    memcpy(date + 2, cell.data, cell.len);
    return is_valid(sl_make_type(SL_DATE), sl_make_text(date, cell.len + 2));
}

static bool has_digit(sl_text cell) {
    for (size_t i = 0; i < cell.len; i++)
        if (cell.data[i] >= '0' && cell.data[i] <= '9') return true;
    return false;
}

uint8_t sl_find_notation(const sl_type *type, sl_text cell) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const column_class column = classify_column(type);
    if (!column || cell.len > MAX_CELL_BYTES || !has_digit(cell)) return SL_NO_NOTATION;
    pthread_once(&once, compile_patterns);
    pcre2_match_data *match = pcre2_match_data_create(1, nullptr);
    if (!match) sl_out_of_memory();
    uint8_t notation = SL_NO_NOTATION;
    for (size_t i = 0; i < SL_COUNT(RULES) && notation == SL_NO_NOTATION; i++)
        if ((RULES[i].columns & column) &&
            pcre2_match(patterns[i], (PCRE2_SPTR)cell.data, cell.len, 0, 0, match, nullptr) >= 0 &&
            (column == DATE_COLUMN ? is_month_or_unnamed(cell)
                                   : is_number_without_marker(type, cell, pcre2_get_ovector_pointer(match))))
            notation = (uint8_t)(i + 1);
    pcre2_match_data_free(match);
    return notation;
}

const char *sl_format_notation_fix(uint8_t notation, const sl_table *table, const char *column, const sl_type *type,
                                   sl_arena *arena) {
    const notation_rule *rule = &RULES[notation - 1];
    const char *identifier = sl_sql_format_identifier(column, arena);
    sl_buffer expression = {};
    for (const char *p = rule->expression; *p; p++) {
        if (*p != '@') sl_buffer_add_byte(&expression, *p);
        else if (*++p == 'c') sl_buffer_add_string(&expression, identifier);
        else sl_buffer_add_string(&expression, *p == 't' ? sl_types[type->id].name : rule->pattern);
    }
    return sl_arena_printf(
        arena, "%s, add `%s = CASE WHEN %s ~* '%s' THEN %s ELSE %s END` as the first line under [set] in %s.",
        rule->meaning, sl_ini_format_key(column, arena), identifier, rule->pattern,
        sl_arena_take_buffer(arena, &expression), identifier, table->rules.file);
}
