#pragma once

#include <ATen/core/Tensor.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <ostream>
#include <sconce/core/data_type.hpp>
#include <sconce/core/device.hpp>
#include <sconce/core/shape.hpp>
#include <sconce/core/tensors.hpp>
#include <sconce/ndarray/apply.hpp>
#include <sconce/ndarray/arithmetic.hpp>
#include <sconce/ndarray/comparison.hpp>
#include <sconce/ndarray/elementwise.hpp>
#include <sconce/ndarray/fourier.hpp>
#include <sconce/ndarray/indexing.hpp>
#include <sconce/ndarray/linear_algebra.hpp>
#include <sconce/ndarray/print.hpp>
#include <sconce/ndarray/reductions.hpp>
#include <sconce/ndarray/reshaping.hpp>
#include <sconce/ndarray/sorting.hpp>
#include <sconce/ndarray/sparse.hpp>
#include <span>
#include <utility>
#include <vector>

namespace sconce {

/// An n-dimensional array on a device of kind `D`. Copies alias one tensor; `clone` copies it.
template <Device D>
class NDArray : public detail::Arithmetic<D>,
                public detail::Comparison<D>,
                public detail::Elementwise<D>,
                public detail::Fourier<D>,
                public detail::Indexing<D>,
                public detail::LinearAlgebra<D>,
                public detail::Reductions<D>,
                public detail::Reshaping<D>,
                public detail::Sorting<D>,
                public detail::Sparse<D> {
 public:
  using DeviceType = D;

  /// Holds nothing until it is assigned.
  NDArray() = default;

  /// Wraps `tensor` without a copy. Throws if it is on another kind of device.
  explicit NDArray(at::Tensor tensor) : tensor_{std::move(tensor)} {
    if (!tensor_.defined() || !detail::is_kind<D>(tensor_.device())) {
      detail::reject("NDArray: expected a tensor on ", D{}.type, ", got ",
                     detail::describe(tensor_),
                     tensor_.defined() && tensor_.is_cpu() ? " on cpu" : "");
    }
  }

  // These two exist to explain why they do not compile.
  template <Device Other>
  explicit NDArray(const NDArray<Other>& /*other*/) {
    detail::require_same_device<D, Other>();
  }
  template <Device Other>
  NDArray& operator=(const NDArray<Other>& /*other*/) {
    detail::require_same_device<D, Other>();
    return *this;
  }

  /// The LibTorch tensor, without a copy.
  [[nodiscard]] const at::Tensor& tensor() const& { return tensor_; }
  [[nodiscard]] at::Tensor tensor() && { return std::move(tensor_); }

  [[nodiscard]] Shape shape() const { return detail::shape_of(tensor_); }
  [[nodiscard]] std::int64_t rank() const { return tensor_.dim(); }
  /// The number of elements.
  [[nodiscard]] std::int64_t size() const { return tensor_.numel(); }
  /// The length of `axis`; -1 is the last.
  [[nodiscard]] std::int64_t size(std::int64_t axis) const {
    return axis >= 0 && axis < rank() ? tensor_.size(axis) : shape()[axis];
  }
  [[nodiscard]] DataType data_type() const { return detail::type_of(tensor_); }
  [[nodiscard]] D device() const { return detail::tag_of<D>(tensor_.device()); }

  /// A copy with its own memory.
  [[nodiscard]] NDArray clone() const {
    return NDArray{call("clone", [](auto& a) { return a.clone(); })};
  }

  /// This array on `device`: an alias if it is there already, and otherwise a copy.
  template <Device Target>
  [[nodiscard]] NDArray<Target> to(Target device) const {
    const c10::Device place = to_torch(device);
    return NDArray<Target>{
        call("to", [&](auto& a) { return a.device() == place ? a : a.to(place); })};
  }

  /// This array with elements of `type`: an alias if it has them already.
  [[nodiscard]] NDArray to(DataType type) const {
    return NDArray{call("to", [&](auto& a) { return a.to(to_torch(type)); })};
  }

  /// The value of an array of one element.
  template <Element T>
  [[nodiscard]] T item() const {
    return call("item", [](const at::Tensor& a) { return a.item<T>(); });
  }

  /// The elements, converted to `T`, in row-major order.
  template <Element T>
  [[nodiscard]] std::vector<T> to_vector() const {
    const at::Tensor values = call("to_vector", [](const at::Tensor& a) {
      return a.detach()
          .to_dense()
          .cpu()
          .to(to_torch(data_type_of<T>))
          .resolve_conj()
          .resolve_neg()
          .contiguous();
    });
    const T* first = values.const_data_ptr<T>();
    return std::vector<T>(first, first + values.numel());
  }

  /// The array's own memory, which must be contiguous and hold `T`.
  template <Element T>
  [[nodiscard]] std::span<T> span() const& {
    static_assert(std::same_as<D, Cpu>,
                  "sconce: span() needs an array on the Cpu; move it with .to(Cpu{})");
    if (!detail::is_plain_cpu(tensor_, to_torch(data_type_of<T>)) || !tensor_.is_contiguous()) {
      detail::reject("span: expected a contiguous ", data_type_of<T>, " array, got ",
                     data_type() == data_type_of<T> ? "a strided " : "", detail::describe(tensor_),
                     "; to_vector() copies any array");
    }
    return {tensor_.mutable_data_ptr<T>(), static_cast<std::size_t>(size())};
  }
  /// A span of a temporary would dangle.
  template <Element T>
  void span() const&& = delete;

  /// Makes autograd track this array, or stop tracking it.
  NDArray& require_gradient(bool required = true) {
    call("require_gradient", [&](auto& a) { a.requires_grad_(required); });
    return *this;
  }
  [[nodiscard]] bool requires_gradient() const { return tensor_.requires_grad(); }
  [[nodiscard]] bool has_gradient() const { return tensor_.mutable_grad().defined(); }

  /// The sum of the gradients of all backward passes since `clear_gradient`.
  [[nodiscard]] NDArray gradient() const {
    if (!has_gradient()) {
      detail::reject("gradient: ", detail::describe(tensor_),
                     " has none; call require_gradient() before using it, then run backward");
    }
    return NDArray{tensor_.grad()};
  }
  void clear_gradient() { tensor_.mutable_grad().reset(); }

  /// An alias that gradients do not flow through.
  [[nodiscard]] NDArray stop_gradient() const {
    return NDArray{call("stop_gradient", &at::Tensor::detach)};
  }

  /// The same values, through which gradients flow multiplied by `factor`.
  [[nodiscard]] NDArray scale_gradient(double factor) const {
    return NDArray{call("scale_gradient", [&](const at::Tensor& a) {
      at::Tensor copy = a.clone();
      if (copy.requires_grad())
        copy.register_hook(
            [factor](const at::Tensor& g) { return g.defined() ? g.mul(factor) : g; });
      return copy;
    })};
  }

  friend std::ostream& operator<<(std::ostream& out, const NDArray& array) {
    return detail::print(out, array.tensor_);
  }

 private:
  auto call(std::string_view who, const auto& function) const {
    return detail::call<D>(who, function, *this);
  }

  at::Tensor tensor_;
};

}  // namespace sconce
