// Sine, cosine and tangent. Each writes its angle as some quarter turns and a rest of at most about pi / 4.

//@ own: huge_angle_reduce_$T
// Payne and Hanek's method: of x * 2/pi, only the bits from just above the point to 126 below it are worked out.
FN $T $0($T x, int *quarters) {
  int first_bit = fr_binade_$T(x) - fr_fraction_bits_$T() + 62, shift = first_bit & 63;
  u64 word = 0, upper = 0, middle = 0, lower = 0;
  for (int at = 0; at < 4; at++) {
    u64 next = fr_two_over_pi_word_$T((first_bit >> 6) + at);
    upper = middle, middle = lower, lower = word << shift | next >> 1 >> (63 - shift), word = next;
  }
  u64 digits = fr_whole_significand_$T(x), carried = fr_u_mul_hi_u64(digits, lower), low = digits * middle + carried;
  u64 high = digits * upper + fr_u_mul_hi_u64(digits, middle) + (low < carried);
  *quarters = (int)((high + (1ull << 61)) >> 62);

  high = high << 2 | low >> 62, low <<= 2;
  bool negative = (s64)high < 0;
  high = negative ? ~high : high, low = negative ? ~low : low;
  // No float is so near a multiple of pi / 2 that the high word is zero.
  int zeros = (int)fr_clz_u64(high);
  u64 angle = fr_u_mul_hi_u64(high << zeros | low >> 1 >> (63 - zeros), fr_quarter_pi_word());
  $T size = ($T)angle * fr_two_to_$T(-63 - zeros);
  return negative ? -size : size;
}

//@ own: angle_reduce_$T
// Reduces |x| by Cody and Waite's method, with pi / 2 in three parts.
FN $T $0($T x, int *quarters) {
  $T size = fr_fabs_$T(x), k = fr_rint_$T(size * (2 * fr_inverse_pi_$T()));
  $T head = fr_residual_$T(size, k, 0.5f * fr_pi_$T());
  // Not fused, so that head - rest is exact.
  $T rest = head - k * (0.5f * fr_pi_low_$T());
  rest += fr_mad_$T(k, -0.5f * fr_pi_lowest_$T(), fr_residual_$T(head - rest, k, 0.5f * fr_pi_low_$T()));
  int count = (int)k;
  if (size > fr_two_to_$T($N == 32 ? 17 : 30)) {
    rest = fr_huge_angle_reduce_$T(size, &count);
    rest = fr_is_inf_$T(size) ? fr_nan_$T() : rest;
  }
  *quarters = count;
  return rest;
}

//@ own: half_turns_reduce_$T
// Reduces the angle pi |x|.
FN $T $0($T x, int *quarters) {
  $T size = fr_fabs_$T(x), turn = size - 2 * fr_rint_$T(0.5f * size), k = fr_rint_$T(2 * turn), rest = turn - 0.5f * k;
  *quarters = (int)k;
  return fr_mad_$T(rest, fr_pi_$T(), rest * fr_pi_low_$T());
}

//@ own: sin_near_zero_$T
FN $T $0($T x) { return fr_mad_$T(x * x * fr_sin_series_$T(x * x), x, x); }

//@ own: cos_near_zero_$T
FN $T $0($T x) { return fr_mad_$T(fr_mad_$T(fr_cos_series_$T(x * x), x * x, -0.5f), x * x, 1); }

//@ own: turned_sin_$T
FN $T $0($T rest, int quarters) {
  $T value = quarters & 1 ? fr_cos_near_zero_$T(rest) : fr_sin_near_zero_$T(rest);
  return quarters & 2 ? -value : value;
}

//@ own: sin_$T
FN $T $0($T x) {
  int quarters;
  $T rest = fr_angle_reduce_$T(x, &quarters);
  return fr_times_sign_$T(fr_turned_sin_$T(rest, quarters), x);
}

//@ own: cos_$T
FN $T $0($T x) {
  int quarters;
  $T rest = fr_angle_reduce_$T(x, &quarters);
  return fr_turned_sin_$T(rest, quarters + 1);
}

//@ own: tan_$T
FN $T $0($T x) {
  int quarters;
  $T rest = fr_angle_reduce_$T(x, &quarters);
  $T sin = fr_sin_near_zero_$T(rest), cos = fr_cos_near_zero_$T(rest);
  $T tan = fr_ratio_$T(quarters & 1 ? -cos : sin, quarters & 1 ? sin : cos);
  return fr_is_tiny_$T(x) ? x : fr_times_sign_$T(tan, x);
}

//@ own: sinpi_$T
FN $T $0($T x) {
  int quarters;
  $T rest = fr_half_turns_reduce_$T(x, &quarters);
  $T value = fr_turned_sin_$T(rest, quarters);
  return fr_times_sign_$T(value == 0 ? 0 : value, x);
}

//@ own: cospi_$T
FN $T $0($T x) {
  int quarters;
  $T rest = fr_half_turns_reduce_$T(x, &quarters);
  $T value = fr_turned_sin_$T(rest, quarters + 1);
  return value == 0 ? 0 : value;
}
