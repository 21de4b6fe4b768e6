// The twin of histogram.cpp.
#include "bench.hpp"

using namespace bench;

constexpr int COUNT = SCALE * SCALE << 22, BINS = BLOCK;

__global__ void count(const uint8_t *bytes, int *totals) {
  __shared__ int counts[BINS];
  counts[threadIdx.x] = 0;
  __syncthreads();
  for (int i = thread_id(); i < COUNT; i += gridDim.x * blockDim.x) atomicAdd(&counts[bytes[i]], 1);
  __syncthreads();
  atomicAdd(&totals[threadIdx.x], counts[threadIdx.x]);
}

int main() {
  Array<uint8_t> bytes(COUNT, 0, BINS);
  Array<int> totals(BINS);
  time([&] {
    cudaMemsetAsync(totals.device, 0, BINS * sizeof(int));
    count<<<blocks(SCALE << 16), BLOCK>>>(bytes.device, totals.device);
  });
  std::vector<int> counts(BINS);
  for (uint8_t byte : bytes.host) ++counts[byte];
  return verify(totals, [&](size_t bin) { return counts[bin]; });
}
