/* type_ops.h: declares the functions in sl_types. Private to this directory. */
#pragma once
#include "types/type.h"

/* Signatures for defining each kind of function. Most definitions use only some of the parameters. */
#define SL_CELL_PARSER(name)                                                \
    sl_value_state name(const sl_type *type [[maybe_unused]], sl_text cell, \
                        sl_parse_options *options [[maybe_unused]], sl_arena *arena [[maybe_unused]], sl_value *out)

#define SL_TYPMOD_FUNCTION(name)                                                                \
    sl_value_state name(const sl_type *type, sl_value *value, sl_arena *arena [[maybe_unused]], \
                        uint64_t *rounded_count [[maybe_unused]])
#define SL_ENCODER(name) char *name(const sl_type *type [[maybe_unused]], const sl_value *value, char *out)

/* number_types.c. With NULL `options`, the cell parsers accept only the canonical format. */
sl_parse_cell_fn sl_integer_parse, sl_numeric_parse;
sl_apply_typmod_fn sl_numeric_apply_typmod;
sl_encode_fn sl_integer_format, sl_integer_encode_key, sl_int16_encode_binary, sl_int32_encode_binary,
    sl_int64_encode_binary;
sl_encode_fn sl_numeric_format, sl_numeric_encode_binary, sl_numeric_encode_key;
sl_compare_fn sl_integer_compare, sl_numeric_compare;

/* floats.c */
sl_parse_cell_fn sl_float_parse;
sl_encode_fn sl_float_format, sl_float_encode_binary, sl_float_encode_key;
sl_compare_fn sl_float_compare;

/* datetime_types.c */
sl_parse_cell_fn sl_datetime_parse_cell;
sl_apply_typmod_fn sl_datetime_apply_typmod;
sl_encode_fn sl_datetime_format, sl_timetz_encode_binary, sl_timetz_encode_key;
sl_compare_fn sl_timetz_compare;

/* interval.c */
sl_parse_cell_fn sl_interval_parse;
sl_apply_typmod_fn sl_interval_apply_typmod;
sl_encode_fn sl_interval_format, sl_interval_encode_binary, sl_interval_encode_key;
sl_compare_fn sl_interval_compare;

/* string_types.c */
sl_parse_cell_fn sl_string_parse, sl_boolean_parse, sl_enum_parse, sl_uuid_parse;
sl_apply_typmod_fn sl_string_apply_typmod;
sl_encode_fn sl_string_format, sl_string_encode_key, sl_char_format, sl_boolean_format, sl_boolean_encode_binary,
    sl_enum_format;
sl_encode_fn sl_uuid_format, sl_uuid_encode_binary, sl_uuid_encode_key;
sl_compare_fn sl_string_compare, sl_uuid_compare;

/* array.c */
sl_parse_cell_fn sl_opaque_parse;
sl_apply_typmod_fn sl_array_apply_typmod;

/* jsonb.c */
sl_parse_cell_fn sl_json_parse_cell, sl_jsonb_parse_cell;
sl_encode_fn sl_jsonb_encode_binary;
