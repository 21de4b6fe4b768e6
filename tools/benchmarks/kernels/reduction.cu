// The twin of reduction.cpp.
#include "bench.hpp"

using namespace bench;

constexpr int COUNT = SCALE << 23, GROUP = BLOCK;

__global__ void add(const int *values, int *sums) {
  __shared__ int tree[GROUP];
  const int me = threadIdx.x;
  tree[me] = values[thread_id()];
  for (int half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();
    if (me < half) tree[me] += tree[me + half];
  }
  if (me == 0) sums[blockIdx.x] = tree[0];
}

int main() {
  Array<int> values(COUNT, 1, 1000), sums(COUNT / GROUP);
  time([&] { add<<<blocks(COUNT), BLOCK>>>(values.device, sums.device); });
  return verify(sums, [&](size_t i) { return std::accumulate(&values.host[i * GROUP], &values.host[i * GROUP] + GROUP, 0); });
}
