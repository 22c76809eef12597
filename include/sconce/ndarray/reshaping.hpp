#pragma once

#include <ATen/ops/constant_pad_nd.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <sconce/core/shape.hpp>
#include <sconce/ndarray/apply.hpp>
#include <sconce/ndarray/axes.hpp>
#include <utility>
#include <vector>

namespace sconce::detail {

/// NDArray's changes of shape. A result aliases its source wherever the layout allows.
template <class D>
struct Reshaping {
  /// One size may be -1, and is then inferred.
  NDArray<D> reshape(const Shape& shape) const {
    return apply(this, "reshape", [&](auto& a) { return a.reshape(shape.sizes()); });
  }
  /// Joins the axes from `first` to `last`.
  NDArray<D> flatten(std::int64_t first = 0, std::int64_t last = -1) const {
    return apply(this, "flatten", [&](auto& a) { return a.flatten(first, last); });
  }
  /// Inserts an axis of size 1.
  NDArray<D> expand_dims(std::int64_t axis) const {
    return apply(this, "expand_dims", [&](auto& a) { return a.unsqueeze(axis); });
  }
  /// Removes `axes`, which must have size 1; by default, all that do.
  NDArray<D> squeeze(const Axes& axes = {}) const {
    for (const std::int64_t axis : axes.list()) {
      if (whole(this).size(axis) != 1)
        reject("squeeze: expected size 1 on axis ", axis, ", got shape ", whole(this).shape());
    }
    return apply(this, "squeeze",
                 [&](auto& a) { return axes.is_all() ? a.squeeze() : a.squeeze(axes.list()); });
  }
  /// Puts the axes in the given order; by default, in reverse.
  NDArray<D> transpose(const Axes& order = {}) const {
    auto axes = order.of(whole(this).rank());
    if (order.is_all()) std::reverse(axes.begin(), axes.end());
    return apply(this, "transpose", [&](auto& a) { return a.permute(axes); });
  }
  NDArray<D> swap_axes(std::int64_t first, std::int64_t second) const {
    return apply(this, "swap_axes", [&](auto& a) { return a.transpose(first, second); });
  }
  /// Stretches axes of size 1, and adds leading ones, without a copy.
  NDArray<D> broadcast(const Shape& shape) const {
    return apply(this, "broadcast", [&](auto& a) { return a.expand(shape.sizes()); });
  }

  /// Repeats each element along `axis`: 1 2 becomes 1 1 2 2.
  NDArray<D> repeat(std::int64_t axis, std::int64_t times) const {
    return apply(this, "repeat", [&](auto& a) { return a.repeat_interleave(times, axis); });
  }
  /// Repeats the whole array, `times` on each of the last axes: 1 2 becomes 1 2 1 2.
  NDArray<D> tile(const Shape& times) const {
    return apply(this, "tile", [&](auto& a) { return a.tile(times.sizes()); });
  }
  /// Reverses the order of the elements along `axes`.
  NDArray<D> flip(const Axes& axes = {}) const {
    return apply(this, "flip", [&](auto& a) { return a.flip(axes.of(a.dim())); });
  }
  /// Turns by quarters, from the first of two `axes` towards the second.
  NDArray<D> rotate90(std::int64_t times = 1, const Axes& axes = {0, 1}) const {
    return apply(this, "rotate90", [&](auto& a) { return a.rot90(times, axes.list()); });
  }
  /// Adds {before, after} elements of `value` to each of the last axes, listed in the axes' order.
  NDArray<D> pad(std::initializer_list<std::pair<std::int64_t, std::int64_t>> widths,
                 double value = 0) const {
    c10::SmallVector<std::int64_t, 12> last_first;
    for (const auto& [before, after] : widths)
      last_first.insert(last_first.begin(), {before, after});
    return apply(this, "pad", [&](auto& a) { return at::constant_pad_nd(a, last_first, value); });
  }

  /// Cuts `axis` into `pieces` of equal size.
  std::vector<NDArray<D>> split(std::int64_t pieces, std::int64_t axis = 0) const {
    if (pieces <= 0 || whole(this).size(axis) % pieces != 0) {
      reject("split: expected a number of pieces that divides axis ", axis, " of ",
             whole(this).shape(), ", got ", pieces);
    }
    const std::int64_t length = whole(this).size(axis) / pieces;
    std::vector<NDArray<D>> parts;
    parts.reserve(pieces);
    for (std::int64_t i = 0; i < pieces; ++i)
      parts.push_back(apply(this, "split",
                            [&](auto& a) { return a.slice(axis, i * length, (i + 1) * length); }));
    return parts;
  }
  /// Cuts `axis` before each of `positions`.
  std::vector<NDArray<D>> split_at(const std::vector<std::int64_t>& positions,
                                   std::int64_t axis = 0) const {
    auto parts = call<D>(
        "split", [&](auto& a) { return a.tensor_split(c10::IntArrayRef{positions}, axis); },
        whole(this));
    return std::vector<NDArray<D>>(std::make_move_iterator(parts.begin()),
                                   std::make_move_iterator(parts.end()));
  }
};

}  // namespace sconce::detail
