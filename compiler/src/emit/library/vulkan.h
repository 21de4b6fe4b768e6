// What the rest of the library stands on in a Vulkan shader. A function with no body is an operation.

//@ vulkan: bits_$T
FN $U $0($T x);

//@ vulkan: as_$T
FN $T $0($U bits);

//@ vulkan: native_negate_$T native_floor_$T native_ceil_$T native_trunc_$T native_rint_$T native_rsqrt_$T native_popcount_u32 native_highest_bit_u32 native_reverse_u32
FN $T $0($T x);

//@ vulkan: native_divide_$T native_mul_hi_u32
FN $T $0($T x, $T y);

//@ vulkan: native_fma_$T
FN $T $0($T x, $T y, $T z);

//@ vulkan: mad_$T
FN $T $0($T x, $T y, $T z) { return fr_native_fma_$T(x, y, z); }

//@ vulkan: fuses_$T
FN bool $0(void) { return 0; }

//@ fused: fuses_$T
FN bool $0(void) { return 1; }

//@ vulkan: negate_$T
// A driver's own negation and absolute value may lose the sign of a NaN.
FN $T $0($T x) { return fr_as_$T(fr_bits_$T(x) ^ ($U)1 << ($N - 1)); }

//@ vulkan: fabs_$T
FN $T $0($T x) { return fr_as_$T(fr_bits_$T(x) & ($U)-1 >> 1); }

//@ vulkan: copysign_$T
FN $T $0($T x, $T y) { return fr_as_$T(fr_bitselect_$U(fr_bits_$T(y), fr_bits_$T(x), ($U)-1 >> 1)); }

//@ vulkan: floor_$T ceil_$T trunc_$T rint_$T
// Vulkan does not say which zero these give.
FN $T $0($T x) { return fr_copysign_$T(fr_native_$B_$T(x), x); }

//@ misrounding: rint_f64
// No double from 2^52 up has a fraction, so the addition rounds.
FN f64 $0(f64 x) {
  f64 size = fr_fabs_f64(x);
  return fr_copysign_f64(size < 0x1p52 ? size + 0x1p52 - 0x1p52 : size, x);
}

//@ misrounding: floor_f64
FN f64 $0(f64 x) { f64 near = fr_rint_f64(x); return near > x ? near - 1 : near; }

//@ misrounding: ceil_f64
FN f64 $0(f64 x) { return fr_negate_f64(fr_floor_f64(fr_negate_f64(x))); }

//@ misrounding: trunc_f64
FN f64 $0(f64 x) { return fr_copysign_f64(fr_floor_f64(fr_fabs_f64(x)), x); }

//@ vulkan: popcount_$I
FN $T $0($T x) { return fr_native_popcount_u32(x) + ($N > 32 ? fr_native_popcount_u32((u64)x >> 32) : 0); }

//@ vulkan: clz_$I
// The highest bit of zero is -1.
FN $T $0($T x) {
  u32 high = $N > 32 ? (u64)x >> 32 : 0;
  return $N - 1 - (high ? 32 + fr_native_highest_bit_u32(high) : fr_native_highest_bit_u32(x));
}

//@ vulkan: reverse_$I
FN $T $0(u64 x) { return ((u64)fr_native_reverse_u32(x) << 32 | fr_native_reverse_u32(x >> 32)) >> (64 - $N); }

//@ vulkan: u_mul_hi_u32
FN u32 $0(u32 a, u32 b) { return fr_native_mul_hi_u32(a, b); }

//@ vulkan: u_mul_hi_u64
FN u64 $0(u64 a, u64 b) {
  u64 a_low = (u32)a, a_high = a >> 32, b_low = (u32)b, b_high = b >> 32;
  u64 first = a_high * b_low + (a_low * b_low >> 32), second = a_low * b_high + (u32)first;
  return a_high * b_high + (first >> 32) + (second >> 32);
}

//@ vulkan: u_div_u64
// No GPU divides 64 bits, and most operands are indices that fit 32.
FN u64 $0(u64 a, u64 b) { if ((a | b) >> 32) return a / b; return (u32)a / (u32)b; }

//@ vulkan: s_div_u64
FN u64 $0(u64 a, u64 b) { if ((a | b) >> 32) return (s64)a / (s64)b; return (u32)a / (u32)b; }

//@ vulkan: copy_$I
FN void $0(ptr to, ptr from, u64 size) { for (u64 at = 0; at < size; at += $N / 8) *($T *)(to + at) = *($T *)(from + at); }

//@ vulkan: fill_$I
FN void $0(ptr to, $T word, u64 size) { for (u64 at = 0; at < size; at += $N / 8) *($T *)(to + at) = word; }

//@ vulkan: copy_strided
FN void $0(ptr to, u64 to_stride, ptr from, u64 from_stride, u64 size, u64 first, u64 count, u64 step) {
  for (u64 i = first; i < count; i += step) {
    ptr target = to + i * to_stride, source = from + i * from_stride;
    if (size % 4 || ((u64)target | (u64)source) % 4) fr_copy_u8(target, source, size);
    else fr_copy_u32(target, source, size);
  }
}

//@ vulkan: native_ballot
FN u64 $0(bool holds);

//@ vulkan: native_shuffle_$T
FN $T $0($T x, u32 from);

//@ vulkan: gather_$O_$T
// Combines the values of the active lanes that are wanted. All lanes go round together.
FN $T $0($T x, $T total, u64 wanted) {
  for (u64 rest = fr_native_ballot(1); rest; rest &= rest - 1) {
    u32 from = fr_ctz_u64(rest);
    $T theirs = fr_native_shuffle_$T(x, from);
    total = wanted >> from & 1 ? fr_$O_$T(total, theirs) : total;
  }
  return total;
}

//@ vulkan: text_length
FN u64 $0(ptr text, u32 most) {
  u32 length = 0;
  if ((u64)text)
    while (length < most) {
      if (!text[length]) break;
      length++;
    }
  return length;
}

//@ vulkan: reserve_record
// The offset of a new record among the log's, or all ones if there is no room.
FN u32 $0(ptr asked, ptr written, u32 size, u32 room) {
  // Without this the count could wrap.
  if (fr_atomic_load_u32(asked, 0) > room) return -1;
  u32 at = fr_atomic_add_u32(asked, size, 0);
  if (at > room || size > room - at) return -1;
  fr_atomic_u_max_u32(written, at + size, 0);
  return at;
}
