// Matrix products over any strides. tools/compile-opencl-c compiles this once for each pair of types.
//
// IN and OUT are the arrays' types and SUM is what is added up. A long sum is cut into `splits` of
// `depth` terms each, which go to `partial`, and `finish` adds those. The order of the additions
// depends only on the sizes and the strides, so a result can be reproduced.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define GROUP 256
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#define UNROLLED _Pragma("unroll") for

typedef struct {
  long batch, row, column;
} Strides;

// portable.rs lays this out too.
typedef struct {
  ulong batch, m, n, k, splits, depth;
  // `thin` gives each output 2^lane_bits work-items, which are neighbours if `is_along_k`.
  ulong lane_bits, is_along_k;
  ulong conjugates_a, conjugates_b;
  Strides a, b, c;
} Problem;

#define PARAMETERS                                                                                 \
  Problem p, SUM alpha, SUM beta, global const IN *a, global const IN *b, global OUT *c, global SUM *partial

#ifdef COMPLEX
static SUM multiply_add(SUM x, SUM y, SUM sum) {
  return (SUM)(fma(-x.y, y.y, fma(x.x, y.x, sum.x)), fma(x.y, y.x, fma(x.x, y.y, sum.y)));
}
static SUM widen(IN x, bool conjugates) { return (SUM)(x.x, conjugates ? -x.y : x.y); }
// Multiplying by 1 + 0i would make a NaN of an infinity.
static SUM scale(SUM factor, SUM x) { return factor.y == 0 ? factor.x * x : multiply_add(factor, x, 0); }
static bool is_zero(SUM x) { return x.x == 0 && x.y == 0; }
#else
static SUM multiply_add(SUM x, SUM y, SUM sum) { return x * y + sum; }
static SUM widen(IN x, bool conjugates) { return x; }
static SUM scale(SUM factor, SUM x) { return factor * x; }
static bool is_zero(SUM x) { return x == 0; }
#endif

typedef struct {
  ulong batch, row, column;
} Index;

static Index index_of(const Problem *p, ulong output) {
  ulong rows = output / p->n, batch = rows / p->m;
  return (Index){batch, rows - batch * p->m, output - rows * p->n};
}

static long offset_of(Strides by, Index at) { return at.batch * by.batch + at.row * by.row + at.column * by.column; }

static void store(SUM alpha, SUM beta, global OUT *c, SUM sum) {
  sum = scale(alpha, sum);
  *c = is_zero(beta) ? sum : sum + scale(beta, *c);
}

KERNEL finish(PARAMETERS) {
  ulong output = get_global_id(0), outputs = p.batch * p.m * p.n;
  if (output >= outputs) return;
  SUM sum = 0;
  for (ulong split = 0; split < p.splits; split++) sum += partial[split * outputs + output];
  store(alpha, beta, c + offset_of(p.c, index_of(&p, output)), sum);
}

// For vectors and small matrices, where a tile would be mostly empty.
KERNEL thin(PARAMETERS) {
  local SUM sums[GROUP];
  uint id = get_local_id(0), lanes = 1 << p.lane_bits, width = GROUP >> p.lane_bits;
  uint lane = p.is_along_k ? id & (lanes - 1) : id / width;
  uint slot = p.is_along_k ? id >> p.lane_bits : id & (width - 1);
  ulong split = get_group_id(0) % p.splits, output = get_group_id(0) / p.splits * width + slot;
  ulong outputs = p.batch * p.m * p.n;
  Index at = index_of(&p, output);

  a += at.batch * p.a.batch + at.row * p.a.row;
  b += at.batch * p.b.batch + at.column * p.b.column;
  ulong end = output < outputs ? min(p.k, (split + 1) * p.depth) : 0;
  SUM sum = 0;
  for (ulong k = split * p.depth + lane; k < end; k += lanes)
    sum = multiply_add(widen(a[k * p.a.column], p.conjugates_a), widen(b[k * p.b.row], p.conjugates_b), sum);

  uint spacing = p.is_along_k ? 1 : width;
  for (uint upper = lanes / 2; upper != 0; upper /= 2) {
    if (lane < 2 * upper) sums[id] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < upper) sum += sums[id + upper * spacing];
  }
  if (output >= outputs || lane != 0) return;
  if (p.splits == 1)
    store(alpha, beta, c + offset_of(p.c, at), sum);
  else
    partial[split * outputs + output] = sum;
}

// A group makes a square tile of the output, of which each work-item keeps EACH by EACH sums.
#define EACH (sizeof(SUM) == 16 ? 4 : 8)
#define TILE (16 * EACH)
#define STEP (sizeof(SUM) == 4 ? 8 : 4)
#define LOADS (TILE * STEP / GROUP)
// Keeps the stores of one line's terms in different banks.
#define PITCH (TILE + 4)

// A work-item's lines come in runs of four, so that neighbours read neighbouring local memory.
static uint line_of(uint place, uint index) { return index / 4 * 64 + place * 4 + index % 4; }

// The elements that a work-item brings to local memory. A line is a row of a, or a column of b.
typedef struct {
  global const IN *next;
  long stride, advance;
  uint line, term, line_step, term_step, lines;
} Loader;

static Loader loader(global const IN *start, long line_stride, long term_stride, ulong lines) {
  uint id = get_local_id(0);
  bool by_terms = abs(term_stride) < abs(line_stride);
  Loader it;
  it.line = by_terms ? id / STEP : id % TILE;
  it.term = by_terms ? id % STEP : id / TILE;
  it.line_step = by_terms ? GROUP / STEP : 0;
  it.term_step = by_terms ? 0 : GROUP / TILE;
  it.lines = min(lines, (ulong)TILE);
  it.next = start + it.line * line_stride + it.term * term_stride;
  it.stride = it.line_step * line_stride + it.term_step * term_stride;
  it.advance = STEP * term_stride;
  return it;
}

static void fetch(Loader *it, uint terms, bool conjugates, SUM *values) {
  UNROLLED(uint i = 0; i < LOADS; i++) {
    bool is_inside = it->line + i * it->line_step < it->lines && it->term + i * it->term_step < terms;
    values[i] = is_inside ? widen(it->next[i * it->stride], conjugates) : 0;
  }
  it->next += it->advance;
}

static void share(const Loader *it, const SUM *values, local SUM *tile) {
  UNROLLED(uint i = 0; i < LOADS; i++)
    tile[(it->term + i * it->term_step) * PITCH + it->line + i * it->line_step] = values[i];
}

KERNEL tiled(PARAMETERS) {
  // One pair is filled while the other is read.
  local SUM tiles[2][2][STEP * PITCH] __attribute__((aligned(16)));
  ulong across = (p.n + TILE - 1) / TILE, down = (p.m + TILE - 1) / TILE, group = get_group_id(0);
  ulong column = group % across * TILE, row = group / across % down * TILE;
  ulong batch = group / across / down % p.batch, split = group / across / down / p.batch;
  ulong first = split * p.depth;
  long left = min(p.k - first, p.depth);

  Loader from_a = loader(a + batch * p.a.batch + row * p.a.row + first * p.a.column, p.a.row, p.a.column, p.m - row);
  Loader from_b = loader(b + batch * p.b.batch + column * p.b.column + first * p.b.row, p.b.column, p.b.row, p.n - column);
  uint x = get_local_id(0) % 16, y = get_local_id(0) / 16;
  SUM sums[EACH][EACH], next_a[LOADS], next_b[LOADS];
  UNROLLED(uint i = 0; i < EACH; i++) UNROLLED(uint j = 0; j < EACH; j++) sums[i][j] = 0;

  fetch(&from_a, min(left, (long)STEP), p.conjugates_a, next_a);
  fetch(&from_b, min(left, (long)STEP), p.conjugates_b, next_b);
  for (uint side = 0; left > 0; side ^= 1) {
    share(&from_a, next_a, tiles[side][0]);
    share(&from_b, next_b, tiles[side][1]);
    barrier(CLK_LOCAL_MEM_FENCE);
    left -= STEP;
    fetch(&from_a, clamp(left, 0L, (long)STEP), p.conjugates_a, next_a);
    fetch(&from_b, clamp(left, 0L, (long)STEP), p.conjugates_b, next_b);
    UNROLLED(uint term = 0; term < STEP; term++) {
      SUM of_a[EACH], of_b[EACH];
      UNROLLED(uint i = 0; i < EACH; i++) {
        of_a[i] = tiles[side][0][term * PITCH + line_of(y, i)];
        of_b[i] = tiles[side][1][term * PITCH + line_of(x, i)];
      }
      UNROLLED(uint i = 0; i < EACH; i++) UNROLLED(uint j = 0; j < EACH; j++)
        sums[i][j] = multiply_add(of_a[i], of_b[j], sums[i][j]);
    }
  }

  // Only an unrolled loop can index registers, so the rows move up instead, which keeps the code short.
  for (uint i = 0; i < EACH && line_of(y, i) < from_a.lines; i++) {
    Index at = {batch, row + line_of(y, i), column};
    global OUT *whole = c + offset_of(p.c, at);
    global SUM *part = partial + ((split * p.batch + batch) * p.m + at.row) * p.n + column;
    UNROLLED(uint j = 0; j < EACH; j++) {
      if (line_of(x, j) < from_b.lines) {
        if (p.splits == 1)
          store(alpha, beta, whole + line_of(x, j) * p.c.column, sums[0][j]);
        else
          part[line_of(x, j)] = sums[0][j];
      }
      UNROLLED(uint below = 1; below < EACH; below++) sums[below - 1][j] = sums[below][j];
    }
  }
}
