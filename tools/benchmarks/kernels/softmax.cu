// The twin of softmax.cpp.
#include "bench.hpp"

using namespace bench;

constexpr int ROWS = SCALE * 2048, WIDTH = 2000, GROUP = 128;

template <class Combine> __device__ float over_group(float value, Combine combine) {
  __shared__ float warps[GROUP / 32];
  for (int step = 16; step > 0; step /= 2) value = combine(value, __shfl_xor_sync(~0u, value, step));
  warps[threadIdx.x / 32] = value;
  __syncthreads();
  value = warps[0];
  for (int warp = 1; warp < GROUP / 32; ++warp) value = combine(value, warps[warp]);
  return value;
}

__global__ void softmax(const float *x, float *y) {
  const int row = blockIdx.x * WIDTH, first = threadIdx.x;
  float top = -INFINITY, sum = 0;
  for (int i = first; i < WIDTH; i += GROUP) top = fmaxf(top, x[row + i]);
  top = over_group(top, [](float a, float b) { return fmaxf(a, b); });
  for (int i = first; i < WIDTH; i += GROUP) sum += expf(x[row + i] - top);
  sum = over_group(sum, [](float a, float b) { return a + b; });
  for (int i = first; i < WIDTH; i += GROUP) y[row + i] = WIDTH * expf(x[row + i] - top) / sum;
}

int main() {
  Array<float> x(ROWS * WIDTH, -4, 4), y(ROWS * WIDTH);
  time([&] { softmax<<<ROWS, GROUP>>>(x.device, y.device); });
  std::vector<double> sums(ROWS);
  for (int i = 0; i < ROWS * WIDTH; ++i) sums[i / WIDTH] += std::exp(x[i]);
  return verify(y, [&](size_t i) { return WIDTH * std::exp(x[i]) / sums[i / WIDTH]; }, 1e-5, 7);
}
