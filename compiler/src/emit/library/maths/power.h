// Powers, as exp(y log(x)) in pairs.

//@ own: pair_power_$T
// |x| to the power of a pair that is finite and not zero.
FN $T $0($T x, $T y, $T y_low) {
  $T log_low, low;
  $T log = fr_pair_log_$T(x, &log_low);
  log = fr_log_or_special_$T(fr_fabs_$T(x), log);
  $T product = fr_pair_product_$T(log, log_low, y, y_low, &low);
  return fr_pair_exp_$T(product, low);
}

//@ own: pow_$T
FN $T $0($T x, $T y) {
  // A larger y gives the same: zero, one or infinity.
  $T size = fr_pair_power_$T(x, fr_within_$T(y, 0x1p70f), 0);
  bool whole = fr_rint_$T(y) == y, odd = whole && fr_rint_$T(0.5f * y) != 0.5f * y;
  bool undefined = fr_is_negative_$T(x) && !fr_is_inf_$T(x) && !whole;
  return x == 1 || y == 0 ? 1 : undefined ? fr_nan_$T() : odd ? fr_times_sign_$T(size, x) : size;
}

//@ own: lost_from_int_$T
// What converting n loses.
FN $T $0(s32 n) { return $N == 32 ? fr_ordered_sum_error_$T(n & -256, n & 255) : 0; }

//@ own: pown_$T
FN $T $0($T x, s32 n) {
  $T size = fr_pair_power_$T(x, n, fr_lost_from_int_$T(n));
  return n == 0 ? 1 : n & 1 ? fr_times_sign_$T(size, x) : size;
}

//@ own: rootn_$T
FN $T $0($T x, s32 n) {
  // The error of converting a large n is too small to matter.
  $T inverse = fr_ratio_$T(1, n), size = fr_pair_power_$T(x, inverse, fr_residual_$T(1, inverse, n) * inverse);
  return n & 1 ? fr_times_sign_$T(size, x) : n == 0 || fr_is_negative_$T(x) ? fr_nan_$T() : size;
}
