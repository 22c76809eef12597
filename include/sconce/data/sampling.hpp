#pragma once

#include <ATen/ops/arange.h>
#include <ATen/ops/randperm.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <numeric>
#include <ranges>
#include <sconce/core/errors.hpp>
#include <sconce/core/seed.hpp>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace sconce {

/// How a dataset cuts its records into batches.
struct Sampling {
  std::int64_t batch_size = 32;
  /// A new order for each pass, drawn from the generator that `set_seed` seeds.
  bool shuffle = false;
  /// Leaves out a last batch that would be short.
  bool drop_last = false;
  /// One for each record. A pass then draws as many records as there are, with replacement.
  std::vector<double> weights{};
  /// One for each record. Records of like length then share a batch, which saves padding.
  std::vector<std::int64_t> lengths{};
};

/// The `Sampling::weights` that make every label equally likely.
template <std::ranges::input_range Labels>
std::vector<double> balanced_weights(Labels&& labels) {
  std::map<std::ranges::range_value_t<Labels>, double> counts;
  std::vector<const double*> count_of;
  if constexpr (std::ranges::sized_range<Labels>) count_of.reserve(std::ranges::size(labels));
  // NOLINTNEXTLINE(*-inefficient-vector-operation)
  for (const auto& label : labels) count_of.push_back(&++counts[label]);
  std::vector<double> weights(count_of.size());
  std::transform(count_of.begin(), count_of.end(), weights.begin(),
                 [](const double* count) { return 1 / *count; });
  return weights;
}

namespace detail {

inline std::span<std::int64_t> positions_in(const at::Tensor& order) {
  return {order.mutable_data_ptr<std::int64_t>(), static_cast<std::size_t>(order.numel())};
}

/// A checked `Sampling` of a known number of records.
class Sampler {
 public:
  Sampler() = default;
  Sampler(std::string_view who, Sampling sampling, std::int64_t records)
      : sampling_{std::move(sampling)}, records_{records} {
    const OptionCheck check{who};
    check.positive("batch_size", static_cast<double>(batch_size()));
    const auto one_each = [&](std::string_view option, std::size_t count) {
      check.require(count == 0 || std::cmp_equal(count, records), option,
                    text(records, " values, one for each record"), count);
    };
    one_each("weights", sampling_.weights.size());
    one_each("lengths", sampling_.lengths.size());
    for (const double weight : sampling_.weights) check.non_negative("weights", weight);
    if (!sampling_.weights.empty())
      check.positive("the largest of the weights",
                     *std::max_element(sampling_.weights.begin(), sampling_.weights.end()));
  }

  [[nodiscard]] std::int64_t records() const { return records_; }
  [[nodiscard]] std::int64_t batch_size() const { return sampling_.batch_size; }
  [[nodiscard]] std::int64_t batches() const {
    return records_ / batch_size() + (!sampling_.drop_last && records_ % batch_size() != 0 ? 1 : 0);
  }

  /// The records of one pass, batch after batch.
  [[nodiscard]] at::Tensor order() const {
    at::Tensor order = sampling_.shuffle && sampling_.weights.empty()
                           ? at::randperm(records_, random_generator(), at::kLong)
                           : at::arange(records_, at::kLong);
    if (!sampling_.weights.empty()) draw_weighted(positions_in(order));
    // Before any sorting, or the longest records would be the ones left out.
    if (sampling_.drop_last) order = order.narrow(0, 0, batches() * batch_size());
    if (!sampling_.lengths.empty()) group_by_length(order);
    return order;
  }

  /// The same sampling of the records at `rows` alone.
  [[nodiscard]] Sampling of_rows(std::span<const std::int64_t> rows) const {
    Sampling part{
        .batch_size = batch_size(), .shuffle = sampling_.shuffle, .drop_last = sampling_.drop_last};
    for (const std::int64_t row : rows) {
      if (!sampling_.weights.empty()) part.weights.push_back(sampling_.weights[row]);
      if (!sampling_.lengths.empty()) part.lengths.push_back(sampling_.lengths[row]);
    }
    return part;
  }

 private:
  /// Not `multinomial`, which stops at 2^24 records.
  void draw_weighted(std::span<std::int64_t> order) const {
    std::vector<double> ends(order.size());
    std::partial_sum(sampling_.weights.begin(), sampling_.weights.end(), ends.begin());
    for (std::int64_t& record : order)
      record = std::lower_bound(ends.begin(), ends.end(), (1 - draw_uniform()) * ends.back()) -
               ends.begin();
  }

  /// Sorts within pools of batches, so that a batch's members still change from pass to pass.
  void group_by_length(const at::Tensor& order) const {
    constexpr std::int64_t pool_batches = 64;
    const std::int64_t count = order.numel();
    const std::int64_t pool = pool_batches * std::min(batch_size(), count);
    const auto first = positions_in(order).begin();
    for (std::int64_t start = 0; start < count; start += pool) {
      std::stable_sort(first + start, first + std::min(start + pool, count),
                       [&](std::int64_t a, std::int64_t b) {
                         return sampling_.lengths[a] < sampling_.lengths[b];
                       });
    }
    const std::int64_t whole = count / batch_size();
    if (whole == 0 || (!sampling_.shuffle && sampling_.weights.empty())) return;
    const at::Tensor rows = order.narrow(0, 0, whole * batch_size()).view({whole, batch_size()});
    rows.copy_(rows.index_select(0, at::randperm(whole, random_generator(), at::kLong)));
  }

  Sampling sampling_;
  std::int64_t records_ = 0;
};

/// Throws unless each of `rows` is one of `count` records.
inline void check_rows(std::span<const std::int64_t> rows, std::int64_t count) {
  for (const std::int64_t row : rows) {
    if (row < 0 || row >= count)
      reject("subset: expected records from 0 to ", count - 1, ", got ", row);
  }
}

}  // namespace detail
}  // namespace sconce
