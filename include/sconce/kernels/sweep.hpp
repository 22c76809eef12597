#pragma once

#include <algorithm>
#include <sconce/kernels/dispatch.hpp>
#include <sconce/kernels/scratch.hpp>
#include <sconce/kernels/window_arguments.hpp>

namespace sconce::kernels {

/// Calls `kernel(isa, range, taps)` over [0, rows), on as many threads as `sweep` repays.
template <class Kernel>
void run_sweep(const Sweep& sweep, Index rows, const Kernel& kernel) {
  constexpr Index least_reads = 32768;
  const Index taps = sweep.window.down.kernel * sweep.window.across.kernel;
  const Index reads =
      sweep.in.count * sweep.height * sweep.width * taps * std::max(sweep.in.channels, cache_line);
  const Index parts = std::min(part_count(reads, least_reads), rows);
  run_parts(parts, [&](auto isa, Index part) {
    kernel(isa, share(rows, part, parts), thread_scratch<Tap>(3 * taps));
  });
}

}  // namespace sconce::kernels
