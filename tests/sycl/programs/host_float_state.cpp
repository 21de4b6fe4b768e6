// The host thread's flush-to-zero, rounding and traps do not reach a kernel, and are left as they were.
// flags: -fp-model=precise
#include <algorithm>
#include <cfenv>
#include <cfloat>
#include <xmmintrin.h>

#include "check.hpp"

constexpr size_t count = 1 << 16;

void computes_as_by_default(sycl::queue &queue) {
  auto operands = check::shared<float>(queue, 3);
  auto results = check::shared<unsigned>(queue, 3 * count);
  float *in = operands.get();
  unsigned *out = results.get();
  in[0] = FLT_MIN, in[1] = 0x1p-30f;
  queue
      .parallel_for(count,
                    [=](sycl::id<1> i) {
                      out[3 * i] = sycl::bit_cast<unsigned>(in[0] * 0.5f);
                      out[3 * i + 1] = sycl::bit_cast<unsigned>(in[1] + 1);
                      out[3 * i + 2] = sycl::bit_cast<unsigned>(1 / in[2]);
                    })
      .wait();
  auto config = queue.get_device().get_info<sycl::info::device::single_fp_config>();
  bool may_flush = std::count(config.begin(), config.end(), sycl::info::fp_config::denorm) == 0;
  CHECK(!may_flush || check::is_on_vulkan(queue));
  const unsigned expected[] = {may_flush && out[0] == 0 ? 0u : 0x00400000, 0x3f800000, 0x7f800000};
  CHECK_EACH(out, 3 * count, expected[i % 3]);
}

int main() {
  constexpr unsigned flush_denormals = 0x8040, raised = 0x3f;
  std::fenv_t original;
  std::fegetenv(&original);
  _mm_setcsr(_mm_getcsr() | flush_denormals);
  std::fesetround(FE_UPWARD);
  feenableexcept(FE_DIVBYZERO);
  unsigned controls = _mm_getcsr() & ~raised;

  sycl::queue queue = check::queue();
  computes_as_by_default(queue);
  CHECK_EQ(_mm_getcsr() & ~raised, controls);
  CHECK_EQ(std::fegetround(), FE_UPWARD);

  // Threads that were started meanwhile have kept nothing of it.
  std::fesetenv(&original);
  computes_as_by_default(queue);
  return check::result();
}
