// The twin of dot.cpp.
#include "bench.hpp"

using namespace bench;

constexpr size_t COUNT = SCALE << 23;

// CUDA has no built-in reduction, so this is the usual one: a grid-stride loop, shuffles and an atomic.
__global__ void dot(const double *a, const double *b, double *total) {
  __shared__ double warps[BLOCK / 32];
  double sum = 0;
  for (size_t i = thread_id(); i < COUNT; i += gridDim.x * BLOCK) sum += a[i] * b[i];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int warp = 1; warp < BLOCK / 32; ++warp) sum += warps[warp];
  atomicAdd(total, sum);
}

int main() {
  Array<double> a(COUNT), b(COUNT), total(1);
  time([&] {
    cudaMemsetAsync(total.device, 0, sizeof(double));
    dot<<<1024, BLOCK>>>(a.device, b.device, total.device);
  });
  return verify(total, [&](size_t) { return std::inner_product(a.host.begin(), a.host.end(), b.host.begin(), 0.0); }, 1e-9);
}
