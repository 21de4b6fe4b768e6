// Operations across the lanes of a lane group.
// An array has an element for each lane, and at least 32. Lanes past those are read only if one is active.
// Only the elements of the lanes in `active` mean anything, and only those are written.

//@ c: each_active
#define EACH_ACTIVE for (u64 rest = active, lane; rest && (lane = __builtin_ctzll(rest), 1); rest &= rest - 1)

//@ c: run_end
FN int $0(int from, int to, u32 more) { return __builtin_expect(more < (u32)(to - from), 0) ? from + more + 1 : to; }

//@ c: prefetch
// Asks for what a load will read four iterations on, if it keeps its stride.
FN void $0(ptr *last, ptr address, int bytes) {
  const u64 ahead = (u64)address + 4 * ((u64)address - (u64)*last);
  for (int at = 0; at < bytes && at < 256; at += 64) __builtin_prefetch((ptr)(ahead + at));
  *last = address;
}

//@ c: prefetch_vectors
FN void $0(ptr *last, const ptr *address, int lanes) {
  for (int from = 0; from < lanes; from += 16) fr_prefetch(last + from / 16, address[from], 1);
}

//@ c: first_stop
FN u32 $0(const u32 *stops, int lanes) {
  u32 first = -1;
  for (int lane = 0; lane < lanes; lane++) first = stops[lane] < first ? stops[lane] : first;
  return first;
}

//@ c: lanes_at
FN u64 $0(const u32 *stops, u32 stop, u64 all_lanes) {
  u32 low = 0, high = 0;
  for (int lane = 0; lane < 32; lane++) low |= (u32)(stops[lane] == stop) << lane;
  if (all_lanes >> 32)
    for (int lane = 0; lane < 32; lane++) high |= (u32)(stops[32 + lane] == stop) << lane;
  return ((u64)high << 32 | low) & all_lanes;
}

//@ c: ballot
FN u64 $0(const bool *holds, u64 active) {
  u64 mask = 0;
  // The product gathers the low bits of eight bytes in its top byte.
  for (int at = 0; at < (active >> 32 ? 64 : 32); at += 8)
    mask |= (fr_load_u64((ptr)holds + at) & 0x0101010101010101) * 0x0102040810204080 >> 56 << at;
  return mask & active;
}

//@ c: spread_$T
// Needs fr_each_active.
FN void $0($T *result, $T x, u64 active) { EACH_ACTIVE result[lane] = x; }

//@ c: shuffle_$T
// Needs fr_each_active.
FN void $0($T *result, const $T *x, const u32 *from, u64 active) { EACH_ACTIVE result[lane] = x[from[lane]]; }

//@ c: reduce_$O_$T
FN $T $0(const $T *x, $T identity, u64 active) {
  $T total = fr_reduce32_$O_$T(x, identity, active);
  return active >> 32 ? fr_$O_$T(total, fr_reduce32_$O_$T(x + 32, identity, active >> 32)) : total;
}

//@ c: reduce32_$O_$T
// Needs fr_each_active.
FN $T $0(const $T *x, $T total, u32 active) {
  if (~active) {
    EACH_ACTIVE total = fr_$O_$T(total, x[lane]);
    return total;
  }
  $T part[8];
  VECTOR_FOR (int i = 0; i < 8; i++) part[i] = fr_$O_$T(fr_$O_$T(x[i], x[i + 8]), fr_$O_$T(x[i + 16], x[i + 24]));
  for (int i = 0; i < 4; i++) part[i] = fr_$O_$T(part[i], part[i + 4]);
  return fr_$O_$T(fr_$O_$T(part[0], part[2]), fr_$O_$T(part[1], part[3]));
}

//@ c: clusters_$O_$T
FN void $0($T *result, const $T *x, $T identity, u32 size, u64 active) {
  for (u32 first = 0; first < 64 && active >> first; first += size) {
    u64 cluster = active & fr_low_bits(size) << first;
    fr_spread_$T(result, fr_reduce_$O_$T(x, identity, cluster), cluster);
  }
}

//@ c: inclusive_$O_$T
// Needs fr_each_active.
FN void $0($T *result, const $T *x, $T total, u64 active) { EACH_ACTIVE result[lane] = total = fr_$O_$T(total, x[lane]); }

//@ c: exclusive_$O_$T
// Needs fr_each_active.
FN void $0($T *result, const $T *x, $T total, u64 active) {
  EACH_ACTIVE {
    result[lane] = total;
    total = fr_$O_$T(total, x[lane]);
  }
}

//@ c: list_local_ids
OUTLINED void $0(u32 *ids, const struct launch *launch, int dimension) {
  for (u32 z = 0; z < launch->size[2]; z++)
    for (u32 y = 0; y < launch->size[1]; y++)
      for (u32 x = 0; x < launch->size[0]; x++) *ids++ = dimension == 0 ? x : dimension == 1 ? y : z;
}
