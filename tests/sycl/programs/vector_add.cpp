// Adds vectors through each way of passing memory to a kernel.
#include <numeric>
#include <vector>

#include "check.hpp"

constexpr size_t count = 4096, group = 64;

void by_usm(sycl::queue &queue, const std::vector<int> &input) {
  int *a = sycl::malloc_device<int>(count, queue);
  auto shared = check::shared<int>(queue, count);
  int *sum = shared.get();
  sycl::event copied = queue.copy(input.data(), a, count), filled = queue.fill(sum, 1000, count);
  queue.parallel_for(count, {copied, filled}, [=](sycl::id<1> i) { sum[i] += a[i]; }).wait();
  CHECK_EACH(sum, count, 1000 + int(i));
  sycl::free(a, queue);
}

// One kernel runs twice, so the second launch must not see the first one's arguments.
void by_buffers(sycl::queue &queue, const std::vector<int> &input, int scale) {
  std::vector<int> sum(count, 7);
  {
    sycl::buffer a{input}, total{sum};
    queue.submit([&](sycl::handler &commands) {
      sycl::accessor in{a, commands, sycl::read_only};
      sycl::accessor out{total, commands, sycl::read_write};
      commands.parallel_for(count, [=](sycl::id<1> i) { out[i] += scale * in[i]; });
    });
  }
  CHECK_EACH(sum, count, 7 + scale * int(i));
}

// Each work-item adds the element of its mirror image in the group.
void through_local_memory(sycl::queue &queue, const std::vector<int> &input) {
  sycl::buffer<int> a{input.begin(), input.end()};
  queue.submit([&](sycl::handler &commands) {
    sycl::accessor values{a, commands};
    sycl::local_accessor<int> tile{group, commands};
    commands.parallel_for(sycl::nd_range<1>{count, group}, [=](sycl::nd_item<1> item) {
      size_t place = item.get_local_id(0);
      tile[place] = values[item.get_global_id()];
      sycl::group_barrier(item.get_group());
      values[item.get_global_id()] += tile[group - 1 - place];
    });
  });
  sycl::host_accessor sum{a};
  CHECK_EACH(sum, count, int(i / group * 2 * group + group - 1));
}

int main() {
  sycl::queue queue = check::queue();
  std::vector<int> input(count);
  std::iota(input.begin(), input.end(), 0);
  by_usm(queue, input);
  by_buffers(queue, input, 1);
  by_buffers(queue, input, -3);
  through_local_memory(queue, input);
  return check::result();
}
