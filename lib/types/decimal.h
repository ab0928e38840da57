/* decimal.h: exact decimal arithmetic, with the result scales of PostgreSQL's numeric.
 * A result that does not fit in 64 bits stores its limbs in the arena, or shares those of an operand. Arithmetic and
 * conversion functions return false if the result exceeds the limits below. */
#pragma once
#include <gmp.h>
#include <stdckdint.h>

#include "base/arena.h"
#include "types/value.h"

__extension__ typedef __int128 sl_int128;
__extension__ typedef unsigned __int128 sl_uint128;

enum {
    SL_DECIMAL_MAX_INTEGER_DIGITS = 1000, /* digits before the decimal point */
    SL_DECIMAL_MAX_SCALE = 2000,          /* digits after the decimal point */
    SL_DECIMAL_TEXT_SIZE = SL_DECIMAL_MAX_INTEGER_DIGITS + SL_DECIMAL_MAX_SCALE + 64,
    SL_INT64_DIGITS = 18, /* number of digits that always fit in `small` */
};

typedef enum { SL_HALF_AWAY, SL_TOWARD_ZERO, SL_CEILING, SL_FLOOR } sl_rounding;

extern const int64_t sl_powers_of_ten[SL_INT64_DIGITS + 1];

static inline sl_decimal sl_make_decimal(int64_t coefficient, int32_t scale) {
    return (sl_decimal){.small = coefficient, .scale = scale};
}

static inline int sl_decimal_get_sign(sl_decimal number) {
    const int64_t signed_part = number.limb_count ? number.limb_count : number.small;
    return (signed_part > 0) - (signed_part < 0);
}

sl_decimal sl_decimal_negate(sl_decimal number);
int sl_decimal_compare(sl_decimal a, sl_decimal b);

bool sl_decimal_add_large(sl_decimal a, sl_decimal b, sl_arena *arena, sl_decimal *out);
bool sl_decimal_multiply_large(sl_decimal a, sl_decimal b, sl_arena *arena, sl_decimal *out);

/* Rescales *a and *b to the larger scale, preserving their values. Returns false unless both fit in 64 bits. */
static inline bool sl_decimal_align(sl_decimal *a, sl_decimal *b) {
    if (a->limb_count | b->limb_count) return false;
    if (a->scale == b->scale) return true;
    const int32_t difference = a->scale - b->scale;
    int64_t scaled = 0;
    if (difference > SL_INT64_DIGITS || difference < -SL_INT64_DIGITS) return false;
    if (ckd_mul(&scaled, difference < 0 ? a->small : b->small,
                sl_powers_of_ten[difference < 0 ? -difference : difference]))
        return false;
    if (difference < 0) *a = sl_make_decimal(scaled, b->scale);
    else *b = sl_make_decimal(scaled, a->scale);
    return true;
}

static inline bool sl_decimal_add(sl_decimal a, sl_decimal b, sl_arena *arena, sl_decimal *out) {
    int64_t sum = 0;
    if (!sl_decimal_align(&a, &b) || ckd_add(&sum, a.small, b.small)) return sl_decimal_add_large(a, b, arena, out);
    *out = sl_make_decimal(sum, a.scale);
    return true;
}

static inline bool sl_decimal_subtract(sl_decimal a, sl_decimal b, sl_arena *arena, sl_decimal *out) {
    const bool is_small = !b.limb_count && b.small != INT64_MIN;
    return sl_decimal_add(a, is_small ? sl_make_decimal(-b.small, b.scale) : sl_decimal_negate(b), arena, out);
}

static inline bool sl_decimal_multiply(sl_decimal a, sl_decimal b, sl_arena *arena, sl_decimal *out) {
    int64_t product = 0;
    if (a.limb_count | b.limb_count || a.scale + b.scale > SL_DECIMAL_MAX_SCALE || ckd_mul(&product, a.small, b.small))
        return sl_decimal_multiply_large(a, b, arena, out);
    *out = sl_make_decimal(product, a.scale + b.scale);
    return true;
}

/* Divides like `/` and avg: at least 16 significant digits. `b` must not be zero, here and below. */
bool sl_decimal_divide(sl_decimal a, sl_decimal b, sl_arena *arena, sl_decimal *out);
/* Computes a / b rounded to `scale`. A negative scale rounds to tens, hundreds and so on. */
bool sl_decimal_divide_to_scale(sl_decimal a, sl_decimal b, int32_t scale, sl_rounding rounding, sl_arena *arena,
                                sl_decimal *out);
bool sl_decimal_round(sl_decimal number, int32_t scale, sl_rounding rounding, sl_arena *arena, sl_decimal *out);
/* Removes trailing zeros after the decimal point. */
sl_decimal sl_decimal_trim(sl_decimal number, sl_arena *arena);

/* Returns the number of digits before the decimal point: 0 for 0.5, -1 for 0.05, and -scale for zero. */
int32_t sl_decimal_get_magnitude(sl_decimal number);
/* Returns the base-10,000 exponent of the leading digit, and its value in *leading. PostgreSQL derives result scales
 * from them. */
int32_t sl_decimal_get_weight(sl_decimal number, int32_t *leading);

/* Sets *out to `digits` * 10^-scale, for any scale. */
bool sl_decimal_from_digits(sl_text digits, int32_t scale, bool negative, sl_arena *arena, sl_decimal *out);
bool sl_decimal_from_int128(sl_int128 coefficient, int32_t scale, sl_arena *arena, sl_decimal *out);
bool sl_decimal_from_mpz(const mpz_t coefficient, int32_t scale, sl_arena *arena, sl_decimal *out);
/* Initializes `out` to the coefficient times 10^shift. Release it with mpz_clear. */
void sl_decimal_to_mpz(sl_decimal number, uint32_t shift, mpz_t out);
/* Writes the digits of the coefficient, without sign or leading zeros ("0" for zero), and returns the end. */
char *sl_decimal_format_digits(sl_decimal number, char *out);
