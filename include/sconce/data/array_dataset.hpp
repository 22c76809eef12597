#pragma once

#include <ATen/ops/index_select.h>

#include <cstdint>
#include <sconce/core/buffer_pool.hpp>
#include <sconce/data/batch.hpp>
#include <sconce/data/batch_range.hpp>
#include <sconce/ndarray/ndlist.hpp>

namespace sconce {
namespace detail {

/// A copy of the rows of `array` at `indices`.
inline at::Tensor gather_rows(const at::Tensor& array, const at::Tensor& indices,
                              const BufferPool& pool) {
  if (!is_plain_cpu(array, array.scalar_type()))
    return array.index_select(0, indices.to(array.device()));
  auto sizes = array.sizes().vec();
  sizes.front() = indices.size(0);
  at::Tensor rows = pool.empty(sizes, array.scalar_type());
  return at::index_select_out(rows, array, 0, indices);
}

template <Arrays Data, Arrays Labels>
class ArraySource {
 public:
  ArraySource(const Data& data, const Labels& labels)
      : data_{untagged<typename Data::DeviceType>(data)},
        labels_{untagged<typename Data::DeviceType>(labels)} {
    if (data_.empty()) reject("ArrayDataset: expected features, got an empty NDList");
    for (Tensors* arrays : {&data_, &labels_}) {
      for (at::Tensor& array : *arrays) {
        if (!array.defined() || array.dim() == 0 || array.size(0) != size()) {
          reject(
              "ArrayDataset: expected the same number of records along axis 0 of every array, "
              "got features ",
              describe(data_), ", labels ", describe(labels_));
        }
        // Batches must not lead back into the graph that made the features.
        array = array.detach();
      }
    }
  }

  [[nodiscard]] std::int64_t size() const { return data_.front().size(0); }

  [[nodiscard]] NDArray<typename Data::DeviceType> labels() const {
    return NDArray<typename Data::DeviceType>{only(labels_, "ArrayDataset::labels")};
  }

  [[nodiscard]] Batch<Data, Labels> gather(const at::Tensor& indices) const {
    return {rows<Data>(data_, indices), rows<Labels>(labels_, indices)};
  }

 private:
  template <Arrays A>
  [[nodiscard]] A rows(Tensors arrays, const at::Tensor& indices) const {
    for (at::Tensor& array : arrays) array = gather_rows(array, indices, pool_);
    return tagged<A>(arrays, "ArrayDataset");
  }

  Tensors data_;
  Tensors labels_;
  BufferPool pool_;
};

}  // namespace detail

/// Batches of arrays in memory, with records along axis 0. It aliases the arrays; batches are
/// copies. Features and labels are each an `NDArray` or an `NDList`.
template <Arrays Data, Arrays Labels>
class ArrayDataset : public detail::BatchRange<detail::ArraySource<Data, Labels>> {
 public:
  ArrayDataset() = default;
  ArrayDataset(const Data& features, const Labels& labels, Sampling sampling = {})
      : ArrayDataset::BatchRange{"ArrayDataset", {features, labels}, std::move(sampling)} {}
};

}  // namespace sconce
