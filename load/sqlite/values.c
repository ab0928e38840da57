/* values.c: converts between PostgreSQL values and four SQLite storage classes. Booleans are 0 and 1, and numbers stay
 * numeric unless that would round them. All other values are text, in a format that SQLite's date functions parse. */
#include <math.h>
#include <stdio.h>

#include "base/memory.h"
#include "load/sqlite/sqlite.h"
#include "types/decimal.h"
#include "types/vector_ops.h"

static sl_sqlite_value make_text(sl_text text) {
    return (sl_sqlite_value){.text = text.data, .len = text.len, .storage_class = SQLITE_TEXT};
}

static sl_sqlite_value make_integer(int64_t integer) {
    return (sl_sqlite_value){.integer = integer, .storage_class = SQLITE_INTEGER};
}

static sl_sqlite_value make_real(double real) { return (sl_sqlite_value){.real = real, .storage_class = SQLITE_FLOAT}; }

static double parse_real(sl_text text, sl_arena *arena) { return strtod(sl_arena_strdup(arena, text), nullptr); }

static sl_sqlite_value encode_long_number(sl_text text, sl_arena *arena) {
    text = sl_canonicalize_cell(SL_NUMERIC, text);
    sl_value value;
    const sl_type bigint = sl_make_type(SL_BIGINT);
    const char *point = memchr(text.data, '.', text.len);
    if (!point && sl_types[SL_BIGINT].parse_canonical(&bigint, text, arena, &value) == SL_PRESENT)
        return make_integer(value.integer);
    size_t digit_count = 0;
    for (size_t i = 0; i < text.len; i++) digit_count += text.data[i] > '0' || (digit_count && text.data[i] == '0');
    const double real = parse_real(text, arena);
    return digit_count <= SL_SQLITE_DIGITS && isnormal(real) ? make_real(real) : make_text(text);
}

static inline sl_sqlite_value encode_number(sl_text text, sl_arena *arena) {
    if (text.len > SL_SQLITE_DIGITS) return encode_long_number(text, arena);
    const bool negative = text.len && text.data[0] == '-';
    int64_t digits = 0, integer_part = 0;
    size_t scale = 0;
    for (size_t i = negative; i < text.len; i++) {
        if (text.data[i] != '.') digits = digits * 10 + (text.data[i] & 0xF);
        else integer_part = digits, scale = text.len - 1 - i;
    }
    if (!scale) integer_part = digits;
    if (integer_part * sl_powers_of_ten[scale] == digits) return make_integer(negative ? -integer_part : integer_part);
    /* Both operands are exact as doubles, so the quotient is correctly rounded. */
    return make_real((double)(negative ? -digits : digits) / (double)sl_powers_of_ten[scale]);
}

static inline sl_sqlite_value encode_with_utc_offset(sl_text text, sl_arena *arena) {
    if (text.len < 3 || (text.data[text.len - 3] != '+' && text.data[text.len - 3] != '-')) return make_text(text);
    char *extended = sl_arena_alloc_bytes(arena, text.len + 3);
    sl_put_bytes(sl_put_bytes(extended, text.data, text.len), ":00", 3);
    return make_text(sl_make_text(extended, text.len + 3));
}

static inline sl_sqlite_value encode_value(sl_type_id id, const sl_value *value, sl_arena *arena) {
    const sl_text text = value->text;
    switch (id) {
    case SL_BOOLEAN:
    case SL_SMALLINT:
    case SL_INTEGER:
    case SL_BIGINT: return make_integer(value->integer);
    case SL_NUMERIC: return encode_number(text, arena);
    case SL_REAL:
    case SL_DOUBLE: return sl_text_equal(text, SL_TEXT("NaN")) ? make_text(text) : make_real(parse_real(text, arena));
    case SL_TIMETZ:
    case SL_TIMESTAMPTZ: return encode_with_utc_offset(text, arena);
    case SL_CHAR: return make_text(sl_canonicalize_cell(SL_CHAR, text));
    default: return make_text(text);
    }
}

bool sl_sqlite_encode_column(const sl_type *type, sl_vector cells, size_t row_count, sl_arena *arena,
                             sl_sqlite_value *out, size_t stride) {
    if (type->id <= SL_BIGINT && sl_column_parse_canonical(type, cells, row_count, arena, cells)) return false;
    for (size_t row = 0; row < row_count; row++)
        out[row * stride] = cells.states[row] == SL_PRESENT ? encode_value(type->id, &cells.values[row], arena)
                                                            : (sl_sqlite_value){.storage_class = SQLITE_NULL};
    return true;
}

const char *sl_sqlite_get_type_name(const sl_type *type, sl_arena *arena) {
    static const char *const names[SL_TYPE_COUNT] = {
        [SL_BOOLEAN] = "boolean", [SL_SMALLINT] = "smallint",   [SL_INTEGER] = "integer",
        [SL_BIGINT] = "bigint",   [SL_REAL] = "real",           [SL_DOUBLE] = "double precision",
        [SL_DATE] = "date",       [SL_TIMESTAMP] = "timestamp", [SL_TIMESTAMPTZ] = "timestamptz"};
    const bool sized = type->size != SL_UNBOUNDED;
    if (type->id == SL_NUMERIC)
        return sized && type->size <= SL_SQLITE_DIGITS && type->scale >= 0 ? sl_type_to_sql(type, arena) : "";
    if (type->variant == SL_CITEXT) return "text COLLATE NOCASE";
    if (sized && (type->id == SL_VARCHAR || type->id == SL_CHAR)) return sl_type_to_sql(type, arena);
    return names[type->id] ? names[type->id] : "text";
}

/* Parses arguments[0] into *out as the type whose index is arguments[1]. Returns that type, or NULL on failure. */
static const sl_type *parse_argument(sqlite3_context *call, sqlite3_value **arguments, sl_value *out) {
    sl_sqlite *self = sqlite3_user_data(call);
    const sl_type *type = &self->types[(size_t)sqlite3_value_int(arguments[1]) % self->type_count];
    const int storage_class = sqlite3_value_type(arguments[0]);
    sl_arena_reset(&self->value_arena);
    if (storage_class == SQLITE_NULL) return nullptr;
    if (storage_class == SQLITE_FLOAT && (type->id == SL_REAL || type->id == SL_DOUBLE)) {
        out->real = sqlite3_value_double(arguments[0]);
        if (type->id == SL_REAL) out->real = (float)out->real;
        return type;
    }
    const char *text = storage_class == SQLITE_FLOAT ? sl_arena_printf(&self->value_arena, "%.*g", SL_SQLITE_DIGITS,
                                                                       sqlite3_value_double(arguments[0]))
                                                     : (const char *)sqlite3_value_text(arguments[0]);
    return text && *text &&
                   sl_types[type->id].parse_canonical(type, sl_text_from_cstr(text), &self->value_arena, out) ==
                       SL_PRESENT
               ? type
               : nullptr;
}

static void format_function(sqlite3_context *call, int, sqlite3_value **arguments) {
    sl_value value;
    const sl_type *type = parse_argument(call, arguments, &value);
    sl_arena *arena = &((sl_sqlite *)sqlite3_user_data(call))->value_arena;
    uint64_t rounded = 0;
    if (type && type->id == SL_NUMERIC && type->size != SL_UNBOUNDED &&
        (sl_types[SL_NUMERIC].apply_typmod(type, &value, arena, &rounded) != SL_PRESENT || rounded))
        type = nullptr;
    if (!type) sqlite3_result_value(call, arguments[0]);
    else sqlite3_result_text(call, sl_value_to_text(type, &value, arena).data, -1, SQLITE_TRANSIENT);
}

static void sort_key_function(sqlite3_context *call, int, sqlite3_value **arguments) {
    sl_value value;
    const sl_type *type = parse_argument(call, arguments, &value);
    if (!type) return;
    char *key = sl_arena_alloc_bytes(&((sl_sqlite *)sqlite3_user_data(call))->value_arena,
                                     sl_get_max_encoded_size(type, &value));
    sqlite3_result_blob(call, key, (int)(sl_types[type->id].encode_key(type, &value, key) - key), SQLITE_TRANSIENT);
}

/* Returns the value that is stored for the cell arguments[0] of the type whose index is arguments[1]. */
static void encode_function(sqlite3_context *call, int, sqlite3_value **arguments) {
    sl_sqlite *self = sqlite3_user_data(call);
    const sl_type *type = &self->types[(size_t)sqlite3_value_int(arguments[1]) % self->type_count];
    const char *text = (const char *)sqlite3_value_text(arguments[0]);
    if (!text) return;
    sl_arena_reset(&self->value_arena);
    const sl_text cell = sl_text_from_cstr(sl_arena_strdup(&self->value_arena, sl_text_from_cstr(text)));
    const sl_vector cells = {&(sl_value){.text = cell}, &(uint8_t){SL_PRESENT}};
    sl_sqlite_value value;
    if (!sl_sqlite_encode_column(type, cells, 1, &self->value_arena, &value, 1)) return;
    if (value.storage_class == SQLITE_INTEGER) sqlite3_result_int64(call, value.integer);
    else if (value.storage_class == SQLITE_FLOAT) sqlite3_result_double(call, value.real);
    else sqlite3_result_text(call, value.text, (int)value.len, SQLITE_TRANSIENT);
}

/* SQLite's lower() handles only ASCII. */
static void lower_function(sqlite3_context *call, int, sqlite3_value **arguments) {
    sl_arena *arena = &((sl_sqlite *)sqlite3_user_data(call))->value_arena;
    const char *data = (const char *)sqlite3_value_text(arguments[0]);
    if (!data) return;
    const sl_text text = sl_text_from_cstr(data);
    sl_arena_reset(arena);
    char *lowered = sl_arena_alloc_bytes(arena, 2 * (size_t)text.len + 1);
    sqlite3_result_text(call, lowered, (int)(sl_put_lower_case(lowered, text) - lowered), SQLITE_TRANSIENT);
}

bool sl_sqlite_add_functions(sl_sqlite *self) {
    const int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_DIRECTONLY;
    return sqlite3_create_function(self->db, SL_INTERNAL_PREFIX "printed", 2, flags, self, format_function, nullptr,
                                   nullptr) == SQLITE_OK &&
           sqlite3_create_function(self->db, SL_INTERNAL_PREFIX "stored", 2, flags, self, encode_function, nullptr,
                                   nullptr) == SQLITE_OK &&
           sqlite3_create_function(self->db, SL_INTERNAL_PREFIX "lower", 1, flags, self, lower_function, nullptr,
                                   nullptr) == SQLITE_OK &&
           sqlite3_create_function(self->db, SL_INTERNAL_PREFIX "key", 2, flags, self, sort_key_function, nullptr,
                                   nullptr) == SQLITE_OK;
}

static const char *build_function_call(sl_warehouse *self, const char *function, const char *expression,
                                       const sl_type *type) {
    sl_sqlite *sqlite = sl_as_sqlite(self);
    if ((sl_types[type->id].is_text && type->id != SL_CHAR) || (type->id >= SL_SMALLINT && type->id <= SL_BIGINT))
        return expression;
    *SL_ARENA_APPEND(&self->arena, sqlite->types, sqlite->type_count) = *type;
    return sl_format(self, SL_INTERNAL_PREFIX "%s(%s, %zu)", function, expression, sqlite->type_count - 1);
}

const char *sl_sqlite_build_text_sql(sl_warehouse *self, const char *expression, const sl_type *type) {
    return build_function_call(self, "printed", expression, type);
}

const char *sl_sqlite_build_json_array_sql(sl_warehouse *self, sl_names expressions) {
    return sl_format(self, "json_array((%s) || '')", sl_join_sql(self, expressions, ") || '', ("));
}

const char *sl_sqlite_build_element_sql(sl_warehouse *self, const char *array_sql, size_t index, const sl_type *type,
                                        const sl_column_info *) {
    const char *element = sl_format(self, "(%s ->> %zu)", array_sql, index);
    if (type->id >= SL_SMALLINT && type->id <= SL_BIGINT) return sl_format(self, "(%s + 0)", element);
    return build_function_call(self, "stored", element, type);
}

const char *sl_sqlite_build_order_sql(sl_warehouse *self, const char *expression, const sl_type *type) {
    return build_function_call(self, "key", expression, type);
}
