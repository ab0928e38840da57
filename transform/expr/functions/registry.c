/* registry.c: the list of all function tables. */
#include "transform/expr/function.h"

// clang-format off
#define FOR_EACH_TABLE(X) \
    /* Text, patterns and JSON */ \
    X(sl_substring_functions) \
    X(sl_string_build_functions) \
    X(sl_string_format_functions) \
    X(sl_unicode_functions) \
    X(sl_like_functions) \
    X(sl_regexp_functions) \
    X(sl_array_functions) \
    X(sl_json_functions) \
    X(sl_json_predicate_functions) \
    X(sl_json_build_functions) \
    X(sl_null_functions) \
    X(sl_retail_functions) \
    X(sl_country_functions) \
    /* Numbers, dates and casts */ \
    X(sl_arithmetic_functions) \
    X(sl_rounding_functions) \
    X(sl_math_functions) \
    X(sl_date_arithmetic_functions) \
    X(sl_date_part_functions) \
    X(sl_time_zone_functions) \
    X(sl_date_format_functions) \
    X(sl_date_parse_functions) \
    X(sl_number_format_functions)
// clang-format on

#define DECLARE_TABLE(table) extern const sl_function table[];
#define TABLE_ADDRESS(table) (table),

FOR_EACH_TABLE(DECLARE_TABLE)

const sl_function *const sl_function_tables[] = {FOR_EACH_TABLE(TABLE_ADDRESS) nullptr};
