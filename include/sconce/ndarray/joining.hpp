#pragma once

#include <ATen/ops/cat.h>
#include <ATen/ops/stack.h>

#include <cstdint>
#include <initializer_list>
#include <ranges>
#include <sconce/ndarray/ndarray.hpp>
#include <type_traits>

namespace sconce {

/// A range of `NDArray`s, such as an `NDList` or a vector.
template <class R>
concept ArrayRange = std::ranges::input_range<R> && Array<std::ranges::range_value_t<R>>;

namespace detail {

template <ArrayRange R>
auto join(std::string_view who, R&& arrays, const auto& function) {
  using A = std::ranges::range_value_t<R>;
  if constexpr (std::ranges::contiguous_range<R>) {
    // An array is nothing but its tensor, and counting references costs 6% of a small join.
    static_assert(sizeof(A) == sizeof(at::Tensor) && std::is_standard_layout_v<A>);
    const auto* first = reinterpret_cast<const at::Tensor*>(std::ranges::data(arrays));
    return A{guarded(who, function, at::TensorList{first, std::ranges::size(arrays)})};
  } else {
    c10::SmallVector<at::Tensor, 8> tensors;
    for (const auto& array : arrays) tensors.push_back(array.tensor());
    return A{guarded(who, function, at::TensorList{tensors})};
  }
}

}  // namespace detail

/// Joins arrays along an axis that they have.
template <ArrayRange R>
auto concat(R&& arrays, std::int64_t axis = 0) {
  return detail::join("concat", arrays, [&](at::TensorList all) { return at::cat(all, axis); });
}
template <Device D>
NDArray<D> concat(std::initializer_list<NDArray<D>> arrays, std::int64_t axis = 0) {
  return concat(std::span{arrays}, axis);
}

/// Joins arrays of one shape along a new axis.
template <ArrayRange R>
auto stack(R&& arrays, std::int64_t axis = 0) {
  return detail::join("stack", arrays, [&](at::TensorList all) { return at::stack(all, axis); });
}
template <Device D>
NDArray<D> stack(std::initializer_list<NDArray<D>> arrays, std::int64_t axis = 0) {
  return stack(std::span{arrays}, axis);
}

}  // namespace sconce
