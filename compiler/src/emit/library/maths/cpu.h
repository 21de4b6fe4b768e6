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

//@ vector: huge_angle_reduce_$T
// The wide function redoes such a lane by itself.
FN $T $0($T x, int *quarters) { return fr_nan_$T(); }

//@ vector: sqrt_$T
FN $T $0($T x) { return $Msqrt$F(x); }

//@ vector: ratio_$T
FN $T $0($T x, $T y) { return x / y; }

//@ vector: rough_reciprocal_f32 rough_reciprocal_f64
FN $T $0($T x) { return 1 / x; }
