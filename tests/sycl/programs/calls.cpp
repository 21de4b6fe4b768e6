// Virtual functions, and kernels whose code would be huge if it were all one function.
#include <new>

#include "check.hpp"

namespace experimental = sycl::ext::oneapi::experimental;

#define ON_DEVICE SYCL_EXT_ONEAPI_FUNCTION_PROPERTY(experimental::indirectly_callable)

struct Step {
  ON_DEVICE virtual int apply(int x) const { return x + 1; }
  const Step *inner = nullptr;
};

struct Double : Step {
  ON_DEVICE int apply(int x) const override { return 2 * x; }
};

struct Twice : Step {
  ON_DEVICE int apply(int x) const override { return inner->apply(inner->apply(x)); }
};

struct Apply {
  const Step *steps;
  int *out;
  void operator()(sycl::id<1> i) const { out[i] = steps[i % 4].apply(i); }
  auto get(experimental::properties_tag) const { return experimental::properties{experimental::assume_indirect_calls}; }
};

// One kernel makes the objects and another uses them.
void virtual_functions(sycl::queue &queue) {
  auto shared = check::shared<int>(queue, 64);
  Step *steps = sycl::malloc_device<Step>(4, queue);
  queue.single_task([=] {
    new (steps) Step;
    new (steps + 1) Double;
    (new (steps + 2) Twice)->inner = steps + 1;
    (new (steps + 3) Twice)->inner = steps + 2;
  }).wait();
  queue.parallel_for(64, Apply{steps, shared.get()}).wait();
  const int factors[] = {1, 2, 4, 16};
  CHECK_EACH(shared, 64, int(i) * factors[i % 4] + (i % 4 == 0));
  sycl::free(steps, queue);
}

template <unsigned level> unsigned tree(unsigned x) {
  if constexpr (level == 0) {
    return x * 3 ^ x >> 5;
  } else {
    return tree<level - 1>(tree<level - 1>(x) + level);
  }
}

void call_tree(sycl::queue &queue) {
  auto shared = check::shared<unsigned>(queue, 64);
  queue.parallel_for(64, [out = shared.get()](sycl::id<1> i) { out[i] = tree<12>(i); }).wait();
  CHECK_EACH(shared, 64, tree<12>(i));
}

#define STATEMENT(t) if (in[me + (t)] & 1) *out = x = x * (2 * (t) + 3) + in[(t) * me % 256];
#define STATEMENTS_4(t) STATEMENT(4 * (t)) STATEMENT(4 * (t) + 1) STATEMENT(4 * (t) + 2) STATEMENT(4 * (t) + 3)
#define STATEMENTS_20(t) STATEMENTS_4(5 * (t)) STATEMENTS_4(5 * (t) + 1) STATEMENTS_4(5 * (t) + 2) STATEMENTS_4(5 * (t) + 3) STATEMENTS_4(5 * (t) + 4)
#define STATEMENTS_100(t) STATEMENTS_20(5 * (t)) STATEMENTS_20(5 * (t) + 1) STATEMENTS_20(5 * (t) + 2) STATEMENTS_20(5 * (t) + 3) STATEMENTS_20(5 * (t) + 4)

unsigned long_body(size_t me, const unsigned *in, unsigned *out) {
  unsigned x = me;
  STATEMENTS_100(0) STATEMENTS_100(1) STATEMENTS_100(2) STATEMENTS_100(3)
  return x;
}

void long_kernel(sycl::queue &queue) {
  auto in = check::shared<unsigned>(queue, 1024), out = check::shared<unsigned>(queue, 256);
  for (unsigned i = 0; i < 1024; ++i) in[i] = i * 2654435761u >> 7;
  queue.parallel_for(256, [in = in.get(), out = out.get()](sycl::id<1> i) { long_body(i, in, out + i); }).wait();
  unsigned last;
  CHECK_EACH(out, 256, long_body(i, in.get(), &last));
}

int main() {
  sycl::queue queue = check::queue();
  virtual_functions(queue);
  call_tree(queue);
  long_kernel(queue);
  return check::result();
}
