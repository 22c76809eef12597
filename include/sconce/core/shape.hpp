#pragma once

#include <c10/util/ArrayRef.h>
#include <c10/util/SmallVector.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <ostream>
#include <sconce/core/errors.hpp>

namespace sconce {

/// The size of each axis of an array.
class Shape {
 public:
  /// Stands for a size that is inferred later.
  static constexpr std::int64_t unknown = -1;

  Shape() = default;
  Shape(std::initializer_list<std::int64_t> sizes) : sizes_(sizes) {}
  // From one element, or GCC takes the address of the inline ones for a read of them, and warns.
  explicit Shape(c10::IntArrayRef sizes) : sizes_(1) { sizes_.assign(sizes.begin(), sizes.end()); }

  /// The number of axes.
  [[nodiscard]] std::int64_t rank() const { return static_cast<std::int64_t>(sizes_.size()); }

  /// The product of the sizes, or `unknown` if one of them is.
  [[nodiscard]] std::int64_t elements() const {
    std::int64_t product = 1;
    for (const std::int64_t size : sizes_) {
      if (size < 0) return unknown;
      if (__builtin_mul_overflow(product, size, &product)) {
        detail::reject("Shape: expected fewer than 2^63 elements, got ", *this);
      }
    }
    return product;
  }

  /// The size of `axis`; -1 is the last axis.
  std::int64_t operator[](std::int64_t axis) const {
    if (axis < -rank() || axis >= rank()) {
      detail::reject("Shape: expected an axis of ", *this, ", got axis ", axis);
    }
    return sizes_[static_cast<std::size_t>(axis < 0 ? axis + rank() : axis)];
  }

  /// Whether `sizes` equals this shape wherever it is known.
  [[nodiscard]] bool admits(c10::IntArrayRef sizes) const {
    if (sizes.size() != sizes_.size()) return false;
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      if (sizes_[axis] != unknown && sizes_[axis] != sizes[axis]) return false;
    }
    return true;
  }

  /// The sizes in the form that LibTorch takes, valid while this shape lives.
  [[nodiscard]] c10::IntArrayRef sizes() const { return sizes_; }

  [[nodiscard]] const std::int64_t* begin() const { return sizes_.begin(); }
  [[nodiscard]] const std::int64_t* end() const { return sizes_.end(); }

  friend bool operator==(const Shape& a, const Shape& b) { return a.sizes_ == b.sizes_; }

  friend std::ostream& operator<<(std::ostream& out, const Shape& shape) {
    const char* separator = "";
    out << '(';
    for (const std::int64_t size : shape) {
      out << separator << (size == unknown ? "?" : std::to_string(size));
      separator = ", ";
    }
    return out << ')';
  }

 private:
  c10::SmallVector<std::int64_t, 6> sizes_;
};

}  // namespace sconce
