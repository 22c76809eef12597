#pragma once

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/full.h>
#include <ATen/ops/full_like.h>
#include <ATen/ops/hann_window.h>
#include <ATen/ops/linspace.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <ranges>
#include <sconce/ndarray/ndarray.hpp>
#include <vector>

namespace sconce {
namespace detail {

/// Calls one of LibTorch's factories with the options for `device` and `type`.
template <Device D, class Factory>
NDArray<D> make(std::string_view who, D device, DataType type, const Factory& factory) {
  const auto options = at::TensorOptions{to_torch(type)}.device(to_torch(device));
  const at::AutoDispatchBelowADInplaceOrView no_history;  // Saves a fifth of a small call.
  return NDArray<D>{call<D>(who, [&] { return factory(options); })};
}

/// As `make`, for a factory that takes the sizes too.
template <Device D, class Factory>
NDArray<D> make(std::string_view who, const Shape& shape, D device, DataType type,
                const Factory& factory) {
  if (shape.elements() == Shape::unknown)
    reject(who, ": expected sizes of zero or more, got ", shape);
  return make(who, device, type, [&](auto to) { return factory(shape.sizes(), to); });
}

}  // namespace detail

/// An array of zeros.
template <Device D = Cpu>
NDArray<D> zeros(const Shape& shape, D device = {}, DataType type = DataType::float32) {
  return detail::make("zeros", shape, device, type,
                      [&](auto sizes, auto to) { return at::zeros(sizes, to); });
}

/// An array with `value` in every element.
template <Device D = Cpu>
NDArray<D> full(const Shape& shape, Number auto value, D device = {},
                DataType type = DataType::float32) {
  return detail::make("full", shape, device, type,
                      [&](auto sizes, auto to) { return at::full(sizes, value, to); });
}

/// An array of ones.
template <Device D = Cpu>
NDArray<D> ones(const Shape& shape, D device = {}, DataType type = DataType::float32) {
  return full(shape, 1, device, type);
}

/// An array with the shape, type and device of `other`, and `value` in every element.
template <Device D>
NDArray<D> full_like(const NDArray<D>& other, Number auto value) {
  return NDArray<D>{
      detail::call<D>("full_like", [&](auto& a) { return at::full_like(a, value); }, other)};
}
template <Device D>
NDArray<D> zeros_like(const NDArray<D>& other) {
  return full_like(other, 0);
}
template <Device D>
NDArray<D> ones_like(const NDArray<D>& other) {
  return full_like(other, 1);
}

/// `start`, `start + step`, ... before `stop`: int64 from integers, and otherwise float32.
template <Number Start, Number Stop, Number Step = int, Device D = Cpu>
NDArray<D> arange(Start start, Stop stop, Step step = 1, D device = {}) {
  constexpr bool whole = std::integral<Start> && std::integral<Stop> && std::integral<Step>;
  using Value = std::conditional_t<whole, std::int64_t, double>;
  const auto from = static_cast<Value>(start);
  const auto to = step > 0 ? std::max(from, static_cast<Value>(stop))
                           : std::min(from, static_cast<Value>(stop));
  return detail::make(
      "arange", device, whole ? DataType::int64 : DataType::float32,
      [&](auto options) { return at::arange(from, to, static_cast<Value>(step), options); });
}
inline NDArray<Cpu> arange(Number auto stop) { return arange(0, stop); }

/// Whether `linspace` ends with its `stop`, or one step before.
enum class Endpoint : bool { excluded, included };

/// `count` evenly spaced values.
template <Device D = Cpu>
NDArray<D> linspace(double start, double stop, std::int64_t count,
                    Endpoint endpoint = Endpoint::included, D device = {},
                    DataType type = DataType::float32) {
  if (endpoint == Endpoint::excluded && count > 0)
    stop -= (stop - start) / static_cast<double>(count);
  return detail::make("linspace", {count}, device, type, [&](auto /*sizes*/, auto to) {
    return at::linspace(start, stop, count, to);
  });
}

/// A matrix with ones on the diagonal that lies `offset` places above the main one.
template <Device D = Cpu>
NDArray<D> eye(std::int64_t rows, std::optional<std::int64_t> columns = {}, std::int64_t offset = 0,
               D device = {}, DataType type = DataType::float32) {
  if (offset == 0) {
    return detail::make("eye", {rows, columns.value_or(rows)}, device, type,
                        [](auto sizes, auto to) { return at::eye(sizes[0], sizes[1], to); });
  }
  NDArray<D> matrix = zeros({rows, columns.value_or(rows)}, device, type);
  matrix.diagonal(offset).tensor().fill_(1);
  return matrix;
}

/// A periodic Hann window, for `stft`.
template <Device D = Cpu>
NDArray<D> hanning_window(std::int64_t length, D device = {}, DataType type = DataType::float32) {
  return detail::make("hanning_window", device, type,
                      [&](auto to) { return at::hann_window(length, to); });
}

/// An array over the caller's memory, without a copy. The memory must outlive the array and all
/// that alias it.
template <std::ranges::contiguous_range Buffer>
  requires std::ranges::borrowed_range<Buffer> &&
           Element<std::remove_reference_t<std::ranges::range_reference_t<Buffer>>>
NDArray<Cpu> borrow(Buffer&& buffer, const Shape& shape = {Shape::unknown}) {
  const auto size = static_cast<std::int64_t>(std::ranges::size(buffer));
  const at::TensorOptions type{to_torch(data_type_of<std::ranges::range_value_t<Buffer>>)};
  return NDArray<Cpu>{at::from_blob(std::ranges::data(buffer), {size}, type)}.reshape(shape);
}

/// A copy of `values`, in row-major order and with their own type. One size may be -1.
template <std::ranges::input_range Values, Device D = Cpu>
  requires Element<std::ranges::range_value_t<Values>>
NDArray<D> create(Values&& values, const Shape& shape = {Shape::unknown}, D device = {}) {
  using T = std::ranges::range_value_t<Values>;
  if constexpr (std::ranges::sized_range<Values>) {
    const auto size = static_cast<std::int64_t>(std::ranges::size(values));
    const NDArray<Cpu> flat = detail::make("create", Cpu{}, data_type_of<T>,
                                           [&](auto to) { return at::empty({size}, to); });
    std::ranges::copy(values, flat.span<T>().data());
    return flat.reshape(shape).to(device);
  } else {
    std::vector<T> counted;
    std::ranges::copy(values, std::back_inserter(counted));
    return create(counted, shape, device);
  }
}

template <Element T, Device D = Cpu>
NDArray<D> create(std::initializer_list<T> values, const Shape& shape = {Shape::unknown},
                  D device = {}) {
  return create(std::span{values}, shape, device);
}

}  // namespace sconce
