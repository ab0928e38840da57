/* test.h: includes cmocka with its prerequisite headers, and provides a seeded random number generator. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Returns a SplitMix64 random number in [0, bound), or 0 if `bound` is 0, and advances *seed. */
static inline uint64_t next_random(uint64_t *seed, uint64_t bound) {
    uint64_t mixed = *seed += 0x9E3779B97F4A7C15U;
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9U;
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EBU;
    return bound ? (mixed ^ (mixed >> 31)) % bound : 0;
}
