// Stands in for the one AVX-512 intrinsic that the kernels use, so that any processor can test the 16-lane build.
#pragma once

#include <stdint.h>

typedef int32_t __m512i __attribute__((vector_size(64)));

static inline __m512i _mm512_dpbusd_epi32(__m512i sums, __m512i unsigned_bytes, __m512i signed_bytes) {
    for (int at = 0; at < 64; at++) sums[at / 4] += ((uint8_t *)&unsigned_bytes)[at] * ((int8_t *)&signed_bytes)[at];
    return sums;
}
