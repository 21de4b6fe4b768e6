// The twin of scan.cpp.
#include "bench.hpp"

using namespace bench;

constexpr int COUNT = SCALE << 22, GROUP = BLOCK;

__global__ void scan(const int *values, int *sums) {
  __shared__ int partial[GROUP];
  const int me = threadIdx.x, size = blockDim.x;
  int sum = values[thread_id()];
  for (int distance = 1; distance < size; distance *= 2) {
    partial[me] = sum;
    __syncthreads();
    if (me >= distance) sum += partial[me - distance];
    __syncthreads();
  }
  sums[thread_id()] = sum;
}

int main() {
  Array<int> values(COUNT, 1, 1000), sums(COUNT);
  time([&] { scan<<<blocks(COUNT), BLOCK>>>(values.device, sums.device); });
  for (auto group = values.host.begin(); group != values.host.end(); group += GROUP) std::partial_sum(group, group + GROUP, group);
  return verify(sums, [&](size_t i) { return values[i]; });
}
