// Floating-point functions. glibc, CUDA and ROCm keep C's own within OpenCL's error bounds.

//@ all: acos_$T acosh_$T asin_$T asinh_$T atan_$T atanh_$T cbrt_$T ceil_$T cos_$T cosh_$T erf_$T erfc_$T exp_$T exp2_$T expm1_$T fabs_$T floor_$T lgamma_$T log_$T log10_$T log1p_$T log2_$T logb_$T rint_$T round_$T sin_$T sinh_$T sqrt_$T tan_$T tanh_$T tgamma_$T trunc_$T
FN $T $0($T x) { return $M$B$F(x); }

//@ all: atan2_$T copysign_$T fdim_$T fmod_$T hypot_$T nextafter_$T pow_$T remainder_$T
FN $T $0($T x, $T y) { return $M$B$F(x, y); }

//@ gpu: exp10_$T rsqrt_$T sinpi_$T cospi_$T
FN $T $0($T x) { return $B$F(x); }

//@ gpu: fmin_$T fmax_$T
FN $T $0($T x, $T y) { return $B$F(x, y); }

//@ c: exp10_$T
$T exp10$F($T);
FN $T $0($T x) { return exp10$F(x); }

//@ c: rsqrt_$T
FN $T $0($T x) { return 1 / fr_sqrt_$T(x); }

//@ c own: fmin_$T
FN $T $0($T x, $T y) { return (y < x) | (x != x) ? y : x; }

//@ c own: fmax_$T
FN $T $0($T x, $T y) { return (x < y) | (x != x) ? y : x; }

//@ c: cbrt_f64
// glibc's may be 4 ulp off, and OpenCL allows 2.
FN f64 $0(f64 x) {
  f64 root = __builtin_cbrt(x), excess = (root - x / (root * root)) / 3;
  return excess == excess ? root - excess : root;
}

//@ all: fma_$T
FN $T $0($T x, $T y, $T z) { return $Mfma$F(x, y, z); }

//@ all: mad_$T
#if defined __x86_64__ && !defined __FMA__ && !defined WARP
FN $T $0($T x, $T y, $T z) { return x * y + z; }
#else
FN $T $0($T x, $T y, $T z) { return $Mfma$F(x, y, z); }
#endif

//@ cuda: lone_add_f32
FN f32 $0(f32 x, f32 y) { return __fadd_rn(x, y); }

//@ cuda: lone_add_f64
FN f64 $0(f64 x, f64 y) { return __dadd_rn(x, y); }

//@ cuda: lone_mul_f32
FN f32 $0(f32 x, f32 y) { return __fmul_rn(x, y); }

//@ cuda: lone_mul_f64
FN f64 $0(f64 x, f64 y) { return __dmul_rn(x, y); }

//@ all: negate_$T
FN $T $0($T x) { return -x; }

//@ all: native_negate_$T
FN $T $0($T x) { return -x; }

//@ gpu: native_fabs_$T
FN $T $0($T x) { return fabs$F(x); }

//@ cuda: negate_$T
// The hardware's own negation and absolute value lose the sign of a NaN.
FN $T $0($T x) { return fr_as_$T(fr_bits_$T(x) ^ ($U)1 << ($N - 1)); }

//@ cuda: fabs_$T
FN $T $0($T x) { return fr_as_$T(fr_bits_$T(x) & ($U)-1 >> 1); }

//@ all: half_recip_$T
FN $T $0($T x) { return 1 / x; }

//@ all: nan_$T
FN $T $0(void) { return fr_as_$T(($U)-1 >> 1); }

//@ all: is_inf_$T
FN bool $0($T x) { return fr_fabs_$T(x) == fr_as_f32(0x7f800000); }

//@ all: pi_$T
FN $T $0(void) { return ($T)3.14159265358979323846; }

//@ all: acospi_$T
FN $T $0($T x) { return fr_acos_$T(x) / fr_pi_$T(); }

//@ all: asinpi_$T
FN $T $0($T x) { return fr_asin_$T(x) / fr_pi_$T(); }

//@ all: atanpi_$T
FN $T $0($T x) { return fr_atan_$T(x) / fr_pi_$T(); }

//@ all: atan2pi_$T
FN $T $0($T y, $T x) { return fr_atan2_$T(y, x) / fr_pi_$T(); }

//@ c: sinpi_$T
FN $T $0($T x) {
  $T turn = x - 2 * fr_rint_$T(x / 2), a = fr_fabs_$T(turn);
  if (a > 0.5f) a = 1 - a;
  $T size = a <= 0.25f ? fr_sin_$T(a * fr_pi_$T()) : fr_cos_$T((0.5f - a) * fr_pi_$T());
  return fr_copysign_$T(size, size == 0 ? x : turn);
}

//@ c: cospi_$T
FN $T $0($T x) {
  $T a = fr_fabs_$T(x - 2 * fr_rint_$T(x / 2));
  return a < 0.25f ? fr_cos_$T(a * fr_pi_$T()) : fr_sinpi_$T(0.5f - a);
}

//@ all: tanpi_$T
FN $T $0($T x) { return fr_sinpi_$T(x) / fr_cospi_$T(x); }

//@ all: powr_$T
FN $T $0($T x, $T y) {
  bool undefined = fr_is_negative_$T(x) || x != x || y != y || (x == 1 && fr_is_inf_$T(y));
  undefined |= y == 0 && (!(x > 0) || fr_is_inf_$T(x));
  return undefined ? fr_nan_$T() : fr_pow_$T(fr_fabs_$T(x), y);
}

//@ all: pown_$T
FN $T $0($T x, s32 n) { return fr_pow_f64(x, n); }

//@ all: rootn_$T
// 1 / n is inexact, which one step of Newton's method makes up for.
FN $T $0($T x, s32 n) {
  if (n == 0 || (x < 0 && n % 2 == 0)) return fr_nan_$T();
  f64 size = fr_fabs_$T(x), root = fr_pow_f64(size, 1.0 / n);
  f64 excess = (fr_pow_f64(root, n - n / 2) / size * fr_pow_f64(root, n / 2) - 1) / n;
  if (fr_fabs_f64(excess) < 1e-9) root -= root * excess;
  return n % 2 ? fr_copysign_f64(root, x) : root;
}

//@ all: ldexp_$T
FN $T $0($T x, s32 n) { return $Mldexp$F(x, n); }

//@ all: frexp_$T
FN $T $0($T x) { int exponent; return $Mfrexp$F(x, &exponent); }

//@ all: exponent_$T
FN u32 $0($T x) { return x == 0 || x != x || fr_is_inf_$T(x) ? 0 : $Milogb$F(x) + 1; }

//@ all: ilogb_$T
FN u32 $0($T x) { return x == 0 ? 0x80000000 : x != x || fr_is_inf_$T(x) ? 0x7fffffff : $Milogb$F(x); }

//@ all: modf_$T
FN $T $0($T x) { return fr_copysign_$T(fr_is_inf_$T(x) ? 0 : x - fr_trunc_$T(x), x); }

//@ all: fract_$T
FN $T $0($T x) {
  if (x == 0 || fr_is_inf_$T(x)) return fr_copysign_$T(0, x);
  $T part = x - fr_floor_$T(x);
  return part == 1 ? fr_as_$T(fr_bits_$T(1) - 1) : part;
}

//@ all: half_fract_f32
FN f32 $0(f32 x) { return x != x ? x : fr_fmin_f32(fr_fract_f32(x), 2047.0f / 2048); }

//@ all: quotient_$T
// OpenCL's remquo gives seven bits of the quotient, where C promises three.
FN u32 $0($T x, $T y) {
  $T divisor = fr_fabs_$T(y), rest = fr_fmod_$T(fr_fabs_$T(x), 128 * divisor);
  u32 quotient = fr_to_int_$T(fr_rint_$T(rest / divisor - fr_remainder_$T(rest, divisor) / divisor)) & 127;
  return (x < 0) != (y < 0) ? -quotient : quotient;
}

//@ all: gamma_sign_$T
FN u32 $0($T x) {
  $T whole = fr_floor_$T(x);
  return x > 0 ? 1 : !(whole < x) ? 0 : fr_fmod_$T(whole, 2) == 0 ? 1 : -1;
}

//@ all: floored_mod_$T
FN $T $0($T x, $T y) { $T r = fr_fmod_$T(x, y); return r != 0 && (r < 0) != (y < 0) ? r + y : fr_copysign_$T(r, y); }

//@ all: maxmag_$T
FN $T $0($T x, $T y) { $T a = fr_fabs_$T(x), b = fr_fabs_$T(y); return a > b ? x : b > a ? y : fr_fmax_$T(x, y); }

//@ all: minmag_$T
FN $T $0($T x, $T y) { $T a = fr_fabs_$T(x), b = fr_fabs_$T(y); return a < b ? x : b < a ? y : fr_fmin_$T(x, y); }

//@ all: fclamp_$T
FN $T $0($T x, $T low, $T high) { return fr_fmin_$T(fr_fmax_$T(x, low), high); }

//@ all: degrees_$T
FN $T $0($T x) { return x * ($T)57.295779513082320877; }

//@ all: radians_$T
FN $T $0($T x) { return x * ($T)0.017453292519943295769; }

//@ all: mix_$T
FN $T $0($T x, $T y, $T share) { return x + (y - x) * share; }

//@ all: step_$T
FN $T $0($T edge, $T x) { return x < edge ? 0 : 1; }

//@ all: smoothstep_$T
FN $T $0($T low, $T high, $T x) { $T t = fr_fclamp_$T((x - low) / (high - low), 0, 1); return t * t * (3 - 2 * t); }

//@ all: sign_$T
FN $T $0($T x) { return x > 0 ? 1 : x < 0 ? -1 : x == 0 ? x : 0; }

//@ all: scale_down_$T
// A component over the largest one, where an infinity over an infinity is 1.
FN $T $0($T x, $T largest) {
  return largest == 0 ? x : fr_is_inf_$T(x) ? fr_copysign_$T(1, x) : x / fr_fabs_$T(largest);
}
