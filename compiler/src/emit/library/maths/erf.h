// The error function and its complement.

//@ own: erf_to_one_$T
FN $T $0($T x) {
  // Working on a multiple of x keeps the product of a tiny one from being flushed.
  $T raised = 16 * x;
  return fr_mad_$T(raised, fr_erf_series_$T(x * x), raised) * 0.0625f;
}

//@ own: erfc_from_half_$T
// erfc(|x|), for |x| from a half.
FN $T $0($T x) {
  // From here on, the result is zero.
  $T size = fr_at_most_$T(fr_fabs_$T(x), $N == 32 ? 10.25f : 27.3125f);
  $T scaled = fr_ratio_$T(1 + fr_erfc_series_$T(fr_ratio_$T(size - 3, size + 3)), 1 + 2 * size);
  return scaled * fr_pair_exp_$T(-size * size, -fr_product_error_$T(size, size));
}

//@ own: erf_$T
FN $T $0($T x) { return fr_copysign_$T(fr_fabs_$T(x) < 1 ? fr_erf_to_one_$T(x) : 1 - fr_erfc_from_half_$T(x), x); }

//@ own: erfc_$T
FN $T $0($T x) {
  $T tail = fr_erfc_from_half_$T(x);
  return fr_fabs_$T(x) < 0.5f ? 1 - fr_erf_to_one_$T(x) : x < 0 ? 2 - tail : tail;
}
