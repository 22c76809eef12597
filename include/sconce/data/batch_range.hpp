#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <range/v3/view/facade.hpp>
#include <sconce/core/properties.hpp>
#include <sconce/data/sampling.hpp>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace sconce::detail {

/// The batches of a `Source`, which has `size()` records, fetches many at once with
/// `gather(indices)`, and has `labels()`. It is a view, so copies share the records and pipelines
/// may own it.
template <class Source>
class BatchRange : public ranges::view_facade<BatchRange<Source>, ranges::finite> {
 public:
  BatchRange() = default;

  /// The number of batches in a pass.
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(sampler_->batches()); }
  /// The number of records.
  [[nodiscard]] std::int64_t records() const { return sampler_->records(); }

  /// Every record's label, in order.
  [[nodiscard]] auto labels() const {
    const auto all = source().labels();
    using Labels = std::remove_const_t<decltype(all)>;
    return rows_.defined() ? Labels{all.tensor().index_select(0, rows_.to(all.tensor().device()))}
                           : all;
  }

  [[nodiscard]] Properties properties() const {
    return source_ ? properties_of(*source_) : Properties{};
  }

  /// Changes how this copy cuts its records into batches.
  void set_sampling(Sampling sampling) { sample(std::move(sampling), records()); }

  /// The records at `rows`, in that order, without a copy.
  template <std::derived_from<BatchRange> Whole>
  friend Whole subset(Whole part, const std::vector<std::int64_t>& rows) {
    part.keep(rows);
    return part;
  }

 protected:
  BatchRange(std::string_view who, Source source, Sampling sampling)
      : who_{who}, source_{std::make_shared<const Source>(std::move(source))} {
    sample(std::move(sampling), source_->size());
  }

  [[nodiscard]] const Source& source() const {
    if (!source_) reject("expected a dataset, got one that was made without data");
    return *source_;
  }
  /// Where record `index` is in the source.
  [[nodiscard]] std::int64_t row(std::int64_t index) const {
    return rows_.defined() ? positions_in(rows_)[index] : index;
  }

 private:
  friend ranges::range_access;

  void sample(Sampling sampling, std::int64_t records) {
    sampler_ = std::make_shared<const Sampler>(who_, std::move(sampling), records);
  }

  void keep(std::span<const std::int64_t> indices) {
    check_rows(indices, records());
    at::Tensor rows = at::arange(std::ssize(indices), at::kLong);
    for (std::int64_t& place : positions_in(rows)) place = row(indices[place]);
    sample(sampler_->of_rows(indices), rows.numel());
    rows_ = std::move(rows);
  }

  /// Only reading gathers, so skipping batches is free.
  struct Cursor {
    using single_pass = std::true_type;

    std::shared_ptr<const Source> source{};
    at::Tensor order{};
    std::int64_t batch_size = 0;
    std::size_t remaining = 0;
    std::int64_t position = 0;

    [[nodiscard]] auto read() const {
      return source->gather(
          order.narrow(0, position, std::min(batch_size, order.size(0) - position)));
    }
    void next() {
      position += batch_size;
      --remaining;
    }
    [[nodiscard]] bool equal(ranges::default_sentinel_t /*end*/) const { return remaining == 0; }
  };

  [[nodiscard]] Cursor begin_cursor() const {
    const at::Tensor order = sampler_->order();
    return {.source = source_,
            .order = rows_.defined() ? rows_.index_select(0, order) : order,
            .batch_size = sampler_->batch_size(),
            .remaining = size()};
  }

  std::string_view who_;
  std::shared_ptr<const Source> source_;
  std::shared_ptr<const Sampler> sampler_ = std::make_shared<const Sampler>();
  at::Tensor rows_;  // Undefined for all of them.
};

}  // namespace sconce::detail
