// What every module begins with, and memory.

//@ all: types
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef signed char s8;
typedef short s16;
typedef int s32;
typedef long long s64;
typedef float f32;
typedef double f64;
typedef char *ptr;
typedef struct { u64 offset[3], size[3]; u32 groups[3], first_group[3], dimensions; } Grid;

//@ c: dialect
typedef _Bool bool;
struct launch { u64 groups[3], size[3], local_bytes; void (*root_barrier)(void *), *root_group; };
#define SIZES(x, y, z) const u64 size0 = x, size1 = y, size2 = z; const u32 items = size0 * size1 * size2;
// Where the row's length is a constant, so is this, and a loop over the lanes needs no remainder.
#define LANES(row, start, most) \
  (__builtin_constant_p(row) && (row <= most || row % most == 0) ? (row < most ? row : most) : row - start < most ? row - start : most)
#define FN static inline
#define OUTLINED static __attribute__((noinline))
#define COPY __builtin_memcpy
#define FILL __builtin_memset
// A failed assertion aborts the process, which would lose what C has buffered.
extern void *stdout;
int fflush(void *);
#define PRINT(...) ({ int printed = __builtin_printf(__VA_ARGS__); fflush(stdout); printed; })
#define IS_LOCAL(p) ((u64)(p) - (u64)static_local < (u64)private_start - (u64)static_local)
#define IS_PRIVATE(p) ((u64)(p) - (u64)private_start < (u64)private_end - (u64)private_start)
#ifdef __clang__
#define VECTOR_FOR _Pragma("clang loop vectorize(assume_safety)") for
#else
#define VECTOR_FOR _Pragma("GCC ivdep") for
#endif
#define VECTOR_LANES(from, to) VECTOR_FOR (int lane = from; lane < to; lane++)
#define RUNS for (int from = 0, to, lane; lane = from, to = lanes, from < lanes; from = to)
// No compiler vectorises a loop that holds an asm statement.
#define SCALAR_LANES(from, to) for (int lane = from; lane < to; ({ __asm__ volatile(""); lane++; }))

//@ c: load_grid
FN Grid $0(const void *bytes) { Grid grid; COPY(&grid, bytes, sizeof grid); return grid; }

//@ c: context
// What a subroutine knows of the lane group that called it. `lane` counts from `first_item`.
struct context {
  const struct launch *launch;
  const void *grid;
  u64 group[3], first_item;
  ptr static_local, dynamic_local, private_start, private_end, stack_end, thread_stack;
};
#define CALLER(first) const struct context *const context = &(struct context){ \
  launch, grid_bytes, {group0, group1, group2}, first, \
  static_local, dynamic_local, private_start, private_end, (ptr)frames, __builtin_frame_address(0)};
#define CONTEXT_PARAMETERS const struct context *context, const int caller, ptr stack
#define STATUS u32
#define RETURN return 0
#define TRAP return 1
#define CALL(call) if (call) TRAP
#define BUILT_INS(width) \
  const struct launch *const launch = context->launch; \
  const Grid grid = fr_load_grid(context->grid); \
  SIZES(launch->size[0], launch->size[1], launch->size[2]) \
  const u64 group0 = context->group[0], group1 = context->group[1], group2 = context->group[2]; \
  const u32 item = context->first_item + caller, lane = item % width, sub_group = item / width; \
  const u32 sub_groups = (items + width - 1) / width, lanes = fr_u_min_u32(width, items - sub_group * width); \
  const ptr static_local = context->static_local, dynamic_local = context->dynamic_local; \
  const ptr private_start = context->private_start, private_end = context->private_end;
// Recursion fails the launch before it can overrun either stack.
#define RESERVE(bytes) \
  if (bytes > context->stack_end - stack || context->thread_stack - (ptr)__builtin_frame_address(0) > 512 << 10) TRAP; \
  stack += bytes;

//@ cuda: dialect
// Needs fr_threads.
#define FN static __device__ __forceinline__
#define COPY memcpy
#define FILL memset
#define TRAP __trap(); return
#define IS_LOCAL(p) __isShared(p)
#define IS_PRIVATE(p) __isLocal(p)

//@ hip: dialect
// Needs fr_threads.
#define FN static __device__ inline __attribute__((always_inline))
#define COPY __builtin_memcpy
#define FILL __builtin_memset
#define TRAP __builtin_trap(); return
#define IS_LOCAL(p) __builtin_amdgcn_is_shared((const __attribute__((address_space(0))) void *)(p))
#define IS_PRIVATE(p) __builtin_amdgcn_is_private((const __attribute__((address_space(0))) void *)(p))

//@ cuda: lanes
typedef u32 Lanes;

//@ hip: lanes
typedef u64 Lanes;

//@ gpu: threads
// Needs fr_lanes.
template <class Word, int N, int Align> struct alignas(Align) Words { Word word[N]; };
extern __shared__ char dynamic_local[] __attribute__((aligned(128)));
#define PRINT printf
#define OUTLINED static __device__ __attribute__((noinline))
#define CONTEXT_PARAMETERS const Grid &grid, const ptr static_local
#define CONTEXT grid, static_local
#define STATUS void
#define RETURN return
#define CALL(call) call
#define LOW_LANES(count) ((Lanes)(~0ull >> (64 - (count))))
#define LOCAL_ID0 ((u64)local0)
#define LOCAL_ID1 ((u64)local1)
#define LOCAL_ID2 ((u64)local2)
#define IS_PAST(d) (group##d * size##d + LOCAL_ID##d >= grid.size[d])
#define BUILT_INS(sub_group_size, along0, along1, along2) \
  const u64 group0 = grid.first_group[0] + blockIdx.x; \
  const u64 group1 = grid.first_group[1] + blockIdx.y; \
  const u64 group2 = grid.first_group[2] + blockIdx.z; \
  const u32 row = along0, rows = along1, planes = along2; \
  const u64 size0 = row, size1 = rows, size2 = planes; \
  const u32 local0 = threadIdx.x, local1 = threadIdx.y, local2 = threadIdx.z; \
  __builtin_assume(local0 < row); __builtin_assume(local1 < rows); __builtin_assume(local2 < planes); \
  const u32 items = row * rows * planes, width = sub_group_size; \
  const u32 item = (local2 * rows + local1) * row + local0; \
  const u32 lane = item % width, sub_group = item / width, sub_groups = (items + width - 1) / width; \
  const u32 lanes = items % width && items - sub_group * width < width ? items % width : width; \
  const u32 first_lane = width == WARP ? 0 : sub_group * width % WARP; \
  const Lanes all_lanes = LOW_LANES(lanes) << first_lane;
// `active` has a bit for each lane of the warp, where the sub-group begins at `first`.
struct SubGroup { Lanes active; u32 lane, first, width; };
#define SUB_GROUP(active) SubGroup{active, lane, first_lane, width}

//@ c: assert_fail
int dprintf(int, const char *, ...);
#define $0(text, file, line, function, ...) dprintf(2, \
  "%s:%d: %s: global id: [%llu,%llu,%llu], local id: [%llu,%llu,%llu] Assertion `%s` failed.\n", \
  file, line, function, __VA_ARGS__, text)

//@ cuda: assert_fail
// The driver prints the message, with the block and the thread, when the host next waits.
#define $0(text, file, line, function, ...) __assertfail(text, file, line, function, 1)

//@ hip: assert_fail
#define $0(text, file, line, function, ...) __assert_fail(text, file, line, function)

//@ c: root_barrier
#define $0(leads) if (leads) launch->root_barrier(launch->root_group)

//@ cuda: root_barrier
// A cooperative launch has a counter of the driver's, whose low bits must be left at zero. So the
// groups' arrivals add up to its top bit, and each group waits for that bit to change.
FN void $0(bool leads) {
  if (!leads) return;
  u32 high, low;
  asm("mov.u32 %0, %%envreg1; mov.u32 %1, %%envreg2;" : "=r"(high), "=r"(low));
  u32 *counter = (u32 *)((u64)high << 32 | low) + 1, others = gridDim.x * gridDim.y * gridDim.z - 1;
  __threadfence();
  u32 before = atomicAdd(counter, blockIdx.x | blockIdx.y | blockIdx.z ? 1 : (1u << 31) - others);
  while ((s32)(*(volatile u32 *)counter ^ before) >= 0) {}
  __threadfence();
}

//@ hip: root_barrier
extern "C" __device__ __attribute__((convergent)) void __ockl_grid_sync(void);
FN void $0(bool leads) { __ockl_grid_sync(); }

//@ gpu: aligned_ptr
FN ptr $0(ptr p) { return (ptr)__builtin_assume_aligned(p, 16); }

//@ all: load_$T
FN $T $0(ptr p) { $T x; COPY(&x, p, sizeof x); return x; }

//@ all: store_$T
FN void $0(ptr p, $T x) { COPY(p, &x, sizeof x); }

//@ all: compare_bytes
FN u32 $0(ptr a, ptr b, u64 size) {
  for (u64 i = 0; i < size; i++)
    if (a[i] != b[i]) return (u8)a[i] - (u8)b[i];
  return 0;
}

//@ all: copy_strided
FN void $0(ptr to, u64 to_stride, ptr from, u64 from_stride, u64 size, u64 first, u64 count, u64 step) {
  for (u64 i = first; i < count; i += step) COPY(to + i * to_stride, from + i * from_stride, size);
}

//@ all: total_$O_$T
FN $T $0(ptr array, u32 count, $T total) {
  for (u32 i = 0; i < count; i++) total = fr_$O_$T(total, (($T *)array)[i]);
  return total;
}
