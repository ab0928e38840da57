/* type.h: the table of SQL types and their functions. A new type needs one entry and its test. */
#pragma once
#include "base/arena.h"
#include "types/time_zone.h"
#include "types/value.h"

typedef enum {
    SL_BOOLEAN,
    SL_SMALLINT,
    SL_INTEGER,
    SL_BIGINT,
    SL_NUMERIC,
    SL_REAL,
    SL_DOUBLE,
    SL_STRING, /* text */
    SL_VARCHAR,
    SL_CHAR,
    SL_DATE,
    SL_TIME,
    SL_TIMETZ,
    SL_TIMESTAMP,
    SL_TIMESTAMPTZ,
    SL_INTERVAL,
    SL_UUID,
    SL_JSON,
    SL_JSONB,
    SL_ENUM,
    SL_OPAQUE, /* an array, or any other type (inet, bytea), which is passed as text and validated by the warehouse */
    SL_TYPE_COUNT
} sl_type_id;

typedef struct {
    const char *sql_name; /* quoted and schema-qualified if necessary */
    const char **labels;
    size_t label_count;
} sl_enum;

enum { SL_UNBOUNDED = -1 };

/* A type that shares the values and functions of another. */
typedef enum {
    SL_NO_VARIANT,
    SL_MONEY,  /* a numeric(19,2) whose cents fit 64 bits */
    SL_CITEXT, /* a text whose key is in lower case */
} sl_type_variant;

typedef struct sl_type {
    sl_type_id id;
    int32_t size;  /* length, precision or fractional second digits; SL_UNBOUNDED if not declared */
    int32_t scale; /* for a numeric with a declared precision */
    sl_type_variant variant;
    const sl_enum *enumeration;
    const struct sl_type *element; /* of an array, whose id is SL_OPAQUE; NULL if the elements are opaque too */
} sl_type;

static inline sl_type sl_make_type(sl_type_id id) { return (sl_type){.id = id, .size = SL_UNBOUNDED}; }

static inline const sl_type *sl_get_scalar_type(const sl_type *type) { return type->element ? type->element : type; }

/* Whether a value of one type is a value of the other, once size and scale are applied. */
static inline bool sl_have_same_values(const sl_type *a, const sl_type *b) {
    if (a->element && b->element) return sl_have_same_values(a->element, b->element);
    return a->id == b->id && a->enumeration == b->enumeration && a->element == b->element;
}

typedef enum { SL_SEPARATOR_UNKNOWN, SL_SEPARATOR_POINT, SL_SEPARATOR_COMMA, SL_SEPARATOR_COUNT } sl_decimal_separator;
typedef enum { SL_ORDER_UNKNOWN, SL_ORDER_DMY, SL_ORDER_MDY, SL_ORDER_YMD, SL_ORDER_COUNT } sl_date_order;

enum { SL_MAX_CURRENCIES = 256 };

/* Format detection counters of one column. Parsing only adds to them. */
typedef struct {
    uint64_t separator_counts[SL_SEPARATOR_COUNT]; /* cells valid only with this separator; UNKNOWN: ambiguous */
    uint64_t order_counts[SL_ORDER_COUNT];         /* cells valid only in this date order; UNKNOWN: ambiguous */
    uint64_t no_zone_count;                        /* timestamptz cells without an offset while `zone` is NULL */
    uint64_t currencies[SL_MAX_CURRENCIES / 64];   /* bit set of indexes in sl_currencies */
    uint16_t ambiguous_date_separators, deciding_date_separators; /* sets of sl_get_date_separator_bit */
    uint16_t invalid_orders;             /* bit 1 << order: an ambiguous date is invalid in that order */
    uint8_t ambiguous_number_separators; /* bit 1 << separator: an ambiguous number contains it */
    bool has_ambiguous_amount;           /* an ambiguous number has a currency */
} sl_format_stats;

/* The low four bits distinguish / - . and the space. */
static inline uint16_t sl_get_date_separator_bit(char separator) { return (uint16_t)(1 << (separator & 15)); }

/* Counts a date that is valid only in `order`, or an ambiguous date if `order` is SL_ORDER_UNKNOWN. */
static inline void sl_count_date(sl_format_stats *stats, sl_date_order order, char separator) {
    stats->order_counts[order]++;
    *(order ? &stats->deciding_date_separators : &stats->ambiguous_date_separators) |=
        sl_get_date_separator_bit(separator);
}

static inline void sl_count_ambiguous_number(sl_format_stats *stats, sl_decimal_separator separator) {
    stats->separator_counts[SL_SEPARATOR_UNKNOWN]++;
    stats->ambiguous_number_separators |= (uint8_t)(1 << separator);
}

enum { SL_NO_CHOICE = 0, SL_MIXED_CHOICE = -1 };

/* `counts` is separator_counts or order_counts. Returns the only separator or order with a nonzero count, SL_NO_CHOICE
 * if there is none, or SL_MIXED_CHOICE if there are several. */
static inline int32_t sl_find_unanimous_choice(const uint64_t *counts, int32_t choice_count) {
    int32_t result = SL_NO_CHOICE;
    for (int32_t choice = 1; choice < choice_count; choice++)
        if (counts[choice]) result = result ? SL_MIXED_CHOICE : choice;
    return result;
}

static inline void sl_format_stats_add(sl_format_stats *sum, const sl_format_stats *other) {
    for (size_t i = 0; i < SL_SEPARATOR_COUNT; i++) sum->separator_counts[i] += other->separator_counts[i];
    for (size_t i = 0; i < SL_ORDER_COUNT; i++) sum->order_counts[i] += other->order_counts[i];
    for (size_t i = 0; i < SL_MAX_CURRENCIES / 64; i++) sum->currencies[i] |= other->currencies[i];
    sum->no_zone_count += other->no_zone_count;
    sum->ambiguous_date_separators |= other->ambiguous_date_separators;
    sum->deciding_date_separators |= other->deciding_date_separators;
    sum->invalid_orders |= other->invalid_orders;
    sum->ambiguous_number_separators |= other->ambiguous_number_separators;
    sum->has_ambiguous_amount |= other->has_ambiguous_amount;
}

/* Parse options for one column of one file. An ambiguous cell is parsed by `separator` or `order`, or in any valid way
 * while they are unknown, and is counted in `format_stats`, which the caller evaluates afterwards. */
typedef struct {
    sl_decimal_separator separator;
    sl_date_order order;
    const sl_time_zone *zone; /* NULL if the project has none */
    enum { SL_DATE_SYSTEM_NONE, SL_DATE_SYSTEM_1900, SL_DATE_SYSTEM_1904 } date_system; /* for serial dates */
    sl_format_stats format_stats;
} sl_parse_options;

typedef sl_value_state sl_parse_cell_fn(const sl_type *type, sl_text cell, sl_parse_options *options, sl_arena *arena,
                                        sl_value *out);
typedef sl_value_state sl_apply_typmod_fn(const sl_type *type, sl_value *value, sl_arena *arena,
                                          uint64_t *rounded_count);
/* Needs sl_get_max_encoded_size bytes at `out`, and returns the end of the output. */
typedef char *sl_encode_fn(const sl_type *type, const sl_value *value, char *out);
typedef int sl_compare_fn(const sl_value *a, const sl_value *b);

typedef struct {
    const char *name; /* as PostgreSQL prints it */
    uint32_t oid;     /* 0 if the warehouse assigns it */
    bool is_text;     /* the value is in sl_value.text */
    /* Parses a trimmed, non-empty cell in any user format. Does not apply size and scale. */
    sl_parse_cell_fn *parse_cell;
    /* Parses the output of `format_text`, or a literal in canonical format. */
    sl_value_state (*parse_canonical)(const sl_type *type, sl_text text, sl_arena *arena, sl_value *out);
    /* Applies size and scale, and increments *rounded_count if the value changed. NULL if the type has neither. */
    sl_apply_typmod_fn *apply_typmod;
    /* Writes PostgreSQL's text output in UTC, unquoted. */
    sl_encode_fn *format_text;
    /* Writes a binary COPY field, without its length. NULL for the opaque type. */
    sl_encode_fn *encode_binary;
    /* Writes a compact key whose byte order and equality match those of the values. All integer types share one
     * encoding, as do all text types. No key is a prefix of another, or starts with SL_NULL_KEY. */
    sl_encode_fn *encode_key;
    sl_compare_fn *compare;
} sl_type_ops;

enum { SL_NULL_KEY = 0xFF };
enum { SL_MAX_FIXED_SIZE = 48 }; /* sl_get_max_encoded_size of a fixed-size value other than an interval */

extern const sl_type_ops sl_types[SL_TYPE_COUNT];

/* Looks up a PostgreSQL name or alias (int4, "double precision", citext). Returns SL_OPAQUE if not found. */
sl_type_id sl_find_type(const char *name);
/* As sl_find_type, but also recognizes the variants. */
sl_type sl_make_named_type(const char *name);
sl_type sl_make_array_type(sl_type element, sl_arena *arena);
/* Writes `text` as PostgreSQL's lower() returns it. Needs twice its length at `out`, and returns the end. */
char *sl_put_lower_case(char *out, sl_text text);
/* Returns the type in DDL syntax: numeric(12,2). */
const char *sl_type_to_sql(const sl_type *type, sl_arena *arena);
/* Calls `parse_cell`. For non-text types, also accepts the full-width digits and signs of East Asian keyboards. */
sl_value_state sl_value_parse_cell(const sl_type *type, sl_text cell, sl_parse_options *options, sl_arena *arena,
                                   sl_value *out);
/* Returns a buffer size that suffices for any format or encode function, including CSV quoting of the text. */
size_t sl_get_max_encoded_size(const sl_type *type, const sl_value *value);
/* Calls `format_text` into `arena`, for messages and other slow paths. The result is NUL-terminated. */
sl_text sl_value_to_text(const sl_type *type, const sl_value *value, sl_arena *arena);
