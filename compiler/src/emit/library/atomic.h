// Relaxed atomics, and fences. `system` asks that the host and other devices see them as atomic too.

//@ all: atomic_$O_$T
FN $T $0(ptr p, $T x, bool system) { return fr_swapping_$O_$T(p, x, system); }

//@ all: swapping_$O_$T
FN $T $0(ptr p, $T x, bool system) {
  $U old, seen = fr_atomic_load_$U(p, system);
  do {
    old = seen;
    seen = fr_atomic_compare_exchange_$U(p, old, fr_bits_$T(fr_$O_$T(fr_as_$T(old), x)), system);
  } while (seen != old);
  return fr_as_$T(old);
}

//@ c: update_$O_$T
// It is volatile so that it is not vectorised, since lanes may share an address.
FN $T $0(ptr p, $T x) { $T old = *($T volatile *)p; *($T volatile *)p = fr_$O_$T(old, x); return old; }

//@ c hip: atomic_load_$I
FN $T $0(ptr p, bool system) { return __atomic_load_n(($T *)p, __ATOMIC_RELAXED); }

//@ c hip: atomic_store_$I
FN $T $0(ptr p, $T x, bool system) { __atomic_store_n(($T *)p, x, __ATOMIC_RELAXED); return x; }

//@ c hip: atomic_exchange_$I
FN $T $0(ptr p, $T x, bool system) { return __atomic_exchange_n(($T *)p, x, __ATOMIC_RELAXED); }

//@ c hip: atomic_compare_exchange_$I
FN $T $0(ptr p, $T old, $T x, bool system) {
  __atomic_compare_exchange_n(($T *)p, &old, x, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return old;
}

//@ c: atomic_add_$I atomic_and_$I atomic_or_$I atomic_xor_$I
FN $T $0(ptr p, $T x, bool system) { return __atomic_fetch_$O(($T *)p, x, __ATOMIC_RELAXED); }

//@ hip: atomic_add_$I
FN $T $0(ptr p, $T x, bool system) {
  // Some releases of LLVM would turn the addition of zero into an `or`, which PCIe does not carry.
  if (__builtin_constant_p(x) && x == 0) return fr_atomic_compare_exchange_$T(p, 0, 0, system);
  return __atomic_fetch_add(($T *)p, x, __ATOMIC_RELAXED);
}

//@ hip: atomic_and_$I atomic_or_$I atomic_xor_$I
FN $T $0(ptr p, $T x, bool system) {
  // PCIe carries only add, exchange and compare-and-swap. Any global pointer may lead across it, at any scope.
  if (!IS_LOCAL(p)) return fr_swapping_$O_$T(p, x, system);
  return __atomic_fetch_$O((__attribute__((address_space(3))) $T *)p, x, __ATOMIC_RELAXED);
}

//@ cuda: atomic_load_$I
FN $T $0(ptr p, bool system) { return *(volatile $T *)p; }

//@ cuda: atomic_store_$I
FN $T $0(ptr p, $T x, bool system) { *(volatile $T *)p = x; return x; }

//@ cuda: atomic_compare_exchange_u32 atomic_compare_exchange_u64
FN $T $0(ptr p, $T old, $T x, bool system) { return system ? atomicCAS_system(($T *)p, old, x) : atomicCAS(($T *)p, old, x); }

//@ cuda vulkan: atomic_compare_exchange_u8 atomic_compare_exchange_u16
FN $T $0(ptr p, $T old, $T x, bool system) {
  u32 shift = (u64)p % 4 * 8, word, seen;
  p -= shift / 8;
  for (seen = fr_atomic_load_u32(p, system); ($T)(seen >> shift) == old;) {
    word = seen;
    seen = fr_atomic_compare_exchange_u32(p, word, word ^ (u32)(old ^ x) << shift, system);
    if (seen == word) break;
  }
  return seen >> shift;
}

//@ cuda vulkan: exchange_$I
FN $T $0($T old, $T x) { return x; }

//@ cuda: atomic_exchange_u32 atomic_exchange_u64
FN $T $0(ptr p, $T x, bool system) { return system ? atomicExch_system(($T *)p, x) : atomicExch(($T *)p, x); }

//@ cuda: atomic_add_u32 atomic_add_u64 atomic_add_f32 atomic_add_f64
FN $T $0(ptr p, $T x, bool system) { return system ? atomicAdd_system(($T *)p, x) : atomicAdd(($T *)p, x); }

//@ cuda: atomic_and_u32 atomic_and_u64
FN $T $0(ptr p, $T x, bool system) { return system ? atomicAnd_system(($T *)p, x) : atomicAnd(($T *)p, x); }

//@ cuda: atomic_or_u32 atomic_or_u64
FN $T $0(ptr p, $T x, bool system) { return system ? atomicOr_system(($T *)p, x) : atomicOr(($T *)p, x); }

//@ cuda: atomic_xor_u32 atomic_xor_u64
FN $T $0(ptr p, $T x, bool system) { return system ? atomicXor_system(($T *)p, x) : atomicXor(($T *)p, x); }

//@ cuda: atomic_u_min_u32 atomic_u_min_u64
FN $T $0(ptr p, $T x, bool system) { return system ? atomicMin_system(($T *)p, x) : atomicMin(($T *)p, x); }

//@ cuda: atomic_u_max_u32 atomic_u_max_u64
FN $T $0(ptr p, $T x, bool system) { return system ? atomicMax_system(($T *)p, x) : atomicMax(($T *)p, x); }

//@ cuda: atomic_s_min_u32 atomic_s_min_u64
FN $T $0(ptr p, $S x, bool system) { return system ? atomicMin_system(($S *)p, x) : atomicMin(($S *)p, x); }

//@ cuda: atomic_s_max_u32 atomic_s_max_u64
FN $T $0(ptr p, $S x, bool system) { return system ? atomicMax_system(($S *)p, x) : atomicMax(($S *)p, x); }

//@ vulkan: atomic_load_u32 atomic_load_u64
FN $T $0(ptr p, bool system);

//@ vulkan: atomic_compare_exchange_u32 atomic_compare_exchange_u64
FN $T $0(ptr p, $T old, $T x, bool system);

//@ vulkan: atomic_add_u32 atomic_u_max_u32
FN $T $0(ptr p, $T x, bool system);

//@ vulkan: atomic_load_u8 atomic_load_u16
FN $T $0(ptr p, bool system) { return fr_atomic_load_u32(p - (u64)p % 4, system) >> (u64)p % 4 * 8; }

//@ vulkan: atomic_store_u8 atomic_store_u16
FN $T $0(ptr p, $T x, bool system) { return fr_atomic_exchange_$T(p, x, system); }

//@ c: group_fence
FN void $0(void) { __atomic_signal_fence(__ATOMIC_SEQ_CST); }

//@ c: device_fence system_fence
FN void $0(void) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }

//@ gpu: group_fence
FN void $0() { __threadfence_block(); }

//@ gpu: device_fence
FN void $0() { __threadfence(); }

//@ gpu: system_fence
FN void $0() { __threadfence_system(); }
