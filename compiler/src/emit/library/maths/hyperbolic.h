// The hyperbolic functions and their inverses.

//@ own: half_exp_sum_$T
// (exp(|x|) + sign * exp(-|x|)) / 2.
FN $T $0($T x, $T sign) {
  $T half = fr_scaled_exp_$T(fr_fabs_$T(x), -1);
  return half + fr_ratio_$T(0.25f * sign, fr_at_most_$T(half, 0x1p40f));
}

//@ own: sinh_$T
FN $T $0($T x) {
  $T small = fr_mad_$T(x * x * fr_sinh_series_$T(x * x), x, x);
  return fr_copysign_$T(fr_fabs_$T(x) < 1 ? small : fr_half_exp_sum_$T(x, -1), x);
}

//@ own: cosh_$T
FN $T $0($T x) { return fr_half_exp_sum_$T(x, 1); }

//@ own: tanh_$T
FN $T $0($T x) {
  $T excess = fr_expm1_$T(2 * fr_at_most_$T(fr_fabs_$T(x), 20));
  return fr_is_tiny_$T(x) ? x : fr_copysign_$T(fr_ratio_$T(excess, excess + 2), x);
}

//@ own: log1p_or_twice_$T
// log(1 + x + extra), where extra tends to x but is of no use once x^2 may have overflowed.
FN $T $0($T x, $T extra) {
  bool huge = x > 0x1p60f;
  return fr_log1p_$T(huge ? x : x + extra) + (huge ? fr_ln2_$T() : 0);
}

//@ own: asinh_$T
FN $T $0($T x) {
  $T extra = fr_ratio_$T(x * x, 1 + fr_sqrt_$T(fr_mad_$T(x, x, 1)));
  return fr_copysign_$T(fr_log1p_or_twice_$T(fr_fabs_$T(x), extra), x);
}

//@ own: acosh_$T
FN $T $0($T x) {
  $T excess = x - 1, extra = fr_sqrt_$T(fr_mad_$T(excess, excess, 2 * excess));
  return x < 1 ? fr_nan_$T() : fr_log1p_or_twice_$T(excess, extra);
}

//@ own: atanh_$T
FN $T $0($T x) {
  $T size = fr_fabs_$T(x), value = 0.5f * fr_log1p_$T(fr_ratio_$T(2 * size, 1 - size));
  return fr_is_tiny_$T(x) ? x : fr_copysign_$T(size < 1 ? value : size == 1 ? fr_infinity_$T() : fr_nan_$T(), x);
}
