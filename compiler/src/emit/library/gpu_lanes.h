// Collectives of a warp. Every lane in `active` calls them, with that same mask.

//@ cuda: active_lanes
FN Lanes $0() { return __activemask(); }

//@ hip: active_lanes
FN Lanes $0() { return __ballot(1); }

//@ cuda: lane_barrier
FN void $0(Lanes active) { __syncwarp(active); }

//@ hip: lane_barrier
FN void $0(Lanes active) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

//@ cuda: ballot
FN u64 $0(bool holds, Lanes active) { return __ballot_sync(active, holds); }

//@ hip: ballot
FN u64 $0(bool holds, Lanes active) { return __ballot(holds); }

//@ cuda: shuffle_u32
FN u32 $0(u32 x, u32 from, Lanes active) { return __shfl_sync(active, x, from); }

//@ hip: shuffle_u32
FN u32 $0(u32 x, u32 from, Lanes active) { return __shfl(x, from, WARP); }

//@ gpu: shuffle_$T
FN $T $0($T x, u32 from, Lanes active) {
  u64 bits = fr_bits_$T(x), low = fr_shuffle_u32(bits, from, active);
  return fr_as_$T($N > 32 ? (u64)fr_shuffle_u32(bits >> 32, from, active) << 32 | low : low);
}

//@ gpu: gather_$O_$T
// The slow way, for any set of active lanes: combines the values of those that are wanted.
FN $T $0($T x, $T total, Lanes active, u64 wanted) {
#pragma unroll 1
  for (u32 from = 0; from < WARP; from++) {
    if (!(active >> from & 1)) continue;
    $T theirs = fr_shuffle_$T(x, from, active);
    if (wanted >> from & 1) total = fr_$O_$T(total, theirs);
  }
  return total;
}

//@ gpu: clusters_$O_$T
FN $T $0($T x, $T identity, u32 size, Lanes active, u32 lane) {
  if (active != FULL_WARP) return fr_gather_$O_$T(x, identity, active, fr_low_bits(size) << (lane & -size));
#pragma unroll
  for (u32 step = 1; step < size; step *= 2) x = fr_$O_$T(x, fr_shuffle_$T(x, lane ^ step, FULL_WARP));
  return x;
}

//@ gpu: reduce_$O_$T
FN $T $0($T x, $T identity, Lanes active, u32 lane) { return fr_clusters_$O_$T(x, identity, WARP, active, lane); }

//@ gpu: inclusive_$O_$T
FN $T $0($T x, $T identity, Lanes active, u32 lane) {
  if (active != FULL_WARP) return fr_gather_$O_$T(x, identity, active, fr_low_bits(lane + 1));
#pragma unroll
  for (u32 step = 1; step < WARP; step *= 2) {
    $T earlier = fr_shuffle_$T(x, (lane - step) % WARP, FULL_WARP);
    if (lane >= step) x = fr_$O_$T(earlier, x);
  }
  return x;
}

//@ gpu: exclusive_$O_$T
FN $T $0($T x, $T identity, Lanes active, u32 lane) {
  if (active != FULL_WARP) return fr_gather_$O_$T(x, identity, active, fr_low_bits(lane));
  $T earlier = fr_shuffle_$T(fr_inclusive_$O_$T(x, identity, FULL_WARP, lane), (lane - 1) % WARP, FULL_WARP);
  return lane ? earlier : identity;
}
