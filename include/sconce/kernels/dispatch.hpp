#pragma once

#include <ATen/Parallel.h>
#include <ATen/Version.h>

#include <algorithm>
#include <cstdint>
#include <sconce/kernels/arguments.hpp>
#include <sconce/kernels/instruction_sets.hpp>
#include <string>

namespace sconce::kernels {

enum class InstructionSet : std::uint8_t { portable, avx2, avx512 };

/// The set that LibTorch chose for its own kernels, so `ATEN_CPU_CAPABILITY` steers both.
inline InstructionSet instruction_set() {
  static const InstructionSet chosen = [] {
    const std::string name = at::get_cpu_capability();
    if (name == "AVX512") return InstructionSet::avx512;
    return name == "AVX2" ? InstructionSet::avx2 : InstructionSet::portable;
  }();
  return chosen;
}

/// Whether the kernels are worth calling. Clang cannot optimize one part of a debug build.
inline bool are_optimized() {
#if defined(__clang__) && !defined(__OPTIMIZE__)
  return false;
#else
  return true;
#endif
}

/// Calls `kernel(isa, part)` for each of `parts` parts. Part i always runs on thread i, so data
/// that successive kernels divide alike stays in one core's cache.
template <class Kernel>
void run_parts(Index parts, const Kernel& kernel) {
  const auto run = [&](Index begin, Index end) {
    for (Index part = begin; part < end; ++part) {
      switch (instruction_set()) {
#if defined(__x86_64__)
        case InstructionSet::avx512: kernel(avx512::Isa{}, part); break;
        case InstructionSet::avx2: kernel(avx2::Isa{}, part); break;
#endif
        default: kernel(portable::Isa{}, part);
      }
    }
  };
  parts == 1 ? run(0, 1) : at::parallel_for(0, parts, 1, run);
}

/// How many threads to use for `work`, if each needs `least` of it to repay its start.
inline Index part_count(Index work, Index least) {
  if (work < 2 * least) return 1;
  return std::min<Index>(work / least, at::get_num_threads());
}

using portable::divide_up;

/// How many columns of a product are packed together.
inline Index panel_width() {
  Index width = 0;
  run_parts(1, [&](auto isa, Index /*part*/) { width = panel_width(isa); });
  return width;
}

/// The `part`th of `parts` near-equal pieces of [0, size), cut at multiples of `unit`.
inline Range share(Index size, Index part, Index parts, Index unit = 1) {
  const Index units = divide_up(size, unit);
  const auto cut = [&](Index at) { return std::min(units * at / parts * unit, size); };
  return {cut(part), cut(part + 1)};
}

/// Calls `kernel(isa, range)` over [0, rows), on as many threads as rows of `width` repay.
template <class Kernel>
void run_rows(Index rows, Index width, const Kernel& kernel) {
  constexpr Index least_elements = 8192;
  const Index parts = part_count(rows * width, least_elements);
  run_parts(parts, [&](auto isa, Index part) { kernel(isa, share(rows, part, parts)); });
}

}  // namespace sconce::kernels
