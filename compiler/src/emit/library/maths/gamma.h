// The gamma function and its logarithm. Below 8 in size, gamma(x + 1) = x gamma(x) brings x near 1 or 2.

//@ own: rising_product_$T
// x (x + 1) (x + 2) and so on, with that many factors.
FN $T $0($T x, int factors) {
  $T product = 1;
  for (int at = 0; at < factors; at++, x += 1) product *= x;
  return product;
}

//@ own: is_gamma_pole_$T
FN bool $0($T x) { return x <= 0 && fr_rint_$T(x) == x; }

//@ own: stirling_$T
// log |gamma(x)| as a pair, for |x| from 8 to 2^60.
FN $T $0($T x, $T *low) {
  $T size = fr_fabs_$T(x), inverse = fr_ratio_$T(1, size), log_low, sum_low;
  $T log = fr_pair_log_$T(size, &log_low);
  $T sum = fr_pair_product_$T(size - 0.5f, fr_ordered_sum_error_$T(size, -0.5f), log, log_low, &sum_low);
  $T series = fr_mad_$T(inverse, fr_stirling_series_$T(inverse * inverse), fr_stirling_constant_low_$T());
  sum = fr_pair_sum_$T(sum, sum_low, -size, 0, &sum_low);
  sum = fr_pair_sum_$T(sum, sum_low, fr_stirling_constant_high_$T(), series, &sum_low);
  if (x < 0) {
    // The reflection formula: gamma(x) gamma(-x) = -pi / (x sin(pi x)).
    log = fr_pair_log_$T(size * fr_sinpi_$T(size) * fr_inverse_pi_$T(), &log_low);
    sum = fr_pair_sum_$T(-sum, -sum_low, -log, -log_low, &sum_low);
  }
  *low = sum_low;
  return sum;
}

//@ own: tgamma_$T
FN $T $0($T x) {
  if (x != x || fr_is_gamma_pole_$T(x)) return x == 0 ? fr_copysign_$T(fr_infinity_$T(), x) : fr_nan_$T();
  if (fr_fabs_$T(x) >= 8) {
    $T low;
    $T log = fr_stirling_$T(fr_at_most_$T(x, 200), &low), size = fr_pair_exp_$T(log, low);
    return x < 0 && fr_floor_$T(x) != 2 * fr_floor_$T(0.5f * x) ? -size : size;
  }
  $T whole = fr_rint_$T(x), rest = x - whole, inverse = fr_mad_$T(rest, fr_gamma_series_$T(rest), 1);
  $T product = fr_rising_product_$T(whole > 0 ? rest + 1 : x, (int)fr_fabs_$T(whole - 1));
  return (whole > 0 ? product : 1) / (whole > 0 ? inverse : inverse * product);
}

//@ own: lgamma_$T
// Near its zeros below -2, only the absolute error is small.
FN $T $0($T x) {
  if (fr_is_gamma_pole_$T(x)) return fr_infinity_$T();
  if (!(x < 0x1p60f)) return x * (fr_log_$T(x) - 1);
  $T low;
  if (fr_fabs_$T(x) >= 8) return fr_stirling_$T(x, &low);
  $T whole = fr_rint_$T(x), rest = x - whole;
  if (whole >= 2) return rest * fr_lgamma_series_$T(rest) + fr_log_$T(fr_rising_product_$T(rest + 2, (int)whole - 2));
  $T product = fr_fabs_$T(fr_rising_product_$T(x, 1 - (int)whole));
  return x == 1 ? 0 : -fr_log1p_$T(rest * fr_gamma_series_$T(rest)) - fr_log_$T(product);
}
