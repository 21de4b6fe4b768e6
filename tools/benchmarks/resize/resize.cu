// The same resize on CUDA's own textures. A failed call leaves wrong pixels, which the check finds.
#include "resize.hpp"

__global__ void resize(cudaTextureObject_t image, float4 *out) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  out[y * TO + x] = tex2D<float4>(image, (x + 0.5f) * STEP, (y + 0.5f) * STEP);
}

int main() {
  std::vector<uint8_t> from = picture();
  std::vector<float> to(4 * TO * TO);
  cudaResourceDesc memory{cudaResourceTypeArray};
  cudaChannelFormatDesc format = cudaCreateChannelDesc<uchar4>();
  cudaMallocArray(&memory.res.array.array, &format, FROM, FROM);
  cudaMemcpy2DToArray(memory.res.array.array, 0, 0, from.data(), 4 * FROM, 4 * FROM, FROM, cudaMemcpyHostToDevice);
  cudaTextureDesc sampler{{cudaAddressModeClamp, cudaAddressModeClamp}, cudaFilterModeLinear, cudaReadModeNormalizedFloat};
  cudaTextureObject_t image;
  cudaCreateTextureObject(&image, &memory, &sampler, nullptr);
  float4 *out;
  cudaMalloc(&out, to.size() * sizeof(float));

  double time = milliseconds([&] { resize<<<dim3(TO / 32, TO / 8), dim3(32, 8)>>>(image, out); }, cudaDeviceSynchronize);
  cudaMemcpy(to.data(), out, to.size() * sizeof(float), cudaMemcpyDeviceToHost);
  return report(time, from, to);
}
