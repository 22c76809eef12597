#pragma once

// The two ways to cut a range into groups of records. A feed's `begin(seed)` starts a pass, whose
// `next()` gives the next group. Worker threads read a group through `at(i)`.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <sconce/core/properties.hpp>
#include <sconce/data/indexed_range.hpp>
#include <sconce/data/record.hpp>
#include <sconce/data/sampling.hpp>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace sconce::detail {

inline constexpr std::string_view loader_name = "DataLoader";

/// Rethrows the exception in hand with its record's number and name, and the original nested.
[[noreturn]] inline void blame(std::int64_t number, const std::string& name) {
  const auto message = [&](std::string_view cause) {
    const bool add_name = !name.empty() && !cause.starts_with(name);
    return text(loader_name, ": record ", number, add_name ? " (" + name + ")" : "", ": ", cause);
  };
  try {
    throw;
  } catch (const c10::Error& error) {
    std::throw_with_nested(std::runtime_error{message(error.what_without_backtrace())});
  } catch (const std::invalid_argument& error) {
    std::throw_with_nested(std::invalid_argument{message(error.what())});
  } catch (const std::exception& error) {
    std::throw_with_nested(std::runtime_error{message(error.what())});
  }
}

/// Visits records in a `Sampler`'s order. Only workers read them.
template <Indexable R>
class IndexedFeed {
 public:
  using Item = ranges::range_reference_t<R>;

  struct Group {
    const IndexedRange<R>* range;
    std::span<const std::int64_t> rows;

    [[nodiscard]] std::size_t size() const { return rows.size(); }
    [[nodiscard]] auto at(std::size_t i) const { return range->at(rows[i]); }
    [[nodiscard]] std::int64_t number(std::size_t i) const { return rows[i]; }
  };

  struct Pass {
    const IndexedFeed* feed;
    at::Tensor order;
    std::int64_t done = 0;

    std::optional<Group> next() {
      const std::int64_t count = std::min(feed->sampler_.batch_size(), order.numel() - done);
      if (count == 0) return std::nullopt;
      return Group{&feed->range_,
                   positions_in(order).subspan(std::exchange(done, done + count), count)};
    }
  };

  IndexedFeed(R range, Sampling sampling, std::int64_t /*shuffle_buffer*/)
      : range_{std::move(range)}, sampler_{loader_name, std::move(sampling), range_.size()} {}

  [[nodiscard]] const R& base() const { return range_.base(); }
  [[nodiscard]] const Sampler& sampler() const { return sampler_; }
  Pass begin(std::uint64_t /*seed*/) { return {this, sampler_.order()}; }

 private:
  IndexedRange<R> range_;
  Sampler sampler_;
};

/// Takes records as they come, on the caller's thread, and shuffles them through a buffer.
template <ranges::input_range R>
class StreamFeed {
 public:
  using Value = ranges::range_value_t<R>;
  using Item = const Value&;

  struct Group {
    std::vector<std::pair<Value, std::int64_t>> items;

    [[nodiscard]] std::size_t size() const { return items.size(); }
    [[nodiscard]] const Value* at(std::size_t i) const { return &items[i].first; }
    [[nodiscard]] std::int64_t number(std::size_t i) const { return items[i].second; }
  };

  class Pass {
   public:
    Pass(StreamFeed& feed, std::uint64_t seed) : feed_{&feed}, seed_{seed} {}

    std::optional<Group> next() {
      // This runs ahead of training, so it must leave the usual generator alone.
      const RandomScope scope{mixed_seed(seed_, groups_++)};
      const Sampling& sampling = feed_->sampling_;
      Group group;
      while (std::cmp_less(group.size(), sampling.batch_size) && fill()) {
        if (sampling.shuffle) std::swap(buffer_[draw_below(std::ssize(buffer_))], buffer_.back());
        group.items.push_back(std::move(buffer_.back()));
        buffer_.pop_back();
      }
      if (std::cmp_less(group.size(), sampling.drop_last ? sampling.batch_size : 1))
        return std::nullopt;
      return group;
    }

   private:
    /// Returns whether any record is left.
    bool fill() {
      while (!ended_ && std::ssize(buffer_) < feed_->buffered_) {
        bool arrived = false;
        try {
          place_ ? static_cast<void>(++*place_)
                 : static_cast<void>(place_.emplace(ranges::begin(feed_->range_)));
          ended_ = *place_ == ranges::end(feed_->range_);
          arrived = true;
          if (!ended_) buffer_.emplace_back(**place_, read_);
          ++read_;
        } catch (...) {
          blame(read_, arrived ? name_at(*place_) : "");
        }
      }
      return !buffer_.empty();
    }

    StreamFeed* feed_;
    std::uint64_t seed_;
    std::optional<ranges::iterator_t<R>> place_;
    std::vector<std::pair<Value, std::int64_t>> buffer_;
    std::int64_t read_ = 0;
    std::uint64_t groups_ = 0;
    bool ended_ = false;
  };

  StreamFeed(R range, Sampling sampling, std::int64_t shuffle_buffer)
      : range_{std::move(range)},
        sampling_{std::move(sampling)},
        buffered_{sampling_.shuffle ? shuffle_buffer : 1} {
    OptionCheck{loader_name}.positive("batch_size", static_cast<double>(sampling_.batch_size));
    if (!sampling_.weights.empty() || !sampling_.lengths.empty())
      reject(loader_name,
             ": expected a range that can be walked again for weights or lengths, got a stream");
  }

  [[nodiscard]] const R& base() const { return range_; }
  Pass begin(std::uint64_t seed) { return {*this, seed}; }

 private:
  R range_;
  Sampling sampling_;
  std::int64_t buffered_;
};

template <class R>
struct FeedFor : std::type_identity<StreamFeed<R>> {};
template <Indexable R>
struct FeedFor<R> : std::type_identity<IndexedFeed<R>> {};

}  // namespace sconce::detail
