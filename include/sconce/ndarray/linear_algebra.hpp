#pragma once

#include <cstdint>
#include <sconce/ndarray/apply.hpp>

namespace sconce::detail {

/// NDArray's products and other operations on matrices.
template <class D>
struct LinearAlgebra {
  /// The matrix product of the last two axes; leading axes broadcast.
  NDArray<D> matmul(const Array auto& other) const {
    return apply(this, "matmul", &at::Tensor::matmul, other);
  }
  /// The product of vectors or matrices.
  NDArray<D> dot(const Array auto& other) const {
    if (whole(this).rank() > 2 || other.rank() > 2) {
      reject("dot: expected vectors or matrices, got shapes ", whole(this).shape(), " and ",
             other.shape(), "; matmul takes batches");
    }
    return matmul(other);
  }
  /// (B, n, k) times (B, k, m), with no broadcasting.
  NDArray<D> batch_matmul(const Array auto& other) const {
    return apply(this, "batch_matmul", &at::Tensor::bmm, other);
  }
  /// The inverse of each matrix. Throws for a singular one.
  NDArray<D> inverse() const { return apply(this, "inverse", &at::Tensor::inverse); }
  /// An alias of the diagonal, `offset` places above the main one, as a new last axis.
  NDArray<D> diagonal(std::int64_t offset = 0, std::int64_t rows = 0,
                      std::int64_t columns = 1) const {
    return apply(this, "diagonal", [&](auto& a) { return a.diagonal(offset, rows, columns); });
  }
  /// The sum of `diagonal`.
  NDArray<D> trace(std::int64_t offset = 0, std::int64_t rows = 0, std::int64_t columns = 1) const {
    const auto& self = whole(this);
    if (offset == 0 && rows == 0 && columns == 1 && self.rank() == 2 &&
        self.data_type() == DataType::float32)
      return apply(this, "trace", &at::Tensor::trace);
    return diagonal(offset, rows, columns).sum(-1);
  }
};

}  // namespace sconce::detail
