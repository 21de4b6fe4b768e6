// The inverses of sine, cosine and tangent.

//@ own: turns_minus_$T
// quarters * pi / 2 - angle, for one or two quarter turns.
FN $T $0($T quarters, $T angle) { return 0.5f * quarters * fr_pi_$T() - (angle - 0.5f * quarters * fr_pi_low_$T()); }

//@ own: folded_asin_$T
// asin(x) for |x| up to a half. Beyond that, acos(|x|) / 2, which is asin(sqrt((1 - |x|) / 2)).
FN $T $0($T x) {
  bool small = fr_fabs_$T(x) <= 0.5f;
  $T rest = fr_mad_$T(-0.5f, fr_fabs_$T(x), 0.5f), square = small ? x * x : rest, sine = small ? x : fr_sqrt_$T(rest);
  return fr_mad_$T(square * fr_asin_series_$T(square), sine, sine);
}

//@ own: asin_$T
FN $T $0($T x) {
  $T angle = fr_folded_asin_$T(x);
  return fr_copysign_$T(fr_fabs_$T(x) <= 0.5f ? angle : fr_turns_minus_$T(1, 2 * angle), x);
}

//@ own: acos_$T
FN $T $0($T x) {
  $T angle = fr_folded_asin_$T(x);
  return x > 0.5f ? 2 * angle : x < -0.5f ? fr_turns_minus_$T(2, 2 * angle) : fr_turns_minus_$T(1, angle);
}

//@ own: atan_to_one_$T
FN $T $0($T x) { return fr_mad_$T(x * x * fr_atan_series_$T(x * x), x, x); }

//@ own: atan_$T
FN $T $0($T x) {
  $T size = fr_fabs_$T(x), angle = fr_atan_to_one_$T(size > 1 ? fr_ratio_$T(1, fr_at_most_$T(size, 0x1p64f)) : size);
  return fr_copysign_$T(size > 1 ? fr_turns_minus_$T(1, angle) : angle, x);
}

//@ own: atan2_$T
FN $T $0($T y, $T x) {
  $T rise = fr_fabs_$T(y), run = fr_fabs_$T(x);
  bool steep = rise > run, left = ($S)fr_bits_$T(x) < 0;
  $T slope = (steep ? run : rise) / (steep ? rise : run);
  // Two zeros, or two infinities, have no quotient.
  $T angle = fr_atan_to_one_$T(rise != run ? slope : rise == 0 ? 0 : 1);
  angle = steep ? fr_turns_minus_$T(1, left ? -angle : angle) : left ? fr_turns_minus_$T(2, angle) : angle;
  return fr_copysign_$T(angle, y);
}
