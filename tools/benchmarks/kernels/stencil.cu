// The twin of stencil.cpp.
#include "bench.hpp"

using namespace bench;

constexpr int SIDE = SCALE * 2048;

__host__ __device__ float mean(const float *grid, int at) { return (grid[at] + grid[at - 1] + grid[at + 1] + grid[at - SIDE] + grid[at + SIDE]) * 0.2f; }
__host__ __device__ bool is_inside(int x, int y) { return x > 0 && y > 0 && x < SIDE - 1 && y < SIDE - 1; }

__global__ void smooth(const float *from, float *to) {
  const int y = blockIdx.y * blockDim.y + threadIdx.y, x = thread_id(), at = y * SIDE + x;
  to[at] = is_inside(x, y) ? mean(from, at) : from[at];
}

int main() {
  Array<float> from(SIDE * SIDE), to(SIDE * SIDE);
  time([&] { smooth<<<dim3(SIDE / 32, SIDE / 8), dim3(32, 8)>>>(from.device, to.device); });
  return verify(to, [&](int at) { return is_inside(at % SIDE, at / SIDE) ? mean(from.host.data(), at) : from[at]; }, 1e-6, 7);
}
