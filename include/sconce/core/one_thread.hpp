#pragma once

#include <ATen/Parallel.h>

#if defined(_OPENMP)
#include <omp.h>
#endif

namespace sconce::detail {

/// Keeps LibTorch's operators on the calling thread while it lives. `at::set_num_threads` would
/// change them for the whole process.
class OneThread {
 public:
  OneThread() {
    // A thread's first operator would otherwise set its count back.
    at::internal::lazy_init_num_threads();
    before_ = at::get_num_threads();
    set(1);
  }
  OneThread(const OneThread&) = delete;
  OneThread& operator=(const OneThread&) = delete;
  ~OneThread() { set(before_); }

 private:
  static void set([[maybe_unused]] int threads) {
#if defined(_OPENMP)
    omp_set_num_threads(threads);
#endif
  }

  int before_ = 1;
};

}  // namespace sconce::detail
