// Integer functions. Those that begin with s_ read their arguments as signed.

//@ all: add_$T
FN $T $0($T a, $T b) { return a + b; }

//@ all: mul_$T
FN $T $0($T a, $T b) { return 1u * a * b; }

//@ all: and_$I
FN $T $0($T a, $T b) { return a & b; }

//@ all: or_$I
FN $T $0($T a, $T b) { return a | b; }

//@ all: xor_$I
FN $T $0($T a, $T b) { return a ^ b; }

//@ c: u_div_$I
FN $T $0($T a, $T b) { return b ? a / b : 0; }

//@ c: u_rem_$I
FN $T $0($T a, $T b) { return b ? a % b : 0; }

//@ c: s_div_$I
FN $T $0($T a, $T b) { return ($T)(b + 1) > 1 ? ($S)a / ($S)b : -a & b; }

//@ c: s_rem_$I
FN $T $0($T a, $T b) { return ($T)(b + 1) > 1 ? ($S)a % ($S)b : 0; }

//@ all: u_min_$I
FN $T $0($T a, $T b) { return b < a ? b : a; }

//@ all: u_max_$I
FN $T $0($T a, $T b) { return a < b ? b : a; }

//@ all: s_min_$I
FN $T $0($S a, $S b) { return b < a ? b : a; }

//@ all: s_max_$I
FN $T $0($S a, $S b) { return a < b ? b : a; }

//@ all: u_clamp_$I
FN $T $0($T x, $T low, $T high) { return fr_u_min_$T(fr_u_max_$T(x, low), high); }

//@ all: s_clamp_$I
FN $T $0($T x, $T low, $T high) { return fr_s_min_$T(fr_s_max_$T(x, low), high); }

//@ all: s_abs_$I
FN $T $0($T x) { return ($S)x < 0 ? -x : x; }

//@ all: u_abs_diff_$I
FN $T $0($T a, $T b) { return a < b ? b - a : a - b; }

//@ all: s_abs_diff_$I
FN $T $0($T a, $T b) { return ($S)a < ($S)b ? b - a : a - b; }

//@ all: s_limit_$I
FN $T $0(bool negative) { return (($T)-1 >> 1) + negative; }

//@ all: u_add_sat_$I
FN $T $0($T a, $T b) { $T sum = a + b; return sum < a ? ($T)-1 : sum; }

//@ all: u_sub_sat_$I
FN $T $0($T a, $T b) { return a < b ? 0 : a - b; }

//@ all: s_add_sat_$I
FN $T $0($T a, $T b) { $T r = a + b; return ($S)((r ^ a) & (r ^ b)) < 0 ? fr_s_limit_$T(($S)a < 0) : r; }

//@ all: s_sub_sat_$I
FN $T $0($T a, $T b) { $T r = a - b; return ($S)((r ^ a) & (a ^ b)) < 0 ? fr_s_limit_$T(($S)a < 0) : r; }

//@ all: u_hadd_$I
FN $T $0($T a, $T b) { return (a >> 1) + (b >> 1) + (a & b & 1); }

//@ all: s_hadd_$I
FN $T $0($S a, $S b) { return (a >> 1) + (b >> 1) + (a & b & 1); }

//@ all: u_rhadd_$I
FN $T $0($T a, $T b) { return (a >> 1) + (b >> 1) + ((a | b) & 1); }

//@ all: s_rhadd_$I
FN $T $0($S a, $S b) { return (a >> 1) + (b >> 1) + ((a | b) & 1); }

//@ all: u_mul_hi_$I
FN $T $0($T a, $T b) { return (u64)a * b >> $N; }

//@ all: s_mul_hi_$I
FN $T $0($S a, $S b) { return (s64)a * b >> $N; }

//@ c: u_mul_hi_u64
FN u64 $0(u64 a, u64 b) { return (unsigned __int128)a * b >> 64; }

//@ gpu: u_mul_hi_u64
FN u64 $0(u64 a, u64 b) { return __umul64hi(a, b); }

//@ all: s_mul_hi_u64
FN u64 $0(u64 a, u64 b) { return fr_u_mul_hi_u64(a, b) - ((s64)a < 0 ? b : 0) - ((s64)b < 0 ? a : 0); }

//@ all: u_mad_hi_$I
FN $T $0($T a, $T b, $T c) { return fr_u_mul_hi_$T(a, b) + c; }

//@ all: s_mad_hi_$I
FN $T $0($T a, $T b, $T c) { return fr_s_mul_hi_$T(a, b) + c; }

//@ all: u_mad_sat_$I
FN $T $0($T a, $T b, $T c) { return fr_u_mul_hi_$T(a, b) ? ($T)-1 : fr_u_add_sat_$T(fr_mul_$T(a, b), c); }

//@ all: s_mad_sat_$I
FN $T $0($T a, $T b, $T c) {
  $T low = fr_mul_$T(a, b) + c;
  $S high = fr_s_mul_hi_$T(a, b) + (low < c) - (($S)c < 0);
  return high == ($S)low >> ($N - 1) ? low : fr_s_limit_$T(high < 0);
}

//@ all: long_division
// The low word of the quotient of two 128-bit numbers.
OUTLINED u64 $0(u64 low, u64 high, u64 by_low, u64 by_high) {
  u64 rest_low = 0, rest_high = 0;
  for (int bit = 0; bit < 128; bit++) {
    bool overflows = rest_high >> 63;
    rest_high = rest_high << 1 | rest_low >> 63, rest_low = rest_low << 1 | high >> 63;
    high = high << 1 | low >> 63, low <<= 1;
    if (overflows || rest_high > by_high || (rest_high == by_high && rest_low >= by_low))
      rest_high -= by_high + (rest_low < by_low), rest_low -= by_low, low |= 1;
  }
  return low;
}

//@ all: quotient_low_u64
FN u64 $0(u64 low, u64 high, u64 by_low, u64 by_high) {
  return high || by_high || !by_low ? fr_long_division(low, high, by_low, by_high) : low / by_low;
}

//@ all: quotient_high_u64
FN u64 $0(u64 low, u64 high, u64 by_low, u64 by_high) { return by_high || !by_low ? 0 : high / by_low; }

//@ all: bitselect_$I
FN $T $0($T a, $T b, $T mask) { return (a & ~mask) | (b & mask); }

//@ all: rotate_$I
FN $T $0($T x, $T count) { return x << (count & ($N - 1)) | x >> (-count & ($N - 1)); }

//@ c: popcount_$I
FN $T $0($T x) { return $N > 32 ? __builtin_popcountll(x) : __builtin_popcount(x); }

//@ gpu: popcount_$I
FN $T $0($T x) { return $N > 32 ? __popcll(x) : __popc(x); }

//@ c hip: clz_$I
FN $T $0($T x) { return x ? __builtin_clzll(x) - (64 - $N) : $N; }

//@ cuda: clz_$I
FN $T $0($T x) { return $N > 32 ? __clzll(x) : __clz(x) - (32 - $N); }

//@ all: ctz_$I
FN $T $0($T x) { return fr_popcount_$T(~x & (x - 1)); }

//@ c: reverse_$I
FN $T $0(u64 x) {
  x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
  x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
  x = (x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f);
  return __builtin_bswap64(x) >> (64 - $N);
}

//@ gpu: reverse_$I
FN $T $0(u64 x) { return __brevll(x) >> (64 - $N); }

//@ all: low_bits
FN u64 $0(u64 count) { return count < 64 ? (1ull << count) - 1 : ~0ull; }

//@ all: insert_field_$I
FN $T $0($T x, u64 field, $T offset, $T count) {
  return fr_bitselect_$T(x, field << (offset & 63), fr_low_bits(count) << (offset & 63));
}

//@ all: u_field_$I
FN $T $0(u64 x, $T offset, $T count) { return x >> (offset & 63) & fr_low_bits(count); }

//@ all: s_field_$I
FN $T $0($T x, $T offset, $T count) {
  u64 sign = fr_low_bits(count) ^ fr_low_bits(count) >> 1;
  return (fr_u_field_$T(x, offset, count) ^ sign) - sign;
}
