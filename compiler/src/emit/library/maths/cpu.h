// What the library needs on the CPU. No other target reaches these, so they may use all of C.

//@ c: fuses_$T
#if defined __x86_64__ && !defined __FMA__
FN bool $0(void) { return 0; }
#else
FN bool $0(void) { return 1; }
#endif

//@ c: native_fma_$T
FN $T $0($T x, $T y, $T z) { return $Mfma$F(x, y, z); }

//@ c: native_divide_$T
FN $T $0($T x, $T y) { return x / y; }

//@ c: native_rsqrt_$T
FN $T $0($T x) { return 1 / $Msqrt$F(x); }

//@ c: wide_loop
// A wide function is for the lanes of a lane group. Its `active` stands for the lanes past 64 too.
#define WIDE OUTLINED __attribute__((flatten)) void
#define WIDE_VECTORS for (int from = 0; from < lanes; from += 16) if (active >> (from & 63) & 0xffff)
// Only under this pragma does gcc turn a long chain of choices into blends.
#define WIDE_LANES _Pragma("omp simd") for (int lane = from; lane < from + 16; lane++)

//@ c: wide_$O_$T
// Needs fr_wide_loop.
WIDE $0($T *result, const $T *x, u64 active, int lanes) { WIDE_VECTORS WIDE_LANES result[lane] = $V(x[lane]); }

//@ c: wide_atan2_$T wide_atan2pi_$T wide_hypot_$T wide_pow_$T wide_powr_$T
// Needs fr_wide_loop.
WIDE $0($T *result, const $T *x, const $T *y, u64 active, int lanes) {
  WIDE_VECTORS WIDE_LANES result[lane] = $V(x[lane], y[lane]);
}

//@ c: wide_pown_$T wide_rootn_$T
// Needs fr_wide_loop.
WIDE $0($T *result, const $T *x, const u32 *n, u64 active, int lanes) {
  WIDE_VECTORS WIDE_LANES result[lane] = $V(x[lane], n[lane]);
}

//@ c: wide_sin_$T wide_cos_$T wide_tan_$T
// Needs fr_wide_loop. The vector form gives a NaN for a huge angle, which is rare.
WIDE $0($T *result, const $T *x, u64 active, int lanes) {
  WIDE_VECTORS {
    $U failed = 0;
    WIDE_LANES result[lane] = $V(x[lane]);
    for (int lane = from; lane < from + 16; lane++) failed |= result[lane] != result[lane];
    if (failed) SCALAR_LANES(from, from + 16) if (result[lane] != result[lane]) result[lane] = fr_$O_$T(x[lane]);
  }
}

//@ vector: huge_angle_reduce_$T
FN $T $0($T x, int *quarters) { return fr_nan_$T(); }

//@ vector: sqrt_$T
FN $T $0($T x) { return $Msqrt$F(x); }

//@ vector: ratio_$T
FN $T $0($T x, $T y) { return x / y; }

//@ vector: rough_reciprocal_f32 rough_reciprocal_f64
FN $T $0($T x) { return 1 / x; }
