#include "types/type.h"

#include <stdlib.h>

#include "types/text_cursor.h"
#include "types/type_ops.h"

/* With NULL `options`, every parse_cell function accepts only the canonical format. */
static sl_value_state parse_canonical(const sl_type *type, sl_text text, sl_arena *arena, sl_value *out) {
    return sl_types[type->id].parse_cell(type, text, nullptr, arena, out);
}

#define OPS(parse, typmod, format, binary, key, comparator)                                                       \
    .parse_cell = (parse), .parse_canonical = parse_canonical, .apply_typmod = (typmod), .format_text = (format), \
    .encode_binary = (binary), .encode_key = (key), .compare = (comparator)
#define INTEGER_OPS(binary) \
    OPS(sl_integer_parse, nullptr, sl_integer_format, binary, sl_integer_encode_key, sl_integer_compare)
#define FLOAT_OPS \
    OPS(sl_float_parse, nullptr, sl_float_format, sl_float_encode_binary, sl_float_encode_key, sl_float_compare)
#define TEXT_OPS(parse, typmod, format, binary) \
    .is_text = true, OPS(parse, typmod, format, binary, sl_string_encode_key, sl_string_compare)
#define DATETIME_OPS(typmod, binary) \
    OPS(sl_datetime_parse_cell, typmod, sl_datetime_format, binary, sl_integer_encode_key, sl_integer_compare)

const sl_type_ops sl_types[SL_TYPE_COUNT] = {
    [SL_BOOLEAN] = {.name = "boolean",
                    .oid = 16,
                    OPS(sl_boolean_parse, nullptr, sl_boolean_format, sl_boolean_encode_binary, sl_integer_encode_key,
                        sl_integer_compare)},
    [SL_SMALLINT] = {.name = "smallint", .oid = 21, INTEGER_OPS(sl_int16_encode_binary)},
    [SL_INTEGER] = {.name = "integer", .oid = 23, INTEGER_OPS(sl_int32_encode_binary)},
    [SL_BIGINT] = {.name = "bigint", .oid = 20, INTEGER_OPS(sl_int64_encode_binary)},
    [SL_NUMERIC] = {.name = "numeric",
                    .oid = 1700,
                    OPS(sl_numeric_parse, sl_numeric_apply_typmod, sl_numeric_format, sl_numeric_encode_binary,
                        sl_numeric_encode_key, sl_numeric_compare)},
    [SL_REAL] = {.name = "real", .oid = 700, FLOAT_OPS},
    [SL_DOUBLE] = {.name = "double precision", .oid = 701, FLOAT_OPS},
    [SL_STRING] = {.name = "text", .oid = 25, TEXT_OPS(sl_string_parse, nullptr, sl_string_format, sl_string_format)},
    [SL_VARCHAR] = {.name = "character varying",
                    .oid = 1043,
                    TEXT_OPS(sl_string_parse, sl_string_apply_typmod, sl_string_format, sl_string_format)},
    [SL_CHAR] = {.name = "character",
                 .oid = 1042,
                 TEXT_OPS(sl_string_parse, sl_string_apply_typmod, sl_char_format, sl_string_format)},
    [SL_DATE] = {.name = "date", .oid = 1082, DATETIME_OPS(nullptr, sl_int32_encode_binary)},
    [SL_TIME] = {.name = "time without time zone",
                 .oid = 1083,
                 DATETIME_OPS(sl_datetime_apply_typmod, sl_int64_encode_binary)},
    [SL_TIMETZ] = {.name = "time with time zone",
                   .oid = 1266,
                   OPS(sl_datetime_parse_cell, sl_datetime_apply_typmod, sl_datetime_format, sl_timetz_encode_binary,
                       sl_timetz_encode_key, sl_timetz_compare)},
    [SL_TIMESTAMP] = {.name = "timestamp without time zone",
                      .oid = 1114,
                      DATETIME_OPS(sl_datetime_apply_typmod, sl_int64_encode_binary)},
    [SL_TIMESTAMPTZ] = {.name = "timestamp with time zone",
                        .oid = 1184,
                        DATETIME_OPS(sl_datetime_apply_typmod, sl_int64_encode_binary)},
    [SL_INTERVAL] = {.name = "interval",
                     .oid = 1186,
                     OPS(sl_interval_parse, sl_interval_apply_typmod, sl_interval_format, sl_interval_encode_binary,
                         sl_interval_encode_key, sl_interval_compare)},
    [SL_UUID] = {.name = "uuid",
                 .oid = 2950,
                 OPS(sl_uuid_parse, nullptr, sl_uuid_format, sl_uuid_encode_binary, sl_uuid_encode_key,
                     sl_uuid_compare)},
    [SL_JSON] = {.name = "json", .oid = 114, TEXT_OPS(sl_json_parse_cell, nullptr, sl_string_format, sl_string_format)},
    [SL_JSONB] = {.name = "jsonb",
                  .oid = 3802,
                  TEXT_OPS(sl_jsonb_parse_cell, nullptr, sl_string_format, sl_jsonb_encode_binary)},
    [SL_ENUM] = {.name = "enum",
                 .oid = 0,
                 OPS(sl_enum_parse, nullptr, sl_enum_format, sl_enum_format, sl_integer_encode_key,
                     sl_integer_compare)},
    [SL_OPAQUE] = {.name = "unknown",
                   .oid = 0,
                   TEXT_OPS(sl_opaque_parse, sl_array_apply_typmod, sl_string_format, nullptr)},
};

static const char *const aliases[SL_ENUM] = {
    [SL_BOOLEAN] = "bool",
    [SL_SMALLINT] = "int2 smallserial serial2",
    [SL_INTEGER] = "int int4 serial serial4",
    [SL_BIGINT] = "int8 bigserial serial8",
    [SL_NUMERIC] = "decimal dec",
    [SL_REAL] = "float4",
    [SL_DOUBLE] = "float8 float",
    [SL_STRING] = "citext",
    [SL_VARCHAR] = "varchar",
    [SL_CHAR] = "bpchar char",
    [SL_TIME] = "time",
    [SL_TIMETZ] = "timetz",
    [SL_TIMESTAMP] = "timestamp",
    [SL_TIMESTAMPTZ] = "timestamptz",
};

sl_type_id sl_find_type(const char *name) {
    for (sl_type_id id = 0; id < SL_ENUM; id++)
        if (strcasecmp(name, sl_types[id].name) == 0 ||
            (aliases[id] && sl_is_word_in_list(sl_text_from_cstr(name), aliases[id])))
            return id;
    return SL_OPAQUE;
}

sl_type sl_make_named_type(const char *name) {
    if (strcasecmp(name, "money") == 0) return (sl_type){.id = SL_NUMERIC, .size = 19, .scale = 2, .variant = SL_MONEY};
    sl_type type = sl_make_type(sl_find_type(name));
    if (strcasecmp(name, "citext") == 0) type.variant = SL_CITEXT;
    return type;
}

sl_type sl_make_array_type(sl_type element, sl_arena *arena) {
    sl_type array = sl_make_type(SL_OPAQUE);
    if (element.id != SL_OPAQUE)
        array.element = memcpy(sl_arena_alloc(arena, 1, sizeof element), &element, sizeof element);
    return array;
}

const char *sl_type_to_sql(const sl_type *type, sl_arena *arena) {
    if (type->element) return sl_arena_printf(arena, "%s[]", sl_type_to_sql(type->element, arena));
    if (type->variant == SL_MONEY) return "money";
    const char *name = sl_types[type->id].name;
    if (type->enumeration) return type->enumeration->sql_name;
    if (type->size == SL_UNBOUNDED || !sl_types[type->id].apply_typmod) return type->id == SL_CHAR ? "bpchar" : name;
    if (type->id == SL_NUMERIC) return sl_arena_printf(arena, "numeric(%d,%d)", type->size, type->scale);
    const char *zone = strstr(name, " with");
    if (!zone) zone = name + strlen(name);
    return sl_arena_printf(arena, "%.*s(%d)%s", (int)(zone - name), name, type->size, zone);
}

/* Converts only full-width forms: complete NFKC would turn 10² into 102. */
static sl_text normalize_full_width(sl_text cell, sl_arena *arena) {
    char *const start = sl_arena_alloc_bytes(arena, cell.len);
    char *out = start;
    for (uint32_t pos = 0; pos < cell.len;) {
        int32_t code_point = 0, narrow = 0;
        const uint32_t len = sl_utf8_decode(cell.data + pos, cell.len - pos, &code_point);
        if (!len) return cell;
        pos += len;
        if (utf8proc_get_property(code_point)->decomp_type == UTF8PROC_DECOMP_TYPE_WIDE &&
            utf8proc_decompose_char(code_point, &narrow, 1, UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT, nullptr) == 1)
            code_point = narrow;
        out = sl_put_utf8(out, code_point);
    }
    return sl_text_trim(sl_make_text(start, (size_t)(out - start)));
}

sl_value_state sl_value_parse_cell(const sl_type *type, sl_text cell, sl_parse_options *options, sl_arena *arena,
                                   sl_value *out) {
    constexpr int FULL_WIDTH_LEAD_BYTE = 0xEF;
    const sl_type_ops *ops = &sl_types[type->id];
    const sl_value_state state = ops->parse_cell(type, cell, options, arena, out);
    if (state != SL_INVALID || !options || ops->is_text || type->id == SL_ENUM ||
        !memchr(cell.data, FULL_WIDTH_LEAD_BYTE, cell.len))
        return state;
    const sl_text normalized = normalize_full_width(cell, arena);
    return normalized.len ? ops->parse_cell(type, normalized, options, arena, out) : state;
}

size_t sl_get_max_encoded_size(const sl_type *type, const sl_value *value) {
    enum { DIGITS_PER_LIMB = 20 };
    size_t variable_size = 0;
    if (sl_types[type->id].is_text) variable_size = 2 * (size_t)value->text.len;
    if (type->id == SL_CHAR && type->size > 0) variable_size += (size_t)type->size;
    if (type->id == SL_ENUM) variable_size = 2 * strlen(type->enumeration->labels[value->integer]);
    if (type->id == SL_NUMERIC)
        variable_size = (size_t)value->decimal.scale + DIGITS_PER_LIMB * (size_t)abs(value->decimal.limb_count);
    return variable_size + (type->id == SL_INTERVAL ? 2 * SL_MAX_FIXED_SIZE : SL_MAX_FIXED_SIZE);
}

sl_text sl_value_to_text(const sl_type *type, const sl_value *value, sl_arena *arena) {
    char *start = sl_arena_alloc_bytes(arena, sl_get_max_encoded_size(type, value));
    char *end = sl_types[type->id].format_text(type, value, start);
    *end = '\0';
    sl_arena_truncate(arena, end + 1);
    return sl_make_text(start, (size_t)(end - start));
}
