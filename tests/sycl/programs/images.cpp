// Images in kernels: through accessors and a sampler, and through bindless handles.
#include "check.hpp"

namespace bindless = sycl::ext::oneapi::experimental;

constexpr size_t WIDTH = 8, HEIGHT = 4, PIXELS = WIDTH * HEIGHT;

// A slope, so that linear filtering gives an exact value between any two pixels.
static float slope(float x, float y) { return x + 16 * y; }

static void accessors(sycl::queue &queue) {
  std::vector<sycl::float4> source(PIXELS), target(PIXELS);
  for (size_t i = 0; i < PIXELS; ++i) source[i] = sycl::float4(slope(i % WIDTH, i / WIDTH));
  {
    const auto order = sycl::image_channel_order::rgba;
    sycl::image<2> from(source.data(), order, sycl::image_channel_type::fp32, {WIDTH, HEIGHT});
    sycl::image<2> to(target.data(), order, sycl::image_channel_type::fp32, {WIDTH, HEIGHT});
    sycl::sampler sampler(sycl::coordinate_normalization_mode::unnormalized, sycl::addressing_mode::clamp_to_edge,
                          sycl::filtering_mode::linear);
    queue.submit([&](sycl::handler &handler) {
      auto in = from.get_access<sycl::float4, sycl::access::mode::read>(handler);
      auto out = to.get_access<sycl::float4, sycl::access::mode::write>(handler);
      handler.parallel_for(sycl::range(WIDTH, HEIGHT), [=](sycl::item<2> it) {
        sycl::float4 colour = in.read(sycl::float2(it[0] + 0.75f, it[1] + 0.5f), sampler);
        colour.w() = in.get_range()[0];
        out.write(sycl::int2(it[0], it[1]), colour);
      });
    });
  }
  for (size_t i = 0; i < PIXELS; ++i) {
    CHECK_EQ(target[i].x(), slope(std::min(i % WIDTH + 0.25f, WIDTH - 1.0f), i / WIDTH));
    CHECK_EQ(target[i].w(), WIDTH);
  }
}

static void handles(sycl::queue &queue) {
  std::vector<float> source(PIXELS);
  std::vector<sycl::vec<int8_t, 2>> target(PIXELS);
  for (size_t i = 0; i < PIXELS; ++i) source[i] = slope(i % WIDTH, i / WIDTH);
  bindless::image_descriptor floats({WIDTH, HEIGHT}, 1, sycl::image_channel_type::fp32);
  bindless::image_descriptor pairs({WIDTH, HEIGHT}, 2, sycl::image_channel_type::signed_int8);
  bindless::image_mem from(floats, queue), to(pairs, queue);
  queue.ext_oneapi_copy(source.data(), from.get_handle(), floats).wait();

  bindless::bindless_image_sampler sampler(sycl::addressing_mode::repeat, sycl::coordinate_normalization_mode::normalized,
                                           sycl::filtering_mode::linear);
  // The kernel loads one handle from memory, and has the other as a value.
  auto table = check::shared<bindless::sampled_image_handle>(queue, 1);
  table[0] = bindless::create_image(from, sampler, floats, queue);
  auto out = bindless::create_image(to, pairs, queue);
  queue.parallel_for(sycl::range(WIDTH, HEIGHT), [=, in = table.get()](sycl::item<2> it) {
         sycl::int2 pixel(it[0], it[1]);
         sycl::float2 next((it[0] + 1.5f) / WIDTH, (it[1] + 0.5f) / HEIGHT);
         float here = bindless::fetch_image<float>(*in, pixel), there = bindless::sample_image<float>(*in, next);
         bindless::write_image(out, pixel, sycl::vec<int8_t, 2>(-here, there));
       }).wait();
  queue.ext_oneapi_copy(to.get_handle(), target.data(), pairs).wait();
  for (size_t i = 0; i < PIXELS; ++i) {
    CHECK_EQ(target[i].x(), -source[i]);
    CHECK_EQ(target[i].y(), slope((i + 1) % WIDTH, i / WIDTH));
  }
  bindless::destroy_image_handle(table[0], queue);
  bindless::destroy_image_handle(out, queue);
}

int main() {
  sycl::queue queue = check::queue();
  CHECK(queue.get_device().has(sycl::aspect::ext_intel_legacy_image));
  CHECK(queue.get_device().has(sycl::aspect::ext_oneapi_bindless_images));
  accessors(queue);
  handles(queue);
  return check::result();
}
