#pragma once

#include <ATen/core/List.h>
#include <ATen/core/Tensor.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <sconce/core/indices.hpp>
#include <sconce/ndarray/ndindex.hpp>
#include <utility>
#include <variant>

namespace sconce::detail {

/// An index applied to a tensor: a view from its integers and slices, and then its arrays.
/// LibTorch's own does the same, in a header that takes seconds to compile.
class Selection {
 public:
  Selection(const at::Tensor& tensor, const NDIndex& index) : view_{tensor} {
    std::int64_t spare = tensor.dim();
    int ellipses = 0;
    for (const IndexPart& part : index.parts()) {
      spare -= axes_taken(part);
      ellipses += std::holds_alternative<Ellipsis>(part) ? 1 : 0;
    }
    if (ellipses > 1) reject("NDIndex: expected at most one ..., got ", ellipses);
    if (spare < 0)
      reject("NDIndex: expected items for at most the axes of ", shape_of(tensor), ", got ",
             tensor.dim() - spare);

    std::size_t position = 0;
    for (const IndexPart& part : index.parts()) {
      try {
        narrow(part, spare);
      } catch (const c10::Error& error) {
        explain(error, text("NDIndex item ", position + 1), tensor);
      }
      ++position;
    }
    // Changing the result's autograd state must not change the source's.
    if (view_.is_same(tensor) && arrays_.empty()) view_ = tensor.alias();
  }

  [[nodiscard]] at::Tensor get() const { return arrays_.empty() ? view_ : view_.index(list()); }

  void set(const at::Tensor& value) const {
    // A source that overlaps its target would be read after it was changed.
    at::Tensor source = value.is_alias_of(view_) ? value.clone() : value;
    while (source.dim() > view_.dim() && source.size(0) == 1) source = source.squeeze(0);
    arrays_.empty() ? view_.copy_(source)
                    : view_.index_put_(list(), source.to(view_.scalar_type()));
  }

  void set(const c10::Scalar& value) const {
    arrays_.empty() ? view_.fill_(value)
                    : view_.index_put_(list(), view_.new_empty({}).fill_(value));
  }

 private:
  static std::int64_t axes_taken(const IndexPart& part) {
    if (const auto* array = std::get_if<at::Tensor>(&part))
      return array->scalar_type() == at::kBool ? array->dim() : 1;
    return std::holds_alternative<Ellipsis>(part) || std::holds_alternative<NewAxis>(part) ? 0 : 1;
  }

  void narrow(const IndexPart& part, std::int64_t spare) {
    std::int64_t passed = 1;
    if (const auto* at = std::get_if<std::int64_t>(&part)) {
      view_ = view_.select(axis_, *at);
      passed = 0;
    } else if (const auto* slice = std::get_if<Slice>(&part)) {
      if (slice->start || slice->stop || slice->step != 1)
        view_ = view_.slice(axis_, slice->start, slice->stop, slice->step);
    } else if (const auto* array = std::get_if<at::Tensor>(&part)) {
      return add_array(*array);
    } else if (std::holds_alternative<NewAxis>(part)) {
      view_ = view_.unsqueeze(axis_);
    } else {
      passed = spare;
    }
    axis_ += passed;
    unindexed_ += passed;
  }

  void add_array(at::Tensor array) {
    const bool is_mask = array.scalar_type() == at::kBool;
    if (is_mask && array.dim() == 0) {
      view_ = view_.unsqueeze(axis_);
      array = array.unsqueeze(0);
    }
    axis_ += is_mask ? array.dim() : 1;
    arrays_.append(static_cast<std::size_t>(std::exchange(unindexed_, 0)), std::nullopt);
    arrays_.emplace_back(is_mask ? array : as_positions("NDIndex", array));
  }

  [[nodiscard]] c10::List<std::optional<at::Tensor>> list() const {
    return c10::List<std::optional<at::Tensor>>{c10::ArrayRef<std::optional<at::Tensor>>{arrays_}};
  }

  at::Tensor view_;
  c10::SmallVector<std::optional<at::Tensor>, 6> arrays_;
  std::int64_t axis_ = 0;
  std::int64_t unindexed_ = 0;
};

}  // namespace sconce::detail
