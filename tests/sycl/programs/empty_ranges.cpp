// Commands on nothing succeed, do nothing, and pass their dependencies on.
#include "check.hpp"

namespace ext = sycl::ext::oneapi::experimental;

// Long enough that a command which skipped its dependency would nearly always be seen to.
sycl::event slowly_set(sycl::queue &queue, int *value) {
  return queue.single_task([=] {
    volatile int steps = 0;
    while (steps < 300'000) steps = steps + 1;
    *value = 7;
  });
}

void dependencies(sycl::queue &queue) {
  auto shared = check::shared<int>(queue, 2);
  int *value = shared.get(), *runs = value + 1;
  auto holds = [&](auto command) {
    *value = 0;
    command(slowly_set(queue, value)).wait();
    CHECK_EQ(*value, 7);
    queue.wait_and_throw();
  };
  holds([&](sycl::event after) { return queue.parallel_for(sycl::range<1>(0), after, [=](auto) { ++*runs; }); });
  holds([&](sycl::event after) { return queue.parallel_for(sycl::range<2>(4, 0), after, [=](auto) { ++*runs; }); });
  holds([&](sycl::event after) { return queue.parallel_for(sycl::nd_range<1>(0, 8), after, [=](auto) { ++*runs; }); });
  holds([&](sycl::event after) { return queue.prefetch(value, 0, after); });
  holds([&](sycl::event after) { return queue.prefetch(nullptr, 0, after); });
  holds([&](sycl::event after) { return queue.mem_advise(value, 0, 0, after); });
  holds([&](sycl::event after) { return queue.mem_advise(value, sizeof(int), 6, after); });
  holds([&](sycl::event after) { return queue.memcpy(runs, value, 0, after); });
  holds([&](sycl::event after) { return queue.fill(runs, 1, 0, after); });
  sycl::queue elsewhere{sycl::context{queue.get_device()}, queue.get_device()};
  holds([&](sycl::event after) { return elsewhere.ext_oneapi_submit_barrier({after}); });
  CHECK_EQ(*runs, 0);
}

void empty_arguments(sycl::queue &queue) {
  auto shared = check::shared<size_t>(queue, 1);
  size_t *sizes = shared.get();
  sycl::buffer<int> empty{0};
  queue.submit([&](sycl::handler &h) {
    sycl::accessor global{empty, h};
    sycl::local_accessor<int> local{0, h};
    ext::work_group_memory<int[]> memory{0, h};
    h.parallel_for(sycl::nd_range<1>(1, 1), [=](sycl::nd_item<1>) {
      *sizes = 1 + (global.end() - global.begin()) + (local.end() - local.begin());
      if (*sizes != 1) memory[0] = 1;
    });
  });
  queue.wait_and_throw();
  CHECK_EQ(*sizes, 1u);
}

void graph(sycl::queue &queue) {
  auto shared = check::shared<int>(queue, 2);
  int *value = shared.get();
  ext::command_graph graph{queue.get_context(), queue.get_device()};
  graph.begin_recording(queue);
  sycl::event last = slowly_set(queue, value);
  last = queue.parallel_for(sycl::range<1>(0), last, [=](sycl::id<1>) { *value = 1; });
  last = queue.memcpy(value + 1, value, 0, last);
  last = queue.fill(value, 1, 0, last);
  last = queue.prefetch(value, 0, last);
  queue.memcpy(value + 1, value, sizeof(int), last);
  graph.end_recording();
  queue.ext_oneapi_graph(graph.finalize()).wait_and_throw();
  CHECK_EQ(value[1], 7);
}

int main() {
  sycl::queue queue = check::queue();
  dependencies(queue);
  empty_arguments(queue);
  graph(queue);
  return check::result();
}
