#include "types/integer_format.h"

/* DIGITS_n(x) lists the entries whose first 3 - n digits are those of `x`. */
#define DIGITS_1(x)                                                                                               \
    (x), (x) | 0x10000, (x) | 0x20000, (x) | 0x30000, (x) | 0x40000, (x) | 0x50000, (x) | 0x60000, (x) | 0x70000, \
        (x) | 0x80000, (x) | 0x90000
#define DIGITS_2(x)                                                                                          \
    DIGITS_1(x), DIGITS_1((x) | 0x100), DIGITS_1((x) | 0x200), DIGITS_1((x) | 0x300), DIGITS_1((x) | 0x400), \
        DIGITS_1((x) | 0x500), DIGITS_1((x) | 0x600), DIGITS_1((x) | 0x700), DIGITS_1((x) | 0x800),          \
        DIGITS_1((x) | 0x900)

const uint32_t sl_three_digits[1000] = {DIGITS_2(0), DIGITS_2(1), DIGITS_2(2), DIGITS_2(3), DIGITS_2(4),
                                        DIGITS_2(5), DIGITS_2(6), DIGITS_2(7), DIGITS_2(8), DIGITS_2(9)};
