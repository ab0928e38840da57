/* numbers.h: helpers for the numeric functions. They return a kernel status (see SL_KERNEL). */
#pragma once
#include <math.h>

#include "transform/expr/function.h"
#include "types/number_types.h"

#define SL_DIVISION_BY_ZERO "division by zero"
#define SL_NUMERIC_OVERFLOW "value overflows numeric format"

static inline const char *sl_return_integer(sl_type_id id, int64_t number, bool overflowed, sl_value *out) {
    out->integer = number;
    if (!overflowed && sl_integer_fits(id, number)) return nullptr;
    return id == SL_BIGINT    ? "bigint out of range"
           : id == SL_INTEGER ? "integer out of range"
                              : "smallint out of range";
}

static inline const char *sl_check_numeric(bool fits) { return fits ? nullptr : SL_NUMERIC_OVERFLOW; }

/* An infinite or zero result is an error unless `may_be_infinite` or `may_be_zero` allows it. */
static inline const char *sl_return_float(sl_type_id id, double number, bool may_be_infinite, bool may_be_zero,
                                          sl_value *out) {
    out->real = id == SL_REAL ? (double)(float)number : number;
    if (isinf(out->real) && !may_be_infinite) return "value out of range: overflow";
    return out->real == 0 && !may_be_zero ? "value out of range: underflow" : nullptr;
}

/* Entries whose parameters and result are all of one type. */
#define SL_UNARY(name, kernel, type) {SL_SIGNATURE(name, kernel, type, type)}
#define SL_BINARY(name, kernel, type) {SL_SIGNATURE(name, kernel, type, type, type)}
/* A cast entry; `context` is the sl_coercion in which it applies automatically. */
#define SL_CAST_ENTRY(from, to, kernel, context) {SL_SIGNATURE(SL_CAST, kernel, to, from), .coercion = (context)}
