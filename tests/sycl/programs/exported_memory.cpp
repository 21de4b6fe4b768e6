// Memory that is exported as a file descriptor, and imported again as another API would.
#include "check.hpp"
#include <sycl/ext/oneapi/memory_export.hpp>

namespace external = sycl::ext::oneapi::experimental;

constexpr size_t COUNT = 1 << 20, BYTES = COUNT * sizeof(int), SKIPPED = 1024;
constexpr auto OPAQUE = external::external_mem_handle_type::opaque_fd;

int main() {
  auto queue = check::queue({sycl::property::queue::in_order()});
  CHECK(queue.get_device().has(sycl::aspect::ext_oneapi_exportable_device_mem));
  CHECK(queue.get_device().has(sycl::aspect::ext_oneapi_external_memory_import));

  auto *exported = static_cast<int *>(external::alloc_exportable_device_mem(0, BYTES, OPAQUE, queue));
  queue.parallel_for(COUNT, [=](sycl::id<1> i) { exported[i] = i; });

  const int descriptor = external::export_device_mem_handle<OPAQUE>(exported, queue);
  external::external_mem_descriptor<external::resource_fd> description{{descriptor}, OPAQUE, BYTES};
  auto memory = external::import_external_memory(description, queue);
  const size_t offset = SKIPPED * sizeof(int);
  auto *part = static_cast<int *>(external::map_external_linear_memory(memory, offset, BYTES - offset, queue));
  queue.parallel_for(COUNT - SKIPPED, [=](sycl::id<1> i) { part[i] *= 3; });

  std::vector<int> result(COUNT);
  queue.memcpy(result.data(), exported, BYTES).wait();
  CHECK_EACH(result, COUNT, int(i < SKIPPED ? i : 3 * i));

  external::unmap_external_linear_memory(part, queue);
  external::release_external_memory(memory, queue);
  external::free_exportable_memory(exported, queue);
  return check::result();
}
