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

//@ c: dialect
typedef _Bool bool;
struct launch { u64 groups[3], size[3], offset[3], local_bytes; u32 dimensions; };
#define FN static inline
#define COPY __builtin_memcpy
#define FILL __builtin_memset
// A failed assertion aborts the process, which would lose what C has buffered.
extern void *stdout;
int fflush(void *);
#define PRINT(...) ({ int printed = __builtin_printf(__VA_ARGS__); fflush(stdout); printed; })
#define PRIVATE(variable) frame->variable[lane]
#define IS_LOCAL(p) ((u64)(p) - (u64)static_local < (u64)frames - (u64)static_local)
#define IS_PRIVATE(p) ((u64)(p) - (u64)frame < sizeof *frame)
#ifdef __clang__
#define VECTOR_FOR _Pragma("clang loop vectorize(assume_safety)") for
#else
#define VECTOR_FOR _Pragma("GCC ivdep") for
#endif
#define VECTOR_LANES(from, to) VECTOR_FOR (int lane = from; lane < to; lane++)
// No compiler vectorises a loop that holds an asm statement.
#define SCALAR_LANES(from, to) for (int lane = from; lane < to; ({ __asm__ volatile(""); lane++; }))

//@ cuda: dialect
// Needs fr_threads.
#define FN static __device__ __forceinline__
#define COPY memcpy
#define FILL memset
#define TRAP __trap
#define IS_LOCAL(p) __isShared(p)
#define IS_PRIVATE(p) __isLocal(p)
typedef u32 Lanes;

//@ hip: dialect
// Needs fr_threads.
#define FN static __device__ inline __attribute__((always_inline))
#define COPY __builtin_memcpy
#define FILL __builtin_memset
#define TRAP __builtin_trap
#define IS_LOCAL(p) __builtin_amdgcn_is_shared((const __attribute__((address_space(0))) void *)(p))
#define IS_PRIVATE(p) __builtin_amdgcn_is_private((const __attribute__((address_space(0))) void *)(p))
typedef u64 Lanes;

//@ gpu: threads
template <class Word, int N, int Align> struct alignas(Align) Words { Word word[N]; };
extern __shared__ char dynamic_local[] __attribute__((aligned(128)));
#define PRINT printf
#define PRIVATE(variable) variable
#define FULL_WARP ((Lanes)(~0ull >> (64 - WARP)))
#define LOCAL_ID0 ((u64)threadIdx.x)
#define LOCAL_ID1 ((u64)threadIdx.y)
#define LOCAL_ID2 ((u64)threadIdx.z)
#define BUILT_INS \
  const u64 group0 = blockIdx.x, group1 = blockIdx.y, group2 = blockIdx.z; \
  const u64 groups0 = gridDim.x, groups1 = gridDim.y, groups2 = gridDim.z; \
  const u64 size0 = blockDim.x, size1 = blockDim.y, size2 = blockDim.z; \
  const u64 offset0 = offset.word[0], offset1 = offset.word[1], offset2 = offset.word[2]; \
  const u32 dimensions = groups2 * size2 > 1 ? 3 : groups1 * size1 > 1 ? 2 : 1; \
  const u32 items = blockDim.x * blockDim.y * blockDim.z; \
  const u32 item = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; \
  const u32 lane = item % WARP, sub_group = item / WARP, sub_groups = (items + WARP - 1) / WARP; \
  const u32 lanes = items - sub_group * WARP < WARP ? items - sub_group * WARP : WARP; \
  const Lanes all_lanes = FULL_WARP >> (WARP - lanes);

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
