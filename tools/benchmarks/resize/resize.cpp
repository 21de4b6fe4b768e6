// A bilinear resize through a bindless image.
#include <sycl/sycl.hpp>

#include "resize.hpp"

namespace bindless = sycl::ext::oneapi::experimental;

int main() {
  sycl::queue queue{sycl::property::queue::in_order()};
  std::vector<uint8_t> from = picture();
  std::vector<float> to(4 * TO * TO);
  bindless::image_descriptor shape({FROM, FROM}, 4, sycl::image_channel_type::unorm_int8);
  bindless::image_mem memory(shape, queue);
  queue.ext_oneapi_copy(from.data(), memory.get_handle(), shape).wait();
  bindless::bindless_image_sampler sampler(sycl::addressing_mode::clamp_to_edge,
                                           sycl::coordinate_normalization_mode::unnormalized, sycl::filtering_mode::linear);
  auto image = bindless::create_image(memory, sampler, shape, queue);
  auto *out = sycl::malloc_device<sycl::float4>(TO * TO, queue);

  auto resize = [&] {
    queue.parallel_for(sycl::nd_range<2>({TO, TO}, {8, 32}), [=](sycl::nd_item<2> item) {
      int x = item.get_global_id(1), y = item.get_global_id(0);
      out[y * TO + x] = bindless::sample_image<sycl::float4>(image, sycl::float2((x + 0.5f) * STEP, (y + 0.5f) * STEP));
    });
  };
  double time = milliseconds(resize, [&] { queue.wait(); });
  queue.memcpy(to.data(), out, to.size() * sizeof(float)).wait();
  bindless::destroy_image_handle(image, queue);
  sycl::free(out, queue);
  return report(time, from, to);
}
