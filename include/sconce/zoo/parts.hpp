#pragma once

// What the architectures share.

#include <cstdint>
#include <optional>
#include <sconce/nn/batch_norm.hpp>
#include <sconce/nn/convolution.hpp>
#include <sconce/nn/linear.hpp>
#include <string_view>

namespace sconce::detail {

/// A convolution that keeps the size but for its stride, and a BatchNorm.
struct ConvNorm {
  Conv2d conv;
  BatchNorm norm;

  ConvNorm(std::int64_t filters, std::int64_t kernel, std::int64_t stride = 1,
           std::int64_t groups = 1)
      : conv{{.filters = filters,
              .kernel = kernel,
              .stride = stride,
              .padding = kernel / 2,
              .groups = groups,
              .bias = false}} {}

  void visit(Visitor& visitor) { visit_as(visitor, "0", "1"); }
  void visit_as(Visitor& visitor, std::string_view conv_name, std::string_view norm_name) {
    visitor(conv_name, conv);
    visitor(norm_name, norm);
  }

  template <Device D>
  NDArray<D> forward(const NDArray<D>& x, Context<D>& ctx) const {
    return norm.forward(conv.forward(x, ctx), ctx);
  }
};

/// The last layer, or none for 0 classes.
inline std::optional<Linear> head_for(std::string_view who, std::int64_t classes) {
  OptionCheck{who}.non_negative("classes", static_cast<double>(classes));
  return classes == 0 ? std::nullopt : std::optional{Linear{classes}};
}

}  // namespace sconce::detail
