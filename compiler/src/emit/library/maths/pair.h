// The errors of rounding, and arithmetic on pairs: numbers that are held as a float and a far smaller low part.

//@ all: sum_error_$T
// What x + y loses (Knuth).
FN $T $0($T x, $T y) {
  $T sum = x + y, share = sum - x;
  return (x - (sum - share)) + (y - share);
}

//@ own: ordered_sum_error_$T
// The same, where x is zero or the larger (Dekker).
FN $T $0($T x, $T y) { return (x - (x + y)) + y; }

//@ all: odd_sum_$T
// x + y, rounded to odd. Rounding that to two or more bits fewer is as good as rounding once.
FN $T $0($T x, $T y) {
  $T sum = x + y, lost = fr_sum_error_$T(x, y);
  return fr_fabs_$T(lost) > 0 ? fr_as_$T((fr_bits_$T(sum) - ((lost < 0) != (sum < 0))) | 1) : sum;
}

//@ own: upper_half_$T
// x, rounded to half its digits.
FN $T $0($T x) {
  $U unit = ($U)2 << fr_fraction_bits_$T() / 2;
  return fr_as_$T((fr_bits_$T(x) + unit / 2) & ~(unit - 1));
}

//@ own: product_error_$T
// What x * y loses (Dekker), unless that is denormal.
FN $T $0($T x, $T y) {
  if (fr_fuses_$T()) return fr_native_fma_$T(x, y, -(x * y));
  $T x_high = fr_upper_half_$T(x), x_low = x - x_high, y_high = fr_upper_half_$T(y), y_low = y - y_high;
  return x_high * y_high - x * y + x_high * y_low + x_low * y_high + x_low * y_low;
}

//@ own: residual_$T
// z - x * y, rounded once if the two terms are close.
FN $T $0($T z, $T x, $T y) {
  if (fr_fuses_$T()) return fr_native_fma_$T(-x, y, z);
  return z - x * y - fr_product_error_$T(x, y);
}

//@ own: pair_sum_$T
FN $T $0($T x, $T x_low, $T y, $T y_low, $T *low) {
  $T sum = x + y, rest = fr_sum_error_$T(x, y) + (x_low + y_low);
  *low = fr_ordered_sum_error_$T(sum, rest);
  return sum + rest;
}

//@ own: pair_product_$T
FN $T $0($T x, $T x_low, $T y, $T y_low, $T *low) {
  *low = fr_mad_$T(x, y_low, fr_mad_$T(x_low, y, fr_product_error_$T(x, y)));
  return x * y;
}
