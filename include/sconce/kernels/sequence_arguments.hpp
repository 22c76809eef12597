#pragma once

// What the kernels on sequences are given.

#include <sconce/kernels/arguments.hpp>

namespace sconce::kernels {

/// Records of steps, each with its features side by side.
struct Steps {
  const float* data = nullptr;
  Index record_stride = 0;
  Index step_stride = 0;

  [[nodiscard, gnu::always_inline]] Steps from(Index record, Index step, Index feature) const {
    return {data + record * record_stride + step * step_stride + feature, record_stride,
            step_stride};
  }
};

/// `softmax(scale * query * key^T) * value` for each head, which has `width` of a step's features.
struct Attention {
  Steps query, key, value;
  float* out = nullptr;  ///< Shaped as `query`, contiguous.
  Index queries = 0;
  Index keys = 0;
  Index heads = 0;
  Index width = 0;
  float scale = 1;
};

/// So many queries have their scores in the second-level cache together.
inline constexpr Index query_block = 72;

/// The floats of working memory that each thread needs.
inline Index attention_scratch(const Attention& job) {
  return product_scratch + query_block * (job.keys + job.width);
}

/// A layer norm of each row of `in + addend`. The addend, the weight and the bias are optional.
struct RowNorm {
  const float* in = nullptr;
  const float* addend = nullptr;
  const float* weight = nullptr;
  const float* bias = nullptr;
  float* out = nullptr;
  Index width = 0;
  float epsilon = 0;
};

}  // namespace sconce::kernels
