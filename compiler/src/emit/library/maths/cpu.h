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

//@ c: wide_log_f32
// glibc's vector logf may be 4 ulp off, and OpenCL allows 3.
FN void $0(f32 *result, const f32 *x, int lanes) { VECTOR_LANES(0, lanes) result[lane] = fr_natural_log_f32(x[lane]); }

//@ own: wide_$O_$T
FN void $0($T *result, const $T *x, int lanes) { VECTOR_LANES(0, lanes) result[lane] = fr_$O_$T(x[lane]); }

//@ own: wide_pow_$T
FN void $0($T *result, const $T *x, const $T *y, int lanes) {
  VECTOR_LANES(0, lanes) result[lane] = fr_pow_$T(x[lane], y[lane]);
}
