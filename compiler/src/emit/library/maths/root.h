// Square and cube roots.

//@ own: refine_rsqrt_$T
// One step of Newton's method.
FN $T $0($T x, $T estimate) { return fr_mad_$T(fr_mad_$T(-x * estimate, estimate, 1), 0.5f * estimate, estimate); }

//@ own: rough_rsqrt_f32
// Good to 22 bits, for a moderate x.
FN f32 $0(f32 x) { return fr_native_rsqrt_f32(x); }

//@ own: rough_rsqrt_f64
// Good to 43 bits.
FN f64 $0(f64 x) { return fr_refine_rsqrt_f64(x, fr_rough_rsqrt_f32((f32)x)); }

//@ own: without_fours_$T
// |x| over the power of four that leaves it in [1, 4).
FN $T $0($T x) { return fr_significand_$T(x) * (fr_binade_$T(x) & 1 ? 2.0f : 1.0f); }

//@ own: sqrt_$T
// Correctly rounded.
FN $T $0($T x) {
  $T scale = 1;
  if (!fr_is_moderate_$T(x)) {
    if (!fr_is_positive_$T(x)) return fr_is_zero_$T(x) || x > 0 ? x + x : fr_nan_$T();
    scale = fr_two_to_$T(fr_binade_$T(x) >> 1), x = fr_without_fours_$T(x);
  }
  $T inverse = fr_rough_rsqrt_$T(x), root = x * inverse;
  root = fr_mad_$T(fr_residual_$T(x, root, root), 0.5f * inverse, root);
  // Tuckerman's test: the nearest root has root * below < x <= root * above.
  $T rest = fr_residual_$T(x, root, root);
  $T above = fr_as_$T(fr_bits_$T(root) + 1), below = fr_as_$T(fr_bits_$T(root) - 1);
  return scale * (rest > root * (above - root) ? above : rest <= root * (below - root) ? below : root);
}

//@ own: rsqrt_$T
FN $T $0($T x) {
  $T scale = 1;
  if (!fr_is_moderate_$T(x)) {
    if (fr_is_zero_$T(x)) return fr_copysign_$T(fr_infinity_$T(), x);
    if (!fr_is_positive_$T(x)) return x > 0 ? 0 : fr_nan_$T();
    scale = fr_two_to_$T(-(fr_binade_$T(x) >> 1)), x = fr_without_fours_$T(x);
  }
  $T estimate = fr_rough_rsqrt_$T(x);
  $T rest = fr_mad_$T(-fr_product_error_$T(x, estimate), estimate, fr_residual_$T(1, x * estimate, estimate));
  return scale * fr_mad_$T(rest, 0.5f * estimate, estimate);
}

//@ own: hypot_$T
FN $T $0($T x, $T y) {
  // Scaling the larger to about 1 keeps the squares in range.
  int field = fr_u_max_$U(fr_bits_$T(x) << 1, fr_bits_$T(y) << 1) >> (fr_fraction_bits_$T() + 1);
  int exponent = (int)fr_s_clamp_u32(field, 1, 2 * fr_bias_$T() - 1) - fr_bias_$T();
  $T a = x * fr_two_to_$T(-exponent), b = y * fr_two_to_$T(-exponent);
  $T size = fr_sqrt_$T(fr_mad_$T(a, a, b * b)) * fr_two_to_$T(exponent);
  return fr_is_inf_$T(x) || fr_is_inf_$T(y) ? fr_infinity_$T() : size;
}

//@ own: cbrt_f32 cbrt_f64
FN $T $0($T x) {
  // The offset makes the division round down.
  int thirds = (int)((u32)(fr_binade_$T(x) + 3000) / 3) - 1000, spare = fr_binade_$T(x) - 3 * thirds;
  $T significand = fr_significand_$T(x), cube = significand * fr_two_to_$T(spare);
  $T root = fr_cbrt_estimate_$T(significand) * (spare == 0 ? 1 : spare == 1 ? fr_cbrt_2_$T() : fr_cbrt_4_$T());
  $T square = root * root, rest = fr_mad_$T(-fr_product_error_$T(root, root), root, fr_residual_$T(cube, square, root));
  root = fr_mad_$T(rest, fr_rough_reciprocal_$T(3 * square), root);
  return fr_is_ordinary_$T(x) ? fr_copysign_$T(root * fr_two_to_$T(thirds), x) : x;
}
