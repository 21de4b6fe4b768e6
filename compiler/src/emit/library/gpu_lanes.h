// Collectives of a sub-group. Every lane that is active in it calls them, with the same mask.

//@ cuda: active_lanes
FN Lanes $0() { return __activemask(); }

//@ hip: active_lanes
FN Lanes $0() { return __ballot(1); }

//@ cuda: lane_barrier
// A mask that is no constant costs a dozen instructions.
FN void $0(SubGroup g) { if (~g.active) __syncwarp(g.active); else asm volatile("bar.warp.sync -1;" ::: "memory"); }

//@ hip: lane_barrier
FN void $0(SubGroup g) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

//@ cuda: ballot
FN u64 $0(bool holds, SubGroup g) { return (__ballot_sync(g.active, holds) & g.active) >> g.first; }

//@ hip: ballot
FN u64 $0(bool holds, SubGroup g) { return (__ballot(holds) & g.active) >> g.first; }

//@ cuda: shuffle_u32
FN u32 $0(u32 x, u32 from, SubGroup g) { return __shfl_sync(g.active, x, from, g.width); }

//@ hip: shuffle_u32
FN u32 $0(u32 x, u32 from, SubGroup g) { return __shfl(x, from, g.width); }

//@ gpu: shuffle_$T
FN $T $0($T x, u32 from, SubGroup g) {
  u64 bits = fr_bits_$T(x), low = fr_shuffle_u32(bits, from, g);
  return fr_as_$T($N > 32 ? (u64)fr_shuffle_u32(bits >> 32, from, g) << 32 | low : low);
}

//@ gpu: whole
// The same sub-group with all its lanes. For a whole warp that mask is a constant, which is faster.
FN SubGroup $0(SubGroup g) { return SubGroup{LOW_LANES(g.width) << g.first, g.lane, g.first, g.width}; }

//@ gpu: gather_$O_$T
// The slow way, for any set of active lanes: combines the values of those that are wanted.
FN $T $0($T x, $T total, SubGroup g, u64 wanted) {
#pragma unroll 1
  for (u32 from = 0; from < g.width; from++) {
    if (!(g.active >> (g.first + from) & 1)) continue;
    $T theirs = fr_shuffle_$T(x, from, g);
    if (wanted >> from & 1) total = fr_$O_$T(total, theirs);
  }
  return total;
}

//@ gpu: clusters_$O_$T
FN $T $0($T x, $T identity, u32 size, SubGroup g) {
  if (g.active != fr_whole(g).active) return fr_gather_$O_$T(x, identity, g, fr_low_bits(size) << (g.lane & -size));
#pragma unroll
  for (u32 step = 1; step < size; step *= 2) x = fr_$O_$T(x, fr_shuffle_$T(x, g.lane ^ step, fr_whole(g)));
  return x;
}

//@ gpu: reduce_$O_$T
FN $T $0($T x, $T identity, SubGroup g) { return fr_clusters_$O_$T(x, identity, g.width, g); }

//@ gpu: inclusive_$O_$T
FN $T $0($T x, $T identity, SubGroup g) {
  if (g.active != fr_whole(g).active) return fr_gather_$O_$T(x, identity, g, fr_low_bits(g.lane + 1));
#pragma unroll
  for (u32 step = 1; step < g.width; step *= 2) {
    $T earlier = fr_shuffle_$T(x, (g.lane - step) % g.width, fr_whole(g));
    if (g.lane >= step) x = fr_$O_$T(earlier, x);
  }
  return x;
}

//@ gpu: exclusive_$O_$T
FN $T $0($T x, $T identity, SubGroup g) {
  if (g.active != fr_whole(g).active) return fr_gather_$O_$T(x, identity, g, fr_low_bits(g.lane));
  $T earlier = fr_shuffle_$T(fr_inclusive_$O_$T(x, identity, fr_whole(g)), (g.lane - 1) % g.width, fr_whole(g));
  return g.lane ? earlier : identity;
}
