#pragma once

// What the vector kernels are given. They share these types across instruction sets.

#include <cstdint>

namespace sconce::kernels {

using Index = std::int64_t;

/// Floats in a cache line.
inline constexpr Index cache_line = 16;

/// The half-open range [begin, end).
struct Range {
  Index begin = 0;
  Index end = 0;
};

/// A matrix whose element (i, j) is at `data[i * row_stride + j * column_stride]`.
struct Matrix {
  const float* data = nullptr;
  Index row_stride = 0;
  Index column_stride = 0;
};

/// `out = left * right`, then the optional steps in the order listed.
struct Product {
  Matrix left;           ///< rows x depth
  Matrix right;          ///< depth x columns, with one stride of 1
  float* out = nullptr;  ///< rows x columns, contiguous
  Index rows = 0;
  Index columns = 0;
  Index depth = 0;
  const float* bias = nullptr;  ///< Added to every row.
  bool relu = false;
  const float* gate = nullptr;    ///< Shaped as `out`, which becomes 0 wherever this is 0 or less.
  const float* packed = nullptr;  ///< If given, `right` as `pack_right` left it.
};

/// A product takes its left operand in blocks that stay in the second-level cache.
inline constexpr Index block_rows = 288;
inline constexpr Index panel_depth = 256;
/// The floats of working memory that each thread of a product needs.
inline constexpr Index product_scratch = (block_rows + cache_line) * panel_depth;

/// Rows of scores, and the right class of each.
struct Classification {
  const float* scores = nullptr;  ///< rows x classes, contiguous
  const std::int64_t* labels = nullptr;
  Index classes = 0;
};

/// Softmax cross-entropy of each row.
struct CrossEntropy {
  Classification input;
  float* losses = nullptr;    ///< One for each row.
  float* gradient = nullptr;  ///< If given, receives `scale * (softmax - one_hot)`.
  float scale = 1;
};

/// Row i of `out` is row `indices[i]` of `pixels`, divided by 255.
struct PixelGather {
  const std::uint8_t* pixels = nullptr;
  const std::int64_t* indices = nullptr;
  Index width = 0;
  float* out = nullptr;
};

/// `out` is the byte nearest to `in * scale + zero`.
struct Rounding {
  const float* in = nullptr;
  float scale = 1;
  float zero = 0;
  std::uint8_t* out = nullptr;
};

/// One parameter's memory for an update by `Rule`.
template <class Rule>
struct Update {
  Rule rule;
  float* weight = nullptr;
  const float* gradient = nullptr;
  float* state[Rule::states + 1] = {};  // One spare, as an array cannot be empty.
  Index size = 0;
};

struct SgdRule {
  static constexpr int states = 0;
  float learning_rate, weight_decay;
};

struct MomentumRule {
  static constexpr int states = 1;
  float learning_rate, weight_decay, momentum, gradient_share;
  bool nesterov;
};

struct AdamRule {
  static constexpr int states = 2;
  float step_size, weight_decay, weight_scale, mean_share, beta2, square_share, root_scale, epsilon;
};

struct AdagradRule {
  static constexpr int states = 1;
  float learning_rate, weight_decay, epsilon;
};

/// A second state adds momentum, and a third centres the average.
template <int States>
struct RmsPropRule {
  static constexpr int states = States;
  float learning_rate, weight_decay, keep, share, epsilon, momentum;
};

struct AdadeltaRule {
  static constexpr int states = 2;
  float learning_rate, weight_decay, keep, share, epsilon;
};

}  // namespace sconce::kernels
