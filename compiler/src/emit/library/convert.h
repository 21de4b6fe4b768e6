// Conversions, and halves.

//@ all: bits_$T
FN $U $0($T x) { $U bits; COPY(&bits, &x, sizeof x); return bits; }

//@ all: as_$T
FN $T $0($U bits) { $T x; COPY(&x, &bits, sizeof x); return x; }

//@ all: to_int_$T
// Out of range, C's conversion is undefined. These give what x86 gives.
FN u32 $0($T x) { return (s32)(fr_fabs_$T(x) < 2147483648.0f ? x : -2147483648.0f); }

//@ all: to_long_$T
FN u64 $0($T x) { return (s64)(fr_fabs_$T(x) < 9223372036854775808.0f ? x : -9223372036854775808.0f); }

//@ all: to_unsigned_long_$T
FN u64 $0($T x) {
  bool high = x >= 9223372036854775808.0f;
  return fr_to_long_$T(high ? x - 9223372036854775808.0f : x) ^ (u64)high << 63;
}

//@ c vulkan: from_half_u16
FN f32 $0(u32 half) {
  u32 size = half & 0x7fff, normal = (size << 13) + 0x38000000, subnormal = fr_bits_f32((s32)size * 0x1p-24f);
  return fr_as_f32((half & 0x8000) << 16 | (size >= 0x7c00 ? normal + 0x38000000 : size >= 0x400 ? normal : subnormal));
}

//@ c vulkan: to_half_f32
FN u16 $0(f32 x) {
  u32 size = fr_bits_f32(x) & 0x7fffffff, normal = (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
  // The last place of a float just above 0.5 is the smallest half.
  u32 subnormal = fr_bits_f32(fr_as_f32(size) + 0.5f) - 0x3f000000;
  u32 half = size > 0x7f800000 ? 0x7e00 : size >= 0x47800000 ? 0x7c00 : size >= 0x38800000 ? normal : subnormal;
  return (fr_bits_f32(x) >> 16 & 0x8000) | half;
}

//@ cuda: from_half_u16
// The instructions lose the sign of a NaN.
FN f32 $0(u16 half) { f32 x; asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(half)); return fr_as_f32(fr_bits_f32(x) | (half & 0x8000u) << 16); }

//@ cuda: to_half_f32
FN u16 $0(f32 x) { u16 half; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(x)); return half | (fr_bits_f32(x) >> 16 & 0x8000); }

//@ hip: from_half_u16
FN f32 $0(u16 half) { return __builtin_bit_cast(_Float16, half); }

//@ hip: to_half_f32
FN u16 $0(f32 x) { return __builtin_bit_cast(u16, (_Float16)x); }

//@ all: to_half_f64
// Rounding to odd on the way keeps the second rounding right.
FN u16 $0(f64 x) {
  f32 near = x;
  u32 bits = fr_bits_f32(near) - (fr_fabs_f32(near) > fr_fabs_f64(x));
  return fr_to_half_f32(fr_as_f32(bits | (near != x)));
}

//@ all: quantize_$T
FN $T $0($T x) {
  f32 half = fr_from_half_u16(fr_to_half_$T(x));
  return fr_fabs_f32(half) < 1.0f / 16384 ? fr_copysign_f32(0, half) : half;
}

//@ all: next_half_$I
FN $T $0($T x, $T y) {
  f32 from = fr_from_half_u16(x), to = fr_from_half_u16(y);
  if (from != from || to != to) return 0x7e00;
  return from == to ? y : from == 0 ? (y & 0x8000) | 1 : (from < to) == (from > 0) ? x + 1 : x - 1;
}

//@ all: half_add_u16
FN u16 $0(u16 x, u16 y) { return fr_to_half_f32(fr_from_half_u16(x) + fr_from_half_u16(y)); }

//@ all: half_min_u16
FN u16 $0(u16 x, u16 y) { return fr_to_half_f32(fr_fmin_f32(fr_from_half_u16(x), fr_from_half_u16(y))); }

//@ all: half_max_u16
FN u16 $0(u16 x, u16 y) { return fr_to_half_f32(fr_fmax_f32(fr_from_half_u16(x), fr_from_half_u16(y))); }

//@ all: to_bfloat_f32
FN u16 $0(f32 x) { u32 bits = fr_bits_f32(x); return x != x ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16; }
