// Taking floats apart and putting them together. No step depends on whether denormals are flushed.

//@ own: fraction_bits_$T
FN int $0(void) { return $N == 32 ? 23 : 52; }

//@ own: bias_$T
FN int $0(void) { return $N == 32 ? 127 : 1023; }

//@ own: fraction_mask_$T
FN $U $0(void) { return (($U)1 << fr_fraction_bits_$T()) - 1; }

//@ own: two_to_$T
// For a normal result.
FN $T $0(int n) { return fr_as_$T(($U)(n + fr_bias_$T()) << fr_fraction_bits_$T()); }

//@ own: infinity_$T
FN $T $0(void) { return fr_two_to_$T(fr_bias_$T() + 1); }

//@ own: is_zero_$T
// By its bits, since a driver may take a denormal for zero in one comparison and not in the next.
FN bool $0($T x) { return fr_bits_$T(fr_fabs_$T(x)) == 0; }

//@ own: is_ordinary_$T
// Finite, and not zero.
FN bool $0($T x) { return fr_bits_$T(fr_fabs_$T(x)) - 1 < fr_bits_$T(fr_infinity_$T()) - 1; }

//@ own: is_positive_$T
// Ordinary, and above zero.
FN bool $0($T x) { return fr_bits_$T(x) - 1 < fr_bits_$T(fr_infinity_$T()) - 1; }

//@ all: is_negative_$T
// Below zero, or a NaN with its sign set.
FN bool $0($T x) { return fr_bits_$T(x) > ($U)1 << ($N - 1); }

//@ own: is_tiny_$T
// So small that x^2 is lost beside x.
FN bool $0($T x) { return fr_fabs_$T(x) < fr_two_to_$T(-fr_fraction_bits_$T() - 2); }

//@ own: at_most_$T
// Unlike fmin, it keeps a NaN.
FN $T $0($T x, $T limit) { return x > limit ? limit : x; }

//@ own: within_$T
FN $T $0($T x, $T limit) { return fr_fabs_$T(x) > limit ? fr_copysign_$T(limit, x) : x; }

//@ own: times_sign_$T
FN $T $0($T x, $T sign) { return fr_as_$T(fr_bits_$T(x) ^ (fr_bits_$T(sign) & ($U)1 << ($N - 1))); }

//@ own: normal_bits_$T
// The bits of |x|, with a denormal's exponent field going below zero.
FN $S $0($T x) {
  $U size = fr_bits_$T(x) & ($U)-1 >> 1;
  $U raised = fr_bits_$T(fr_as_$T(size | fr_bits_$T(1)) - 1);
  return size > fr_fraction_mask_$T() ? size : raised - fr_bits_$T(0.5f);
}

//@ own: binade_$T
// |x| = significand * 2^binade, with the significand in [1, 2).
FN int $0($T x) { return (int)(fr_normal_bits_$T(x) >> fr_fraction_bits_$T()) - fr_bias_$T(); }

//@ own: significand_$T
FN $T $0($T x) { return fr_as_$T((fr_normal_bits_$T(x) & fr_fraction_mask_$T()) | fr_bits_$T(1)); }

//@ own: whole_significand_$T
FN $U $0($T x) { return (fr_normal_bits_$T(x) & fr_fraction_mask_$T()) + fr_fraction_mask_$T() + 1; }

//@ own: scale_$T
// x * 2^n, for an x near 1 and an n of up to twice the range of exponents.
FN $T $0($T x, int n) { return x * fr_two_to_$T(n >> 1) * fr_two_to_$T(n - (n >> 1)); }

//@ own: scale_rounded_$T
// An ordinary x times 2^n. The sign of what was lost in rounding x keeps a denormal from being rounded twice.
FN $T $0($T x, $T lost, int n) {
  int field = fr_binade_$T(x) + n + fr_bias_$T();
  int shift = 2 + (int)fr_s_clamp_u32(1 - field, 0, fr_fraction_bits_$T() + 3);
  $U digits = (fr_whole_significand_$T(x) << 2) + (lost == 0 ? 0 : (lost < 0) == (x < 0) ? 1 : -1);
  digits = (digits + (($U)1 << (shift - 1)) - 1 + (digits >> shift & 1)) >> shift;
  $U size = (($U)(field > 0 ? field - 1 : 0) << fr_fraction_bits_$T()) + digits;
  size = field > 2 * fr_bias_$T() ? fr_bits_$T(fr_infinity_$T()) : size;
  return fr_times_sign_$T(fr_as_$T(size), x);
}

//@ own: ldexp_$T
FN $T $0($T x, s32 n) {
  return fr_is_ordinary_$T(x) ? fr_scale_rounded_$T(x, 0, fr_s_clamp_u32(n, -4096, 4096)) : x;
}

//@ own: frexp_$T
FN $T $0($T x) { return fr_is_ordinary_$T(x) ? fr_copysign_$T(fr_significand_$T(x) * 0.5f, x) : x; }

//@ own: exponent_$T
FN u32 $0($T x) { return fr_is_ordinary_$T(x) ? fr_binade_$T(x) + 1 : 0; }

//@ own: ilogb_$T
FN u32 $0($T x) { return fr_is_ordinary_$T(x) ? (u32)fr_binade_$T(x) : x == 0 ? 0x80000000u : 0x7fffffffu; }

//@ own: logb_$T
FN $T $0($T x) { return fr_is_ordinary_$T(x) ? ($T)fr_binade_$T(x) : x == 0 ? -fr_infinity_$T() : fr_fabs_$T(x); }

//@ own: nextafter_$T
FN $T $0($T x, $T y) {
  $T next = fr_as_$T(fr_bits_$T(x) + ((x < y) == (x > 0) ? 1 : -1));
  return x != x || y != y ? x + y : x == y ? y : x == 0 ? fr_times_sign_$T(fr_as_$T(1), y) : next;
}
