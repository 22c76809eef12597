#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <range/v3/range/concepts.hpp>
#include <range/v3/range/primitives.hpp>
#include <range/v3/range/traits.hpp>
#include <sconce/core/errors.hpp>
#include <utility>
#include <vector>

namespace sconce::detail {

/// A range that ends and can be walked again, so that its items can be visited in any order.
template <class R>
concept Indexable = ranges::forward_range<R> && !ranges::is_infinite<R>::value &&
                    !std::same_as<ranges::sentinel_t<R>, std::unreachable_sentinel_t>;

/// Owns a range and finds any of its items at once. One that cannot jump, such as a filter, is
/// walked once to note where its items are.
template <Indexable R>
class IndexedRange {
 public:
  using Iterator = ranges::iterator_t<R>;

  explicit IndexedRange(R range) : range_{std::move(range)}, first_{ranges::begin(range_)} {
    if constexpr (jumps) {
      size_ = static_cast<std::int64_t>(ranges::size(range_));
    } else {
      constexpr std::int64_t most = 100'000'000;
      for (Iterator place = first_; place != ranges::end(range_); ++place) {
        if (++size_ > most)
          reject("expected a range of at most ", most,
                 " records to index, got more; a RecordStream has no limit");
        places_.push_back(place);
      }
    }
  }
  // The iterators may point into the range.
  IndexedRange(const IndexedRange&) = delete;
  IndexedRange& operator=(const IndexedRange&) = delete;
  ~IndexedRange() = default;

  [[nodiscard]] const R& base() const { return range_; }
  [[nodiscard]] std::int64_t size() const { return size_; }

  [[nodiscard]] Iterator at(std::int64_t index) const {
    if constexpr (jumps) {
      return first_ + static_cast<ranges::range_difference_t<R>>(index);
    } else {
      return places_[static_cast<std::size_t>(index)];
    }
  }

 private:
  static constexpr bool jumps = ranges::random_access_range<R> && ranges::sized_range<R>;

  R range_;
  Iterator first_;
  std::vector<Iterator> places_;
  std::int64_t size_ = 0;
};

}  // namespace sconce::detail
