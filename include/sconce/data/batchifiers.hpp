#pragma once

#include <ATen/ops/arange.h>
#include <ATen/ops/stack.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <sconce/core/buffer_pool.hpp>
#include <sconce/data/batch.hpp>
#include <sconce/data/record.hpp>
#include <span>
#include <stdexcept>
#include <vector>

namespace sconce {

/// Joins records into a batch, with `batchify(std::span<const Record<Data, Labels>>) const`.
template <class B, class R = Record<>>
concept Batchifier = requires(const B& batchifier, std::span<const R> records) {
  { batchifier.batchify(records).data } -> Arrays;
  { batchifier.batchify(records).labels } -> Arrays;
};

/// What follows the padded arrays of a batch, to tell them from their padding along axis 1.
enum class Validity : std::uint8_t {
  none,
  lengths,  ///< int64 (B), as recurrent layers and sequence losses take.
  mask,     ///< boolean (B, steps), true for real steps, as attention takes.
};

namespace detail {

/// Says which record of a batch is at fault, so that a loader can name it.
struct Misfit : std::invalid_argument {
  Misfit(std::size_t place, const std::string& message)
      : std::invalid_argument{message}, index{place} {}
  std::size_t index;
};

using Column = std::vector<at::Tensor>;

template <class Part>
using JoinedPart = std::conditional_t<Number<Part>, NDArray<Cpu>, Part>;

/// One side of every record, as a column for each of its arrays.
template <class R, Arrays Part>
std::vector<Column> columns_of(std::string_view who, std::span<const R> records, Part R::* side) {
  std::vector<Column> columns;
  for (std::size_t i = 0; i < records.size(); ++i) {
    Tensors arrays = untagged<typename Part::DeviceType>(records[i].*side);
    while (i == 0 && columns.size() < arrays.size()) columns.emplace_back().reserve(records.size());
    if (arrays.size() != columns.size())
      throw Misfit{i, text(who, ": expected ", columns.size(),
                           " arrays, as the batch's first record has, got ", arrays.size())};
    for (std::size_t k = 0; k < arrays.size(); ++k) {
      if (!arrays[k].defined())
        throw Misfit{i, text(who, ": expected an array, got ", describe(arrays[k]))};
      columns[k].push_back(std::move(arrays[k]));
    }
  }
  return columns;
}

template <class R, Number Part>
at::Tensor numbers_of(std::span<const R> records, Part R::* side) {
  const at::Tensor numbers =
      at::detail::empty_cpu({std::ssize(records)}, to_torch(data_type_of<Stored<Part>>));
  auto* next = numbers.mutable_data_ptr<Stored<Part>>();
  for (const R& record : records) *next++ = static_cast<Stored<Part>>(record.*side);
  return numbers;
}

inline bool is_copyable(const at::Tensor& array) {
  return is_plain_cpu(array, array.scalar_type()) && array.is_contiguous();
}

/// Throws for the first array that is not `like` the column's first.
inline void check_alike(std::string_view who, const Column& column, const auto& like,
                        std::string_view remedy) {
  for (std::size_t i = 1; i < column.size(); ++i) {
    if (column[i].scalar_type() == column[0].scalar_type() &&
        column[i].device() == column[0].device() && like(column[i], column[0]))
      continue;
    throw Misfit{i, text(who, ": expected ", describe(column[0]),
                         ", as the batch's first record has, got ", describe(column[i]), remedy)};
  }
}

inline bool same_shape(const at::Tensor& a, const at::Tensor& b) { return a.sizes() == b.sizes(); }

/// The arrays, which have one shape, along a new first axis.
inline at::Tensor stacked(const Column& column, const BufferPool& pool) {
  if (!std::all_of(column.begin(), column.end(), is_copyable)) return at::stack(column).detach();
  c10::SmallVector<std::int64_t, 6> sizes{std::ssize(column)};
  sizes.append(column[0].sizes().begin(), column[0].sizes().end());
  at::Tensor batch = pool.empty(sizes, column[0].scalar_type());
  auto* next = static_cast<char*>(batch.mutable_data_ptr());
  const std::size_t bytes = column[0].nbytes();
  const auto start = [&](std::size_t i) {
    return static_cast<const char*>(column[i].const_data_ptr());
  };
  for (std::size_t i = 0; i < column.size(); ++i) {
    // Records lie far apart, where the processor cannot foresee them.
    constexpr std::size_t line = 64;
    constexpr std::size_t page = 4096;
    const char* ahead = start(std::min(i + 2, column.size() - 1));
    for (std::size_t k = 0; k < std::min(bytes, page); k += line) __builtin_prefetch(ahead + k);
    next = std::copy_n(start(i), bytes, next);
  }
  return batch;
}

/// The arrays, which have one rank, along a new first axis and filled out to the largest sizes.
inline at::Tensor padded(const Column& column, double value, const BufferPool& pool) {
  std::vector<std::int64_t> sizes(column[0].dim() + 1);
  sizes[0] = std::ssize(column);
  for (const at::Tensor& array : column) {
    for (std::int64_t axis = 0; axis < array.dim(); ++axis)
      sizes[axis + 1] = std::max(sizes[axis + 1], array.size(axis));
  }
  at::Tensor batch =
      column[0].is_cpu() ? pool.empty(sizes, column[0].scalar_type()) : column[0].new_empty(sizes);
  batch.fill_(value);
  for (std::int64_t i = 0; i < sizes[0]; ++i) {
    const at::Tensor& array = column[i];
    if (array.numel() == 0) continue;
    if (is_copyable(array) &&
        (array.dim() == 0 || array.sizes().slice(1) == batch.sizes().slice(2))) {
      std::memcpy(
          static_cast<char*>(batch.mutable_data_ptr()) + i * batch.stride(0) * batch.element_size(),
          array.const_data_ptr(), array.nbytes());
    } else {
      batch.as_strided(array.sizes(), batch.strides().slice(1), i * batch.stride(0))
          .copy_(array.detach());
    }
  }
  return batch;
}

inline at::Tensor validity_of(const Column& column, Validity kind) {
  const at::Tensor lengths = at::detail::empty_cpu({std::ssize(column)}, at::kLong);
  auto* first = lengths.mutable_data_ptr<std::int64_t>();
  auto* last = std::transform(column.begin(), column.end(), first,
                              [](const at::Tensor& array) { return array.size(0); });
  const at::Tensor validity =
      kind == Validity::lengths
          ? lengths
          : at::arange(*std::max_element(first, last), at::kLong).lt(lengths.unsqueeze(1));
  return validity.to(column[0].device());
}

inline void require_records(std::string_view who, std::size_t count) {
  if (count == 0) reject(who, ": expected records, got none");
}

}  // namespace detail

/// Joins records of one shape along a new first axis. Whole numbers become int64, and others
/// float32.
class StackBatchifier {
 public:
  template <class Data, class Labels>
  [[nodiscard]] auto batchify(std::span<const Record<Data, Labels>> records) const {
    detail::require_records(name, records.size());
    return Batch{join(records, &Record<Data, Labels>::data),
                 join(records, &Record<Data, Labels>::labels)};
  }

 private:
  static constexpr std::string_view name = "StackBatchifier";

  template <class R, class Part>
  detail::JoinedPart<Part> join(std::span<const R> records, Part R::* side) const {
    if constexpr (Number<Part>) {
      return NDArray<Cpu>{detail::numbers_of(records, side)};
    } else {
      detail::Tensors joined;
      for (const detail::Column& column : detail::columns_of(name, records, side)) {
        detail::check_alike(name, column, detail::same_shape,
                            "; records of several sizes need a resize or PaddingStackBatchifier");
        joined.push_back(detail::stacked(column, pool_));
      }
      return detail::tagged<Part>(joined, name);
    }
  }

  detail::BufferPool pool_;
};

struct PaddingOptions {
  /// What the data is padded with, and what follows it. The first array gives the lengths.
  double value = 0;
  Validity data = Validity::lengths;
  /// Labels of several sizes need one of these, so that a loss can tell the padding.
  std::optional<double> label_value{};
  Validity labels = Validity::none;
};

/// Joins records of several sizes, padding the end of each axis. Both sides of the batch are
/// `NDList`s.
class PaddingStackBatchifier {
 public:
  PaddingStackBatchifier() = default;
  explicit PaddingStackBatchifier(const PaddingOptions& options) : options_{options} {}

  template <class Data, class Labels>
  [[nodiscard]] auto batchify(std::span<const Record<Data, Labels>> records) const {
    detail::require_records(name, records.size());
    const auto label_value =
        options_.labels == Validity::none ? options_.label_value : options_.label_value.value_or(0);
    return Batch{join(records, &Record<Data, Labels>::data, options_.value, options_.data),
                 join(records, &Record<Data, Labels>::labels, label_value, options_.labels)};
  }

 private:
  static constexpr std::string_view name = "PaddingStackBatchifier";

  template <class R, class Part>
  auto join(std::span<const R> records, Part R::* side, std::optional<double> value,
            Validity validity) const {
    using List = NDList<typename detail::JoinedPart<Part>::DeviceType>;
    if constexpr (Number<Part>) {
      if (validity != Validity::none) no_sequence("a number");
      return List{NDArray<Cpu>{detail::numbers_of(records, side)}};
    } else {
      return detail::tagged<List>(pad(detail::columns_of(name, records, side), value, validity),
                                  name);
    }
  }

  [[noreturn]] static void no_sequence(const std::string& given) {
    detail::reject(name, ": expected a sequence to give lengths or a mask for, got ", given);
  }

  [[nodiscard]] detail::Tensors pad(const std::vector<detail::Column>& columns,
                                    std::optional<double> value, Validity validity) const {
    detail::Tensors joined;
    for (const detail::Column& column : columns) {
      detail::check_alike(name, column, [](auto& a, auto& b) { return a.dim() == b.dim(); }, "");
      if (!value)
        detail::check_alike(name, column, detail::same_shape,
                            "; labels of several sizes need label_value, lengths or a mask");
      joined.push_back(
          detail::guarded(name, [&] { return detail::padded(column, value.value_or(0), pool_); }));
    }
    if (validity == Validity::none) return joined;
    if (columns.empty() || columns[0][0].dim() == 0) no_sequence(detail::describe(joined));
    joined.push_back(detail::validity_of(columns[0], validity));
    return joined;
  }

  PaddingOptions options_;
  detail::BufferPool pool_;
};

}  // namespace sconce
