/* multiversion.h: compiles a hot function twice, for baseline x86-64 and for x86-64-v3 (AVX2, BMI2, POPCNT), with its
 * callees inlined. The dynamic loader selects one. ISO C mode forbids contracting floats, so the results are equal. */
#pragma once

/* The sanitizer builds use Clang, so they test the baseline version. */
#if defined(__x86_64__) && !defined(__clang__)
#define SL_MULTIVERSION [[gnu::target_clones("arch=x86-64-v3", "default"), gnu::flatten]]
#else
#define SL_MULTIVERSION
#endif
