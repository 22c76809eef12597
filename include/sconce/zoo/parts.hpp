#pragma once

// What the architectures share.

#include <cstdint>
#include <optional>
#include <sconce/nn/batch_norm.hpp>
#include <sconce/nn/branches.hpp>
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
};

/// Appends an architecture's layers to a plan.
template <Device D>
struct Steps {
  const BlockLabel& label;
  const Pass& pass;
  plan::Operations& operations;

  void add(const Block<D> auto& layer) const { lower<D>(layer, {&label}, pass, operations); }
  void add(plan::Activation activation) const {
    operations.push_back(plan::operation_of(activation));
  }
  void add(const ConvNorm& pair) const { then(pair.conv, pair.norm); }
  template <class Part>
  void add(const std::optional<Part>& part) const {
    if (part) add(*part);
  }

  void then(const auto&... parts) const { (add(parts), ...); }
  void residual(const auto& body, const auto& shortcut) const {
    lower_residual(label, operations, body, shortcut);
  }
};

/// The last layer, or none for 0 classes.
inline std::optional<Linear> head_for(std::string_view who, std::int64_t classes) {
  OptionCheck{who}.non_negative("classes", static_cast<double>(classes));
  return classes == 0 ? std::nullopt : std::optional{Linear{classes}};
}

}  // namespace sconce::detail
