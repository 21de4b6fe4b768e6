// Division and fma, both correctly rounded, and the simplest functions.

//@ own: is_moderate_$T
// So far from both ends of the range that residuals are normal, and that an f32 can give a first estimate.
FN bool $0($T size) { return size >= fr_two_to_$T($N == 32 ? -48 : -120) && size <= fr_two_to_$T($N == 32 ? 48 : 120); }

//@ own: rough_reciprocal_f32
// Good to 21 bits, for |x| in [2^-126, 2^126].
FN f32 $0(f32 x) { return fr_native_divide_f32(1, x); }

//@ own: rough_reciprocal_f64
// Good to 42 bits, over the same range.
FN f64 $0(f64 x) {
  f64 estimate = fr_rough_reciprocal_f32((f32)x);
  return fr_mad_f64(fr_mad_f64(-x, estimate, 1), estimate, estimate);
}

//@ own: ratio_$T
// x / y, within little more than half an ulp, for moderate operands.
FN $T $0($T x, $T y) {
  $T reciprocal = fr_rough_reciprocal_$T(y), estimate = x * reciprocal;
  return fr_mad_$T(fr_residual_$T(x, estimate, y), reciprocal, estimate);
}

//@ own: nearest_ratio_$T
// The same, correctly rounded, for operands that are not negative. The residual is exact, and there are no ties.
FN $T $0($T x, $T y) {
  $T near = fr_ratio_$T(x, y), rest = fr_residual_$T(x, near, y);
  $T other = fr_as_$T(fr_bits_$T(near) + (rest < 0 ? -1 : 1));
  return fr_fabs_$T(rest + rest) > fr_fabs_$T(y * (other - near)) ? other : near;
}

//@ own: extreme_ratio_$T
FN $T $0($T x, $T y) {
  if (!fr_is_ordinary_$T(x) || !fr_is_ordinary_$T(y)) {
    bool undefined = x != x || y != y || fr_bits_$T(x) == fr_bits_$T(y);
    return undefined ? fr_nan_$T() : fr_bits_$T(x) > fr_bits_$T(y) ? fr_infinity_$T() : 0;
  }
  $T top = fr_significand_$T(x), bottom = fr_significand_$T(y), near = fr_nearest_ratio_$T(top, bottom);
  return fr_scale_rounded_$T(near, fr_residual_$T(top, near, bottom), fr_binade_$T(x) - fr_binade_$T(y));
}

//@ own: divide_$T
FN $T $0($T x, $T y) {
  $T top = fr_fabs_$T(x), bottom = fr_fabs_$T(y), size;
  if ((fr_is_moderate_$T(top) || fr_is_zero_$T(top)) && fr_is_moderate_$T(bottom)) size = fr_nearest_ratio_$T(top, bottom);
  else size = fr_extreme_ratio_$T(top, bottom);
  return fr_times_sign_$T(size, fr_times_sign_$T(x, y));
}

//@ own: fma_$T
FN $T $0($T x, $T y, $T z) {
  if (fr_fuses_$T()) return fr_native_fma_$T(x, y, z);
  if (!fr_is_ordinary_$T(x) || !fr_is_ordinary_$T(y)) return x * y + z;
  if (fr_is_zero_$T(z)) return x * y;
  int exponent = fr_binade_$T(x) + fr_binade_$T(y), gap = fr_binade_$T(z) - exponent;
  int far = 2 * fr_fraction_bits_$T() + 4;
  if (!fr_is_ordinary_$T(z) || gap > far) return z;
  // With the product scaled to about 1, all that matters of a z that is far below it is the sign.
  x = fr_copysign_$T(fr_significand_$T(x), x);
  y = fr_copysign_$T(fr_significand_$T(y), y);
  z = fr_copysign_$T(fr_significand_$T(z), z) * fr_two_to_$T(gap < -far ? -far : gap);
  // Boldo and Melquiond's sum of three.
  $T high = x * y + z, low = fr_odd_sum_$T(fr_sum_error_$T(x * y, z), fr_product_error_$T(x, y));
  return high + low == 0 ? 0 : fr_scale_rounded_$T(high + low, fr_sum_error_$T(high, low), exponent);
}

//@ all: half_fma_f32
// The product of two halves is exact in a float.
FN f32 $0(f32 x, f32 y, f32 z) { return fr_odd_sum_f32(x * y, z); }

//@ c own: round_$T
// Adding a half itself would carry the number just below it up to 1.
FN $T $0($T x) { return fr_trunc_$T(x + fr_copysign_$T(fr_as_$T(fr_bits_$T(0.5f) - 1), x)); }

//@ own: fdim_$T
FN $T $0($T x, $T y) { return x <= y ? 0 : x - y; }
