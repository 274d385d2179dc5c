// Tells Python which build of the kernels to load. `hatch_build.py` lists the builds.
#include <stdbool.h>

#include "model.h"
#include "pool.h"

EXPORT int format_version(void) { return FORMAT_VERSION; }

// `instruction_sets` names the builds that this processor can run, the fastest first.
#if defined(__x86_64__)
#include <cpuid.h>

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

EXPORT const char *instruction_sets(void) {
    enum { AVX_REGISTERS = 0x06, AVX512_REGISTERS = 0xe6, AVX_VNNI = 1 << 4 };
    unsigned a = 0, b = 0, c = 0, d = 0, saved;
    __get_cpuid(1, &a, &b, &c, &d);
    if (!has_all(c, bit_OSXSAVE | bit_FMA | bit_F16C) || !__get_cpuid_count(7, 0, &a, &b, &c, &d)) return "baseline";
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));  // the registers that the operating system preserves
    if (!has_all(saved, AVX_REGISTERS) || !has_all(b, bit_AVX2)) return "baseline";
    bool has_avx512 =
        has_all(saved, AVX512_REGISTERS) && has_all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL);
    if (has_avx512 && has_all(c, bit_AVX512VNNI)) return "avx512vnni avx2 baseline";
    __get_cpuid_count(7, 1, &a, &b, &c, &d);
    return has_all(a, AVX_VNNI) ? "avxvnni avx2 baseline" : "avx2 baseline";
}
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

EXPORT const char *instruction_sets(void) {
    return getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? "dotprod baseline" : "baseline";
}
#elif defined(__aarch64__) && defined(__APPLE__)
EXPORT const char *instruction_sets(void) { return "dotprod baseline"; }
#else
EXPORT const char *instruction_sets(void) { return "baseline"; }
#endif
