// Functions for all the lanes of a lane group, whose operands and results are arrays.
// The elements of inactive lanes hold any values, and only the gathers leave theirs alone.

//@ c: wide_loop
// Past 64 lanes, `active` starts over.
#define WIDE OUTLINED __attribute__((flatten)) void
#define WIDE_VECTORS for (int from = 0; from < lanes; from += 16) if (active >> (from & 63) & 0xffff)
// Only under this pragma does gcc turn a long chain of choices into blends.
#define WIDE_LANES _Pragma("omp simd") for (int lane = from; lane < from + 16; lane++)

//@ c: wide_$O_$T
// Needs fr_wide_loop.
WIDE $0($T *restrict result, const $T *x, u64 active, int lanes) { WIDE_VECTORS WIDE_LANES result[lane] = $V(x[lane]); }

//@ c: wide_atan2_$T wide_atan2pi_$T wide_hypot_$T wide_pow_$T wide_powr_$T
// Needs fr_wide_loop.
WIDE $0($T *restrict result, const $T *x, const $T *y, u64 active, int lanes) {
  WIDE_VECTORS WIDE_LANES result[lane] = $V(x[lane], y[lane]);
}

//@ c: wide_pown_$T wide_rootn_$T
// Needs fr_wide_loop.
WIDE $0($T *restrict result, const $T *x, const u32 *n, u64 active, int lanes) {
  WIDE_VECTORS WIDE_LANES result[lane] = $V(x[lane], n[lane]);
}

//@ c: wide_sin_$T wide_cos_$T wide_tan_$T
// Needs fr_wide_loop. The vector form gives a NaN for a huge angle, which is rare.
WIDE $0($T *restrict result, const $T *x, u64 active, int lanes) {
  WIDE_VECTORS {
    $U failed = 0;
    WIDE_LANES result[lane] = $V(x[lane]);
    for (int lane = from; lane < from + 16; lane++) failed |= result[lane] != result[lane];
    if (failed) SCALAR_LANES(from, from + 16) if (result[lane] != result[lane]) result[lane] = fr_$O_$T(x[lane]);
  }
}

//@ c: single_$O_$T
// What a lane gets by itself is what it would get among others, to the last bit.
OUTLINED $T $0($T x) { return $V(x); }

//@ c: single_atan2_$T single_atan2pi_$T single_hypot_$T single_pow_$T single_powr_$T
OUTLINED $T $0($T x, $T y) { return $V(x, y); }

//@ c: single_pown_$T single_rootn_$T
OUTLINED $T $0($T x, u32 n) { return $V(x, n); }

//@ c: single_sin_$T single_cos_$T single_tan_$T
OUTLINED $T $0($T x) { const $T y = $V(x); return y == y ? y : fr_$O_$T(x); }

//@ c: wide_u_div_$I wide_u_rem_$I wide_s_div_$I wide_s_rem_$I
// Needs fr_wide_loop. The quotient of two doubles never rounds up to a whole number while both are under 2^52.
WIDE $0($T *restrict result, const $T *x, const $T *y, u64 active, int lanes) {
  const bool gives_rest = "$O"[2] == 'r';
  WIDE_VECTORS {
    $T bits = 0;
    for (int lane = from; lane < from + 16; lane++) bits |= x[lane] | y[lane] | y[lane] - 1;
    if (bits >> ($N == 32 ? 31 : 52)) {
      SCALAR_LANES(from, from + 16) result[lane] = fr_$O_$T(x[lane], y[lane]);
      continue;
    }
    WIDE_LANES {
      const $T quotient = ($S)((f64)($S)x[lane] / ($S)y[lane]);
      result[lane] = gives_rest ? x[lane] - quotient * y[lane] : quotient;
    }
  }
}

//@ c: wide_access
// Needs fr_wide_loop. Addresses that the translator could not follow are often adjacent all the same.
typedef u64 Quad __attribute__((vector_size(32)));
#define WIDE_ACCESS(size, MOVE) WIDE_VECTORS { \
  u32 rest = active >> (from & 63) & 0xffff >> (lanes - from < 16 ? 16 - lanes + from : 0); \
  const Quad *const quads = (Quad *)(address + from), first = (u64)address[from] + (Quad){0, 1, 2, 3} * size; \
  const Quad apart = quads[0] ^ first | quads[1] ^ first + 4 * size | quads[2] ^ first + 8 * size | quads[3] ^ first + 12 * size; \
  if (rest != 0xffff) for (; rest; rest &= rest - 1) MOVE(from + __builtin_ctz(rest), size); \
  else if (apart[0] | apart[1] | apart[2] | apart[3]) SCALAR_LANES(from, from + 16) MOVE(lane, size); \
  else MOVE(from, 16 * size); }
#define GATHER(lane, size) COPY(result + lane, address[lane], size)
#define SCATTER(lane, size) COPY(address[lane], x + lane, size)

//@ c: wide_gather_$T
// Needs fr_wide_access.
WIDE $0($T *restrict result, const ptr *address, u64 active, int lanes) { WIDE_ACCESS(sizeof *result, GATHER) }

//@ c: wide_scatter_$T
// Needs fr_wide_access.
WIDE $0(const ptr *address, const $T *x, u64 active, int lanes) { WIDE_ACCESS(sizeof *x, SCATTER) }
