// A program that asks a device what it can do, and then does it.
#include <algorithm>
#include <vector>

#include "check.hpp"

// The first device that a program sees can run its kernels.
void first_device() {
  sycl::queue queue{sycl::device::get_devices().at(0)};
  auto shared = check::shared<int>(queue, 1);
  int *value = shared.get();
  queue.single_task([=] { *value = 1; }).wait_and_throw();
  CHECK_EQ(*value, 1);
}

void fills_and_copies_in_two_dimensions(sycl::queue &queue) {
  auto shared = check::shared<int>(queue, 24);
  int *cells = shared.get();
  queue.ext_oneapi_fill2d(cells, 8, 9, 4, 3).wait_and_throw();
  CHECK_EACH(cells, 24, i % 8 < 4 ? 9 : 0);
  queue.ext_oneapi_memset2d(cells, 8 * sizeof(int), 0, sizeof(int), 3).wait_and_throw();
  CHECK_EACH(cells, 24, i % 8 > 0 && i % 8 < 4 ? 9 : 0);

  // The allocation ends with its last row.
  auto tight = check::shared<int>(queue, 12);
  queue.ext_oneapi_copy2d(cells + 1, 8, tight.get(), 5, 2, 3).wait_and_throw();
  CHECK_EACH(tight, 12, i % 5 < 2 ? 9 : 0);
}

void images(const sycl::device &device) {
  CHECK(device.has(sycl::aspect::ext_oneapi_srgb));
  CHECK(!device.has(sycl::aspect::ext_oneapi_mipmap));
  CHECK(!device.has(sycl::aspect::ext_oneapi_cubemap));
}

void atomics(sycl::queue &queue) {
  sycl::device device = queue.get_device();
  auto orders = device.get_info<sycl::info::device::atomic_memory_order_capabilities>();
  auto scopes = device.get_info<sycl::info::device::atomic_memory_scope_capabilities>();
  CHECK(device.has(sycl::aspect::atomic64));
  int strongest = check::is_on_vulkan(queue) ? 0 : 1;
  CHECK_EQ(std::count(orders.begin(), orders.end(), sycl::memory_order::seq_cst), strongest);
  CHECK_EQ(std::count(scopes.begin(), scopes.end(), sycl::memory_scope::system), strongest);
  auto shared = check::shared<long>(queue, 1);
  long *total = shared.get();
  queue.parallel_for(1000, [=](sycl::id<1>) {
    sycl::atomic_ref<long, sycl::memory_order::seq_cst, sycl::memory_scope::system>{*total} += 1L << 32;
  });
  queue.wait_and_throw();
  CHECK_EQ(*total, 1000L << 32);
}

class Doubling;

void compiler_and_linker(sycl::queue &queue) {
  sycl::device device = queue.get_device();
  CHECK(device.has(sycl::aspect::online_compiler) && device.has(sycl::aspect::online_linker));
  auto id = sycl::get_kernel_id<Doubling>();
  auto input = sycl::get_kernel_bundle<sycl::bundle_state::input>(queue.get_context(), {device}, {id});
  auto bundle = sycl::link(sycl::compile(input));

  // Constant data, of which the kernel reads a sub-buffer.
  const size_t half = device.get_info<sycl::info::device::mem_base_addr_align>() / 8;
  const std::vector<int> data(2 * half, 4);
  sycl::buffer<int> whole{data.data(), 2 * half}, part{whole, half, half};
  auto shared = check::shared<int>(queue, half);
  int *out = shared.get();
  queue.submit([&](sycl::handler &commands) {
    sycl::accessor in{part, commands, sycl::read_only};
    commands.use_kernel_bundle(bundle);
    commands.parallel_for<Doubling>(half, [=](sycl::id<1> i) { out[i] = 2 * in[i]; });
  });
  queue.wait_and_throw();
  CHECK_EACH(out, half, 8);
}

int main() {
  sycl::queue queue = check::queue();
  first_device();
  fills_and_copies_in_two_dimensions(queue);
  images(queue.get_device());
  atomics(queue);
  compiler_and_linker(queue);
  return check::result();
}
