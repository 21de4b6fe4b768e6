// What reaches an adapter by calls that have changed since oneAPI 2025.3.
#include <vector>

#include "check.hpp"

namespace ext = sycl::ext::oneapi::experimental;

constexpr size_t count = 256, group = 32;

// A graph records each launch with the arguments that were set just before it.
void graph(sycl::queue &queue) {
  auto shared = check::shared<int>(queue, count);
  int *values = shared.get();
  ext::command_graph graph{queue.get_context(), queue.get_device()};
  auto step = [&](int digit) {
    return [=](sycl::handler &commands) {
      commands.parallel_for(count, [=](sycl::id<1> i) { values[i] = values[i] * 10 + digit; });
    };
  };
  auto first = graph.add(step(1));
  graph.add(step(2), {ext::property::node::depends_on(first)});
  auto ready = graph.finalize();
  queue.ext_oneapi_graph(ready).wait();
  queue.ext_oneapi_graph(ready).wait();
  CHECK_EACH(values, count, 1212);
}

// The size of the scratch memory is a property of the launch.
void scratch_memory(sycl::queue &queue) {
  auto shared = check::shared<int>(queue, count);
  int *values = shared.get();
  ext::properties size{ext::work_group_scratch_size(group * sizeof(int))};
  ext::launch_config config{sycl::nd_range<1>{count, group}, size};
  ext::nd_launch(queue, config, [=](sycl::nd_item<1> item) {
    int *tile = static_cast<int *>(ext::get_work_group_scratch_memory());
    size_t place = item.get_local_id(0);
    tile[place] = item.get_global_id(0);
    sycl::group_barrier(item.get_group());
    values[item.get_global_id(0)] = tile[place ^ 1];
  });
  queue.wait();
  CHECK_EACH(values, count, int(i ^ 1));
}

class Linked;

void compile_and_link(sycl::queue &queue) {
  auto input = sycl::get_kernel_bundle<Linked, sycl::bundle_state::input>(queue.get_context());
  auto linked = sycl::link(sycl::compile(input));
  auto shared = check::shared<int>(queue, 1);
  int *value = shared.get();
  queue.submit([&](sycl::handler &commands) {
    commands.use_kernel_bundle(linked);
    commands.single_task<Linked>([=] { *value = 42; });
  });
  queue.wait();
  CHECK_EQ(*value, 42);
}

// A part of an image, whose place and width 2025.3 gives in pixels and later releases in bytes.
void image_copy(sycl::queue &queue) {
  constexpr size_t width = 8, height = 4;
  ext::image_descriptor shape{{width, height}, 1, sycl::image_channel_type::signed_int32};
  ext::image_mem image{shape, queue};
  std::vector<int> whole(width * height, 0), part{1, 2, 3, 4, 5, 6};
  queue.ext_oneapi_copy(whole.data(), image.get_handle(), shape).wait();
  queue.ext_oneapi_copy(part.data(), {1, 0, 0}, {3, 2, 0}, image.get_handle(), {5, 1, 0}, shape, {2, 2, 1}).wait();
  queue.ext_oneapi_copy(image.get_handle(), whole.data(), shape).wait();
  CHECK_EACH(whole, width * height, i == 13 ? 2 : i == 14 ? 3 : i == 21 ? 5 : i == 22 ? 6 : 0);
}

// libsycl 2025.3 retains the handle through Intel's OpenCL adapter, which must be in the process.
void native_handle(sycl::queue &queue) {
  if (queue.get_backend() == sycl::backend::opencl) {
    CHECK(sycl::get_native<sycl::backend::opencl>(queue.get_context()) != nullptr);
  }
}

int main() {
  sycl::queue queue = check::queue();
  graph(queue);
  scratch_memory(queue);
  compile_and_link(queue);
  image_copy(queue);
  native_handle(queue);
  return check::result();
}
