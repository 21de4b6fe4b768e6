// What hipRTC declares for a kernel, written for the host. A work-item is a coroutine, and one
// group runs at a time.
#include <link.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

#define __device__
#define __global__
#define __constant__
#define __launch_bounds__(threads)
// Nothing else here is thread-local, so that block of memory is a group's local memory.
#define __shared__ thread_local
thread_local char dynamic_local[64 << 10] __attribute__((aligned(128)));

static struct { unsigned x, y, z; } threadIdx, blockIdx, blockDim;

namespace host {
typedef unsigned long long Word;
enum { WAVEFRONT = 64, MOST_ITEMS = 1024, STACK = 256 << 10 };
enum State { RUNNABLE, AT_LANE_OPERATION, AT_BARRIER, ENDED };

struct Item {
  ucontext_t context;
  State state;
  // Of its lane operation: where it is, what this lane gives and which lane it reads, and the results.
  void *site;
  Word given, source, read, ballot;
};

static Item items[MOST_ITEMS], *current;
static char stacks[MOST_ITEMS][STACK], *local_start, *local_end;
static ucontext_t scheduler;
static void **arguments;

static void wait(State state) {
  current->state = state;
  swapcontext(&current->context, &scheduler);
}

static Item *meet(Word given, Word source) {
  current->site = __builtin_return_address(0);
  current->given = given;
  current->source = source;
  wait(AT_LANE_OPERATION);
  return current;
}

static Word lane_in(Word width, Word lane) { return (current - items) % WAVEFRONT / width * width + lane % width; }

// The lanes that are furthest behind in the code go first, which is how divergent lanes meet again.
static bool step_wavefront(Item *first, Item *end) {
  void *site = 0;
  for (Item *it = first; it < end; it++)
    if (it->state == AT_LANE_OPERATION && (!site || it->site < site)) site = it->site;
  Word active = 0, ballot = 0;
  for (Item *it = first; it < end; it++)
    if (it->state == AT_LANE_OPERATION && it->site == site) {
      active |= 1ull << (it - first);
      ballot |= Word(it->given != 0) << (it - first);
    }
  for (Item *it = first; it < end; it++)
    if (active >> (it - first) & 1) {
      it->read = active >> it->source & 1 ? first[it->source].given : 0xdeadbeef;
      it->ballot = ballot;
      it->state = RUNNABLE;
    }
  return active;
}

static void run_group(void (*kernel)()) {
  unsigned count = blockDim.x * blockDim.y * blockDim.z;
  Item *end = items + count;
  memset(local_start, 0xcd, local_end - local_start);
  for (Item *it = items; it < end; it++) {
    getcontext(&it->context);
    it->context.uc_stack = {stacks[it - items], 0, STACK};
    it->context.uc_link = &scheduler;
    makecontext(&it->context, kernel, 0);
    it->state = RUNNABLE;
  }
  for (bool goes_on = true; goes_on;) {
    for (unsigned at = 0; at < count; at++) {
      current = items + at;
      if (current->state != RUNNABLE) continue;
      threadIdx = {at % blockDim.x, at / blockDim.x % blockDim.y, at / blockDim.x / blockDim.y};
      current->state = ENDED;
      swapcontext(&scheduler, &current->context);
    }
    goes_on = false;
    for (Item *first = items; first < end; first += WAVEFRONT)
      goes_on |= step_wavefront(first, end - first < WAVEFRONT ? end : first + WAVEFRONT);
    if (goes_on) continue;
    for (Item *it = items; it < end; it++)
      if (it->state == AT_BARRIER) it->state = RUNNABLE, goes_on = true;
  }
}

static int find_local_memory(dl_phdr_info *module, size_t, void *known) {
  for (auto *header = module->dlpi_phdr; header < module->dlpi_phdr + module->dlpi_phnum; header++) {
    local_start = (char *)module->dlpi_tls_data;
    local_end = local_start + header->p_memsz;
    if (header->p_type == PT_TLS && local_start <= known && known < local_end) return 1;
  }
  return 0;
}

// It converts to whatever type the kernel's parameter has.
struct Argument {
  void *bytes;
  template <class T> operator T() const { T value; memcpy((void *)&value, bytes, sizeof value); return value; }
};

// The start of the CPU's `struct launch`.
struct Launch { Word groups[3], size[3]; };

static unsigned run(void (*kernel)(), void **values, const Launch *launch, Word first, Word end) {
  arguments = values;
  dl_iterate_phdr(find_local_memory, dynamic_local);
  const Word *groups = launch->groups, *size = launch->size;
  blockDim = {unsigned(size[0]), unsigned(size[1]), unsigned(size[2])};
  for (Word at = first; at < end; at++) {
    blockIdx = {unsigned(at % groups[0]), unsigned(at / groups[0] % groups[1]), unsigned(at / groups[0] / groups[1])};
    run_group(kernel);
  }
  return 0;
}

static long double sinpi(long double x) {
  long double turns = fmodl(fabsl(x), 2), rest = fmodl(turns, 1);
  long double size = sinl(M_PIl * fminl(rest, 1 - rest));
  return (turns > 1) != bool(signbit(x)) ? -size : size;
}

static long double cospi(long double x) {
  long double turns = fmodl(fabsl(x), 2);
  return sinl(M_PIl * (turns > 1 ? turns - 1.5L : 0.5L - turns));
}
}  // namespace host

#define __syncthreads() host::wait(host::AT_BARRIER)
#define __ballot(holds) host::meet(holds, 0)->ballot
#define __shfl(x, from, width) host::meet(x, host::lane_in(width, from))->read
#define __builtin_amdgcn_wave_barrier() host::meet(0, 0)
#define __builtin_amdgcn_is_shared(p) (host::local_start <= (char *)(p) && (char *)(p) < host::local_end)
#define __builtin_amdgcn_is_private(p) (host::Word((char *)(p) - *host::stacks) < sizeof host::stacks)
#define __builtin_amdgcn_fence(order, scope)
#define __builtin_assume(fact)
#define __threadfence_block()
#define __threadfence()
#define __threadfence_system()

#define __popc __builtin_popcount
#define __popcll __builtin_popcountll
#define __umul64hi(a, b) host::Word((unsigned __int128)(a) * (b) >> 64)
#define __builtin_amdgcn_sqrtf sqrtf
#define __log2f log2f
#define __sinf sinf
#define __cosf cosf
#define __fdividef(x, y) ((x) / (y))
#define rsqrt(x) (1 / sqrtl(x))
#define rsqrtf rsqrt
#define sinpi(x) host::sinpi(x)
#define sinpif sinpi
#define cospi(x) host::cospi(x)
#define cospif cospi

static host::Word __brevll(host::Word x) {
  host::Word reversed = 0;
  for (int bit = 0; bit < 64; bit++) reversed |= (x >> bit & 1) << (63 - bit);
  return reversed;
}
