// Logarithms. Each writes its argument as 2^k (1 + f), with 1 + f between the square roots of 1/2 and 2.
// Then log(1 + f) = 2 atanh(s), where s = f / (2 + f).

//@ own: log_reduce_$T
FN $T $0($T x, $T *k) {
  $U start = fr_bits_$T(fr_sqrt_half_$T());
  $S offset = fr_normal_bits_$T(x) - ($S)start;
  *k = (int)(offset >> fr_fraction_bits_$T());
  return fr_as_$T((offset & fr_fraction_mask_$T()) + start) - 1;
}

//@ own: log_shortfall_$T
// f - log(1 + f). As 2s = f - sf, the error of s touches only this small term.
FN $T $0($T f) {
  $T s = fr_ratio_$T(f, 2 + f), square = s * s;
  return s * fr_mad_$T(-2 * square, fr_atanh_series_$T(square), f);
}

//@ own: log_assemble_$T
// k ln(2) + f - shortfall.
FN $T $0($T k, $T f, $T shortfall) {
  return fr_mad_$T(k, fr_ln2_high_$T(), f + fr_mad_$T(k, fr_ln2_low_$T(), -shortfall));
}

//@ own: log_or_special_$T
// The result for a positive and finite x, or else what any logarithm of x is.
FN $T $0($T x, $T result) {
  return fr_is_positive_$T(x) ? result : fr_is_zero_$T(x) ? -fr_infinity_$T() : x > 0 ? x : fr_nan_$T();
}

//@ own: log_$T
FN $T $0($T x) {
  $T k;
  $T f = fr_log_reduce_$T(x, &k);
  return fr_log_or_special_$T(x, fr_log_assemble_$T(k, f, fr_log_shortfall_$T(f)));
}

//@ own: log2_$T
FN $T $0($T x) {
  $T k;
  $T f = fr_log_reduce_$T(x, &k);
  return fr_log_or_special_$T(x, k + fr_mad_$T(f, fr_log2_e_$T(), -fr_log2_e_$T() * fr_log_shortfall_$T(f)));
}

//@ own: log10_$T
FN $T $0($T x) {
  $T k;
  $T f = fr_log_reduce_$T(x, &k);
  $T small = fr_mad_$T(k, fr_log10_2_low_$T(), -fr_log10_e_$T() * fr_log_shortfall_$T(f));
  return fr_log_or_special_$T(x, fr_mad_$T(k, fr_log10_2_high_$T(), fr_mad_$T(f, fr_log10_e_$T(), small)));
}

//@ own: log1p_$T
FN $T $0($T x) {
  $T k;
  $T f = fr_log_reduce_$T(1 + x, &k);
  // What the sum lost counts over 1 + x, for which 2^k / (1 - f + f^2) is near enough.
  $T lost = k < 64 ? fr_sum_error_$T(1, x) * fr_two_to_$T(-(int)k) : 0;
  $T shortfall = fr_mad_$T(lost, fr_mad_$T(f, 1 - f, -1), fr_log_shortfall_$T(f));
  return fr_is_tiny_$T(x) ? x : fr_log_or_special_$T(1 + x, fr_log_assemble_$T(k, f, shortfall));
}

//@ own: pair_log_$T
// The logarithm of an ordinary |x|, as a pair.
FN $T $0($T x, $T *low) {
  $T k, square_low, cube_low, term_low, sum_low;
  $T f = fr_log_reduce_$T(x, &k);
  $T reciprocal = fr_rough_reciprocal_$T(2 + f), s = fr_ratio_$T(f, 2 + f);
  $T s_low = fr_mad_$T(-s, fr_ordered_sum_error_$T(2, f), fr_residual_$T(f, s, 2 + f)) * reciprocal;

  $T square = fr_pair_product_$T(s, s_low, s, s_low, &square_low);
  $T cube = fr_pair_product_$T(square, square_low, s, s_low, &cube_low);
  $T series = fr_mad_$T(square, fr_long_atanh_series_$T(square), fr_third_low_$T());
  $T factor = fr_third_high_$T() + series, factor_low = fr_ordered_sum_error_$T(fr_third_high_$T(), series);
  $T term = fr_pair_product_$T(cube, cube_low, factor, factor_low, &term_low);
  $T atanh = s + term, atanh_low = fr_ordered_sum_error_$T(s, term) + (s_low + term_low);

  $T sum = fr_pair_sum_$T(k * fr_ln2_high_$T(), k * fr_ln2_low_$T(), 2 * atanh, 2 * atanh_low, &sum_low);
  *low = sum_low;
  return sum;
}
