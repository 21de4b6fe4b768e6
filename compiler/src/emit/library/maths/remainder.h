// Remainders, which are exact.

//@ own: fmod_$T
// Long division, with digits as wide as a rough reciprocal can find. A digit may be negative.
FN $T $0($T x, $T y) {
  if (fr_fabs_$T(x) < fr_fabs_$T(y)) return x;
  if (!fr_is_ordinary_$T(x) || !fr_is_ordinary_$T(y)) return fr_nan_$T();
  $T rest = fr_significand_$T(x), divisor = fr_significand_$T(y), reciprocal = fr_rough_reciprocal_$T(divisor);
  int bits = fr_binade_$T(x) - fr_binade_$T(y);
  do {
    int width = fr_s_min_u32(bits, fr_fraction_bits_$T() * 3 / 4);
    rest *= fr_two_to_$T(width);
    rest = fr_residual_$T(rest, fr_rint_$T(rest * reciprocal), divisor);
    bits -= width;
  } while (bits > 0);
  return fr_copysign_$T(fr_ldexp_$T(rest < 0 ? rest + divisor : rest, fr_binade_$T(y)), x);
}

//@ own: remainder_$T
// Taking out an even multiple first sends a tie to the even quotient.
FN $T $0($T x, $T y) {
  // A device that flushes cannot compare with a denormal, and takes it for zero.
  if (y == 0) return fr_nan_$T();
  $T divisor = fr_fabs_$T(y), rest = fr_fmod_$T(fr_fabs_$T(x), divisor + divisor), once = rest - divisor;
  return fr_times_sign_$T(rest + rest <= divisor ? rest : once + once < divisor ? once : once - divisor, x);
}
