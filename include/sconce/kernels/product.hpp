#pragma once

#include <algorithm>
#include <sconce/kernels/arguments.hpp>
#include <sconce/kernels/dispatch.hpp>
#include <sconce/kernels/scratch.hpp>

namespace sconce::kernels {

/// Whether to prefer `multiply` to LibTorch's BLAS. The four-lane kernel is not tuned for any one
/// processor, so it takes only products small enough for the cost of a call to matter.
inline bool beats_blas(Index multiplications) {
  constexpr Index small = 1 << 18;
  return instruction_set() != InstructionSet::portable || multiplications <= small;
}

/// Computes `product` on as many threads as it repays. No sum is divided between threads, so the
/// result does not depend on their number.
inline void multiply(const Product& product) {
  constexpr Index least_multiplications = 250'000;
  const Index column_unit = product.packed == nullptr ? 16 : panel_width();
  constexpr Index row_unit = 2;
  const Index rows = product.rows;
  const Index columns = product.columns;
  // A product of few rows is bound by reading its right operand, as if it had a tile's worth.
  // Storing a sum takes as long as some steps of depth.
  const Index parts =
      part_count(std::max<Index>(rows, 6) * columns * (product.depth + 24), least_multiplications);

  // Threads share the smaller operand. An output larger than both is a weight's gradient: cutting
  // it by rows leaves each piece with the thread that will update those weights.
  const bool by_rows = rows >= columns || product.depth < rows;
  const Index most_column_parts = std::max<Index>(columns / std::max<Index>(column_unit, 32), 1);
  const Index most_row_parts = std::max<Index>(rows / 12, 1);
  const Index first = std::min(parts, by_rows ? most_row_parts : most_column_parts);
  const Index second = std::min(parts / first, by_rows ? most_column_parts : most_row_parts);
  const Index row_parts = by_rows ? first : second;
  const Index column_parts = by_rows ? second : first;

  run_parts(row_parts * column_parts, [&](auto isa, Index part) {
    multiply(isa, product, share(rows, part / column_parts, row_parts, row_unit),
             share(columns, part % column_parts, column_parts, column_unit),
             thread_scratch<float>(product_scratch));
  });
}

}  // namespace sconce::kernels
