// Exponentials. Each writes its result as 2^k exp(r), with |r| at most ln(2) / 2.

//@ own: exp2_limit_$T
// Beyond this on either side, 2^x is infinite or zero.
FN $T $0(void) { return fr_bias_$T() + fr_fraction_bits_$T() + 3; }

//@ own: exp_limit_$T
FN $T $0(void) { return fr_exp2_limit_$T() * fr_ln2_$T(); }

//@ own: exp_reduce_$T
FN $T $0($T x, int *k) {
  $T whole = fr_rint_$T(x * fr_log2_e_$T());
  *k = (int)whole;
  return fr_mad_$T(whole, -fr_ln2_low_$T(), fr_mad_$T(whole, -fr_ln2_high_$T(), x));
}

//@ own: exp_near_zero_$T
FN $T $0($T r) { return 1 + fr_mad_$T(r * r, fr_exp_series_$T(r), r); }

//@ own: scaled_exp_$T
// exp(x) * 2^n, for a small n.
FN $T $0($T x, int n) {
  int k;
  $T r = fr_exp_reduce_$T(fr_within_$T(x, fr_exp_limit_$T()), &k);
  return fr_scale_$T(fr_exp_near_zero_$T(r), k + n);
}

//@ own: pair_exp_$T
// The exponential of a pair. It is so near half an ulp that a result which is a float comes out exactly.
FN $T $0($T x, $T low) {
  low = fr_fabs_$T(x) < fr_exp_limit_$T() ? low : 0;
  x = fr_within_$T(x, fr_exp_limit_$T());
  $T k = fr_rint_$T(x * fr_log2_e_$T());
  $T head = fr_mad_$T(k, -fr_ln2_high_$T(), x), tail = fr_mad_$T(k, -fr_ln2_low_$T(), low);
  $T r = head + tail, r_low = fr_ordered_sum_error_$T(head, tail);
  $T rest = fr_mad_$T(r * r, fr_exp_series_$T(r), fr_mad_$T(r_low, 1 + r, fr_ordered_sum_error_$T(1, r)));
  return fr_scale_$T(1 + r + rest, (int)k);
}

//@ own: exp_$T
FN $T $0($T x) { return fr_scaled_exp_$T(x, 0); }

//@ own: exp2_$T
FN $T $0($T x) {
  x = fr_within_$T(x, fr_exp2_limit_$T());
  $T k = fr_rint_$T(x);
  return fr_scale_$T(fr_exp_near_zero_$T((x - k) * fr_ln2_$T()), (int)k);
}

//@ own: exp10_$T
FN $T $0($T x) {
  $T low = fr_mad_$T(x, fr_ln10_low_$T(), fr_product_error_$T(x, fr_ln10_high_$T()));
  return fr_pair_exp_$T(x * fr_ln10_high_$T(), low);
}

//@ own: expm1_$T
FN $T $0($T x) {
  int k;
  $T r = fr_exp_reduce_$T(x < -64 ? -64 : fr_at_most_$T(x, (fr_bias_$T() + 1.25f) * fr_ln2_$T()), &k);
  // Half the result comes first, since 2^k may overflow where the result does not.
  $T scale = fr_two_to_$T(k - 1);
  $T half = fr_mad_$T(scale, r * r * fr_exp_series_$T(r), fr_mad_$T(scale, r, scale - 0.5f));
  return fr_is_tiny_$T(x) ? x : half + half;
}
