// What bench.hpp needs of a device, in SYCL.
#pragma once

#include <sycl/sycl.hpp>

namespace bench {

inline sycl::queue queue{sycl::property::queue::in_order()};

inline void *allocate(size_t bytes) { return sycl::malloc_device(bytes, queue); }
inline void release(void *memory) { sycl::free(memory, queue); }
inline void copy(void *to, const void *from, size_t bytes) { queue.memcpy(to, from, bytes).wait(); }
inline void finish() { queue.wait(); }

// Whole groups that cover `count` work-items, as a program for a GPU would launch them.
inline sycl::nd_range<1> covering(size_t count, size_t group = 256) { return {(count + group - 1) / group * group, group}; }

} // namespace bench
