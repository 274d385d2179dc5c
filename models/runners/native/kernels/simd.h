// The vector operations that the kernels are written in. Nothing else depends on the instruction set.
#pragma once

#include <stdint.h>
#include <string.h>

#include "model.h"

// LANES is the floats in a register. The other two are as many rows as leave all their sums in registers.
#if defined(__AVX512VNNI__)
#include <immintrin.h>
enum { LANES = 16, PRODUCT_ROWS = 8, ATTENTION_ROWS = 8 };
#elif defined(__AVX2__)
#include <immintrin.h>
enum { LANES = 8, PRODUCT_ROWS = 4, ATTENTION_ROWS = 6 };
#elif defined(__aarch64__)
#include <arm_neon.h>
enum { LANES = 4, PRODUCT_ROWS = 4, ATTENTION_ROWS = 4 };
#else
enum { LANES = 4, PRODUCT_ROWS = 2, ATTENTION_ROWS = 2 };
#endif

enum { VECTORS = TILE / LANES, CACHE_LINE = 64 };  // VECTORS is the registers that a tile's outputs take

#define INLINE static inline __attribute__((always_inline))
#define VECTOR_OF(type, count) type __attribute__((vector_size(sizeof(type) * (count))))

enum { MAX_UNROLLED = 8 };

// Calls `function(count, ...)` with a constant count of at most `most`, so that the compiler can unroll its loops.
#define CALL_UNROLLED(function, count, most, ...)                  \
    do {                                                           \
        if ((count) == 1) function(1, __VA_ARGS__);                \
        if ((count) == 2) function(2, __VA_ARGS__);                \
        if ((count) == 3 && (most) >= 3) function(3, __VA_ARGS__); \
        if ((count) == 4 && (most) >= 4) function(4, __VA_ARGS__); \
        if ((count) == 5 && (most) >= 5) function(5, __VA_ARGS__); \
        if ((count) == 6 && (most) >= 6) function(6, __VA_ARGS__); \
        if ((count) == 7 && (most) >= 7) function(7, __VA_ARGS__); \
        if ((count) == 8 && (most) >= 8) function(8, __VA_ARGS__); \
    } while (0)

typedef _Float16 Half;
typedef VECTOR_OF(float, LANES) Floats;
typedef VECTOR_OF(int32_t, LANES) Ints;
typedef VECTOR_OF(uint32_t, LANES) Words;

INLINE Floats load(const void *from) {
    Floats values;
    memcpy(&values, from, sizeof values);
    return values;
}

INLINE void store(float *to, Floats values) { memcpy(to, &values, sizeof values); }

INLINE Floats load_halves(const void *from) {
#if defined(__F16C__) || defined(__aarch64__)
    VECTOR_OF(Half, LANES) halves;
    memcpy(&halves, from, sizeof halves);
    return __builtin_convertvector(halves, Floats);
#else  // The compiler would call a function for each lane. This moves the bits, and corrects the exponent's bias.
    VECTOR_OF(uint16_t, LANES) halves;
    memcpy(&halves, from, sizeof halves);
    Words bits = __builtin_convertvector(halves, Words);
    Floats size = (Floats)((bits & 0x7fff) << 13) * 0x1p112f;
    return (Floats)((Words)size | ((Words)(size >= 65536.0f) & 0x7f800000) | (bits & 0x8000) << 16);
#endif
}

INLINE Floats broadcast(float value) { return value - (Floats){0}; }
INLINE Floats choose(Ints is_first, Floats first, Floats second) {
    return (Floats)((is_first & (Ints)first) | (~is_first & (Ints)second));
}
INLINE Floats larger(Floats a, Floats b) { return choose(a > b, a, b); }

INLINE float sum_of_lanes(Floats values) {
    float sum = 0;
    for (int lane = 0; lane < LANES; lane++) sum += values[lane];
    return sum;
}

INLINE float max_of_lanes(Floats values) {
    float max = values[0];
    for (int lane = 1; lane < LANES; lane++) max = values[lane] > max ? values[lane] : max;
    return max;
}

// Adding this to a float of modest size rounds it to an integer, which the sum's low bits then hold.
#define ROUNDER 0x1.8p23f

// Computes e^x to about 6 digits, as 2^whole * 2^fraction. It gives 0 below -60, because subnormal numbers are slow.
INLINE Floats exponential(Floats x) {
    Floats power = choose(x > 87.0f, broadcast(87.0f), x) * 1.44269504f;
    Floats whole = power + ROUNDER;
    Floats f = power - (whole - ROUNDER);
    Floats series =
        1 + f * (0.693147181f + f * (0.240223490f + f * (0.0555035711f + f * (0.00966636852f + f * 0.00133908634f))));
    return choose(x < -60.0f, (Floats){0}, series * (Floats)(((Words)whole + 127) << 23));
}

INLINE float dot(const float *a, const float *b, int64_t size) {
    Floats sums = {0};
    int64_t at = 0;
    for (; at + LANES <= size; at += LANES) sums += load(a + at) * load(b + at);
    float sum = sum_of_lanes(sums);
    for (; at < size; at++) sum += a[at] * b[at];
    return sum;
}

// `add_products` treats each lane as four bytes: unsigned in `codes`, and signed in `inputs`. It adds to the lane of
// `sums` the four values of (code - CODE_OFFSET) * input. Two neighbouring products must add up within 16 bits.
#if defined(__ARM_FEATURE_DOTPROD)
enum { CODE_OFFSET = 128 };  // NEON multiplies signed bytes by signed bytes
#else
enum { CODE_OFFSET = 0 };
#endif

INLINE Ints add_products(Ints sums, Words codes, Ints inputs) {
#if defined(__AVX512VNNI__)
    return (Ints)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)codes, (__m512i)inputs);
#elif defined(__AVXVNNI__)
    return (Ints)_mm256_dpbusd_avx_epi32((__m256i)sums, (__m256i)codes, (__m256i)inputs);
#elif defined(__AVX2__)
    return sums + (Ints)_mm256_madd_epi16(_mm256_maddubs_epi16((__m256i)codes, (__m256i)inputs), _mm256_set1_epi16(1));
#elif defined(__ARM_FEATURE_DOTPROD)
    return (Ints)vdotq_s32((int32x4_t)sums, (int8x16_t)(codes ^ 0x80808080), (int8x16_t)inputs);
#else
    typedef VECTOR_OF(int16_t, 2 * LANES) Shorts;
    Shorts even = (Shorts)(codes & 0x00ff00ff) * ((Shorts)((Words)inputs << 8) >> 8);
    Shorts odd = (Shorts)(codes >> 8 & 0x00ff00ff) * ((Shorts)inputs >> 8);
    Words pairs = (Words)(even + odd);
    return sums + ((Ints)(pairs << 16) >> 16) + ((Ints)pairs >> 16);
#endif
}

// Does the same for two vectors of codes that have at most 5 bits.
INLINE Ints add_small_products(Ints sums, Words low, Words high, Ints for_low, Ints for_high) {
#if defined(__AVX2__) && !defined(__AVXVNNI__) && !defined(__AVX512VNNI__)  // Small products can be added sooner.
    __m256i pairs = _mm256_add_epi16(_mm256_maddubs_epi16((__m256i)low, (__m256i)for_low),
                                     _mm256_maddubs_epi16((__m256i)high, (__m256i)for_high));
    return sums + (Ints)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
#else
    return add_products(add_products(sums, low, for_low), high, for_high);
#endif
}
