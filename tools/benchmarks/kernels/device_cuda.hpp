// What bench.hpp needs of a device, in CUDA. A failed call leaves wrong results, which the check finds.
#pragma once

namespace bench {

inline void *allocate(size_t bytes) {
  void *memory = nullptr;
  cudaMalloc(&memory, bytes);
  return memory;
}
inline void release(void *memory) { cudaFree(memory); }
inline void copy(void *to, const void *from, size_t bytes) { cudaMemcpy(to, from, bytes, cudaMemcpyDefault); }
inline void finish() { cudaDeviceSynchronize(); }

constexpr int BLOCK = 256;
inline unsigned blocks(size_t threads) { return (threads + BLOCK - 1) / BLOCK; }
__device__ inline int thread_id() { return blockIdx.x * blockDim.x + threadIdx.x; }

} // namespace bench
