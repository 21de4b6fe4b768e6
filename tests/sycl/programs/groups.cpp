// Required sub-group sizes, barriers across groups, and ranges that no driver takes as they are.
#include <algorithm>

#include "check.hpp"

namespace experimental = sycl::ext::oneapi::experimental;

template <size_t size> struct SubGroupSums {
  size_t *out;
  void operator()(sycl::nd_item<1> item) const {
    sycl::sub_group lanes = item.get_sub_group();
    size_t me = item.get_global_id(0), mirror = sycl::permute_group_by_xor(lanes, me, size - 1);
    size_t before = sycl::exclusive_scan_over_group(lanes, size_t{1}, sycl::plus<>());
    size_t total = sycl::reduce_over_group(item.get_group(), size_t{1}, sycl::plus<>());
    out[me] = ((lanes.get_max_local_range()[0] * 1000 + mirror) * 1000 + before) * 1000 + total;
  }
  auto get(experimental::properties_tag) const { return experimental::properties{experimental::sub_group_size<size>}; }
};

template <size_t size> void required_sub_group_size(sycl::queue &queue) {
  auto offered = queue.get_device().get_info<sycl::info::device::sub_group_sizes>();
  if (std::count(offered.begin(), offered.end(), size) == 0) {
    CHECK(size > 8 && size > offered.back() && (queue.get_device().is_gpu() || check::is_on_vulkan(queue)));
    return;
  }
  auto shared = check::shared<size_t>(queue, 256);
  queue.parallel_for(sycl::nd_range<1>{256, 128}, SubGroupSums<size>{shared.get()}).wait();
  CHECK_EACH(shared, 256, ((size * 1000 + (i ^ (size - 1))) * 1000 + i % size) * 1000 + 128);
}

// In each round every work-item takes the value of one in another group.
struct Rotate {
  size_t *values;
  void operator()(sycl::nd_item<1> item) const {
    size_t me = item.get_global_id(0), count = item.get_global_range(0);
    for (int round = 0; round < 5; ++round) {
      size_t next = values[(me + 33) % count];
      sycl::group_barrier(item.ext_oneapi_get_root_group());
      values[me] = next;
      sycl::group_barrier(item.ext_oneapi_get_root_group());
    }
  }
  auto get(experimental::properties_tag) const { return experimental::properties{experimental::use_root_sync}; }
};

void root_barrier(sycl::queue &queue) {
  if (check::is_on_vulkan(queue)) {
    try {
      queue.parallel_for<Rotate>(sycl::nd_range<1>{64, 32}, Rotate{nullptr}).wait();
      CHECK(!"a barrier across groups is refused");
    } catch (const sycl::exception &) {
    }
    return;
  }
  auto bundle = sycl::get_kernel_bundle<Rotate, sycl::bundle_state::executable>(queue.get_context());
  using Query = experimental::info::kernel_queue_specific::max_num_work_groups;
  size_t groups = bundle.get_kernel<Rotate>().ext_oneapi_get_info<Query>(queue, sycl::range<1>{32}, 0);
  CHECK(groups > 1);
  size_t count = groups * 32;
  auto shared = check::shared<size_t>(queue, count);
  for (size_t i = 0; i < count; ++i) shared[i] = i;
  queue.parallel_for<Rotate>(sycl::nd_range<1>{count, 32}, Rotate{shared.get()}).wait();
  CHECK_EACH(shared, count, (i + 5 * 33) % count);
}

// SYCL's first dimension is the driver's last, which on CUDA has at most 65,535 groups.
void many_groups(sycl::queue &queue) {
  constexpr size_t groups = 100'000;
  auto shared = check::shared<size_t>(queue, groups);
  queue.parallel_for(sycl::nd_range<3>{{groups, 1, 1}, {1, 1, 1}}, [out = shared.get()](sycl::nd_item<3> item) {
    out[item.get_global_id(0)] += item.get_group(0) + item.get_group_range(0);
  }).wait();
  CHECK_EACH(shared, groups, i + groups);
}

void prime_range(sycl::queue &queue) {
  const sycl::range<3> range{3, 67, 263};
  auto shared = check::shared<size_t>(queue, range.size() + 1000);
  queue.parallel_for(range, [out = shared.get()](sycl::item<3> item) {
    out[item.get_linear_id()] += item.get_range().size();
  }).wait();
  CHECK_EACH(shared, range.size() + 1000, i < range.size() ? range.size() : 0);
}

int main() {
  sycl::queue queue = check::queue();
  required_sub_group_size<8>(queue);
  required_sub_group_size<16>(queue);
  required_sub_group_size<64>(queue);
  root_barrier(queue);
  many_groups(queue);
  prime_range(queue);
  return check::result();
}
