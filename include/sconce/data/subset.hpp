#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <range/v3/view/facade.hpp>
#include <sconce/core/properties.hpp>
#include <sconce/data/indexed_range.hpp>
#include <sconce/data/sampling.hpp>
#include <utility>
#include <vector>

namespace sconce {

/// Some of a range's records: a random-access view that keeps them alive.
template <detail::Indexable R>
class Subset : public ranges::view_facade<Subset<R>, ranges::finite> {
 public:
  Subset() = default;
  Subset(std::shared_ptr<const detail::IndexedRange<R>> whole, std::vector<std::int64_t> rows)
      : whole_{std::move(whole)},
        rows_{std::make_shared<const std::vector<std::int64_t>>(std::move(rows))} {
    detail::check_rows(*rows_, whole_->size());
  }

  [[nodiscard]] std::size_t size() const { return rows_->size(); }
  /// Where its records are in the whole range.
  [[nodiscard]] const std::vector<std::int64_t>& rows() const { return *rows_; }
  [[nodiscard]] Properties properties() const {
    return whole_ ? detail::properties_of(*whole_) : Properties{};
  }

 private:
  friend ranges::range_access;

  struct Cursor {
    using value_type = ranges::range_value_t<R>;
    // NOLINTNEXTLINE(*-identifier-naming): range-v3 looks for this name.
    struct mixin : ranges::basic_mixin<Cursor> {
      using ranges::basic_mixin<Cursor>::basic_mixin;
      [[nodiscard]] auto base() const { return this->get().whole->at(*this->get().row); }
    };

    const detail::IndexedRange<R>* whole = nullptr;
    const std::int64_t* row = nullptr;

    [[nodiscard]] ranges::range_reference_t<R> read() const { return *whole->at(*row); }
    void next() { ++row; }
    void prev() { --row; }
    void advance(std::ptrdiff_t steps) { row += steps; }
    [[nodiscard]] bool equal(const Cursor& other) const { return row == other.row; }
    [[nodiscard]] std::ptrdiff_t distance_to(const Cursor& other) const { return other.row - row; }
  };

  [[nodiscard]] Cursor begin_cursor() const { return {whole_.get(), rows_->data()}; }
  [[nodiscard]] Cursor end_cursor() const { return {whole_.get(), rows_->data() + size()}; }

  std::shared_ptr<const detail::IndexedRange<R>> whole_;
  std::shared_ptr<const std::vector<std::int64_t>> rows_ =
      std::make_shared<const std::vector<std::int64_t>>();
};

/// The records at `rows`, in that order.
template <detail::Indexable R>
Subset<R> subset(R records, std::vector<std::int64_t> rows) {
  return {std::make_shared<const detail::IndexedRange<R>>(std::move(records)), std::move(rows)};
}

}  // namespace sconce
