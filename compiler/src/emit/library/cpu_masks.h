// Masks, which have a bit for each lane. Arrays are worked on in vectors of 16 lanes, whole.

//@ c: masks
// Needs fr_after_run and fr_expand_mask.
// A run has only active lanes, so in one `BLEND` keeps nothing, and never reads the global `on`.
#define ACTIVE_RUNS \
  for (u64 rest = active, blends = 0; rest; rest = 0) \
    for (int from, to, lane; rest && (lane = from = __builtin_ctzll(rest), to = fr_after_run(rest), 1); rest &= -2ull << (to - 1))
#define EACH_VECTOR for (int from = 0; from < lanes; from += 16) if (active >> from & 0xffff)
#define WHOLE_VECTORS(...) EACH_VECTOR VECTOR_FOR (int lane = from; lane != from + 16; lane++) __VA_ARGS__
#define BLENDED_LANES(...) EACH_VECTOR { \
  const bool blends = 1; \
  u32 on[16]; \
  fr_expand_mask(on, active >> from); \
  VECTOR_FOR (int lane = from; lane != from + 16; lane++) __VA_ARGS__ }
#define BLEND(old, ...) ({ __typeof__(old) kept = (old), fresh = (__VA_ARGS__); blends && !on[lane - from] ? kept : fresh; })
static const u32 on[16];

//@ c: after_run
// The end of the lowest run of lanes.
FN int $0(u64 mask) { return (mask += mask & -mask) ? __builtin_ctzll(mask) : 64; }

//@ c: expand_mask
FN void $0(u32 *on, u32 mask) {
  static const u32 bits[16] = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
  for (int lane = 0; lane < 16; lane++) on[lane] = mask & bits[lane];
}

//@ c: true_lanes
// Each element of `holds` is 0 or all ones.
FN u64 $0(const u32 *holds, u64 active) {
  u64 mask = 0;
  for (int from = 0; from < 64 && active >> from; from += 16) {
    u32 bits = 0;
#if defined __AVX512DQ__
    bits = __builtin_ia32_cvtd2mask512(*(int __attribute__((vector_size(64))) *)(holds + from));
#elif defined __AVX__
    for (int at = 0; at < 16; at += 8) bits |= __builtin_ia32_movmskps256(*(f32 __attribute__((vector_size(32))) *)(holds + from + at)) << at;
#else
    for (int at = 0; at < 16; at++) bits |= holds[from + at] & 1 << at;
#endif
    mask |= (u64)bits << from;
  }
  return mask & active;
}

//@ c: below_$I
// The lanes at which a count from `first` is under the limit. It may wrap.
FN u64 $0($T first, $T limit) {
  const $T wrap = -first;
  return (first < limit ? fr_low_bits(limit - first) : 0) | (wrap - 1 < 63 ? fr_low_bits(limit) << wrap : 0);
}

//@ c: at_$I
FN u64 $0($T first, $T limit) { return limit - first < 64 ? 1ull << (limit - first) : 0; }
