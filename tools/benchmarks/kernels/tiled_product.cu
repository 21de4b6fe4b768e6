// The twin of tiled_product.cpp.
#include "bench.hpp"

using namespace bench;

constexpr int SIDE = SCALE * 512, TILE = 16;

__global__ void multiply(const float *a, const float *b, float *c) {
  __shared__ float left[TILE * TILE], right[TILE * TILE];
  const int y = threadIdx.y, x = threadIdx.x, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
  float sum = 0;
  for (int start = 0; start < SIDE; start += TILE) {
    left[y * TILE + x] = a[row * SIDE + start + x];
    right[y * TILE + x] = b[(start + y) * SIDE + column];
    __syncthreads();
    for (int k = 0; k < TILE; ++k) sum += left[y * TILE + k] * right[k * TILE + x];
    __syncthreads();
  }
  c[row * SIDE + column] = sum;
}

int main() {
  Array<float> a(SIDE * SIDE), b(SIDE * SIDE), c(SIDE * SIDE);
  time([&] { multiply<<<dim3(SIDE / TILE, SIDE / TILE), dim3(TILE, TILE)>>>(a.device, b.device, c.device); });
  const auto element = [&](size_t at) {
    double sum = 0;
    for (int k = 0; k < SIDE; ++k) sum += a[at / SIDE * SIDE + k] * b[k * SIDE + at % SIDE];
    return sum;
  };
  return verify(c, element, 1e-5, 7 * SCALE * SCALE * SCALE + 2);
}
