/* value.h: a typed value, and a vector of values. Both are non-owning: variable-size data is in a chunk or arena. */
#pragma once
#include "base/text.h"

/* Exactly coefficient / 10^scale. As in PostgreSQL, the scale affects the text output. */
typedef struct {
    union {
        int64_t small;         /* the coefficient, if limb_count is 0 */
        const uint64_t *limbs; /* otherwise its magnitude, least significant limb first */
    };
    int32_t scale;
    int32_t limb_count; /* negative for a negative number */
} sl_decimal;

typedef struct {
    int64_t microseconds;
    int32_t days, months;
} sl_interval;

typedef struct {
    int64_t microseconds;
    int32_t offset; /* seconds east of UTC */
} sl_timetz;

/* The UTC offset of the text or timestamptz that a timestamp came from. Only `latest` reads it: it is not compared,
 * encoded or stored. */
typedef struct {
    int64_t microseconds; /* the same bytes as sl_value.integer */
    int32_t offset;       /* seconds east of UTC */
    bool has_offset;
} sl_timestamp;

typedef union {
    /* Integers; booleans as 0 and 1; an enum label's index; days since 2000-01-01; microseconds since midnight, or
     * since 2000-01-01 00:00 (in UTC for timestamptz). calendar.h defines the range. */
    int64_t integer;
    double real;
    sl_decimal decimal;
    sl_text text; /* text, varchar, char without its padding, json, jsonb, and the opaque type */
    sl_interval interval;
    sl_timetz timetz;
    sl_timestamp timestamp;
    uint8_t uuid[16];
} sl_value;

/* SL_INVALID and all later states are errors, and have no value. */
typedef enum {
    SL_PRESENT = 0,
    SL_NULL = 1,
    SL_INVALID,        /* invalid syntax for the type */
    SL_OUT_OF_RANGE,   /* valid syntax, but too large for the type */
    SL_PRECISION_LOST, /* an identifier that a spreadsheet rounded: 7.89123E+12 */
    SL_TOO_LONG,
} sl_value_state;

typedef struct {
    sl_value *values; /* undefined where the state is not SL_PRESENT */
    uint8_t *states;  /* sl_value_state of each row */
} sl_vector;

enum { SL_BATCH_ROWS = 1024 }; /* maximum number of rows in a vector */
