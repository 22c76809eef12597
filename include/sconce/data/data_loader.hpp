#pragma once

#include <ATen/Parallel.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <range/v3/view/facade.hpp>
#include <sconce/data/loader_pass.hpp>
#include <utility>
#include <vector>

namespace sconce {

/// The first five are those of `Sampling`.
struct LoaderOptions {
  std::int64_t batch_size = 32;
  bool shuffle = false;
  bool drop_last = false;
  std::vector<double> weights{};
  std::vector<std::int64_t> lengths{};
  /// Threads that read and prepare records, and so call your functions at the same time. By default
  /// there are none, unless only Sconce's own code would run on them; then as many as LibTorch has.
  std::optional<std::int64_t> workers{};
  /// How many batches the workers may make ahead of the one in use.
  std::int64_t prefetch = 2;
  /// How many of a stream's records are held to shuffle among.
  std::int64_t shuffle_buffer = 10'000;
};

/// The batches of any range of records, of which it keeps a copy. `prepare` turns each item into a
/// record, and the batchifier joins those. The batches depend on the seed alone, not on the
/// workers.
template <ranges::input_range R, class Prepare = std::identity, class Join = StackBatchifier>
class DataLoader
    : public ranges::view_facade<DataLoader<R, Prepare, Join>,
                                 detail::Indexable<R> ? ranges::finite : ranges::unknown> {
 public:
  DataLoader() = default;

  explicit DataLoader(R records, LoaderOptions options = {}, Prepare prepare = {},
                      Join batchifier = {}) {
    const detail::OptionCheck check{detail::loader_name};
    constexpr std::int64_t most_workers = 1024;
    const std::int64_t workers =
        options.workers.value_or(is_own_code(prepare) ? at::get_num_threads() : 0);
    check.require(workers >= 0 && workers <= most_workers, "workers", "from 0 to 1024", workers);
    check.non_negative("prefetch", static_cast<double>(options.prefetch));
    check.positive("shuffle_buffer", static_cast<double>(options.shuffle_buffer));
    Sampling sampling{options.batch_size, options.shuffle, options.drop_last,
                      std::move(options.weights), std::move(options.lengths)};
    // NOLINTNEXTLINE(modernize-make-shared): the feed cannot be moved.
    parts_.reset(new Parts{{std::move(records), std::move(sampling), options.shuffle_buffer},
                           std::move(prepare),
                           std::move(batchifier),
                           static_cast<std::size_t>(workers),
                           static_cast<std::size_t>(options.prefetch)});
  }

  DataLoader(R records, LoaderOptions options, Join batchifier)
      : DataLoader{std::move(records), std::move(options), Prepare{}, std::move(batchifier)} {}

  /// The number of batches in a pass. A stream does not know it.
  [[nodiscard]] std::size_t size() const
    requires detail::Indexable<R>
  {
    return parts_ ? static_cast<std::size_t>(parts_->feed.sampler().batches()) : 0;
  }

  [[nodiscard]] Properties properties() const {
    constexpr bool keeps_labels =
        std::same_as<Prepare, std::identity> || requires { Prepare::keeps_labels; };
    return keeps_labels && parts_ ? detail::properties_of(parts_->feed) : Properties{};
  }

 private:
  friend ranges::range_access;
  using Parts = detail::LoaderParts<R, Prepare, Join>;

  /// A range that gives references computes nothing when it is read.
  static bool is_own_code([[maybe_unused]] const Prepare& prepare) {
    constexpr bool own_join =
        std::same_as<Join, StackBatchifier> || std::same_as<Join, PaddingStackBatchifier>;
    if constexpr (requires { prepare.is_thread_safe(); }) {
      return own_join && std::is_reference_v<typename Parts::Feed::Item> &&
             prepare.is_thread_safe();
    } else {
      return false;
    }
  }

  struct Cursor {
    using single_pass = std::true_type;

    std::shared_ptr<detail::LoaderPass<Parts>> pass{};

    [[nodiscard]] Parts::Result read() const { return pass->read(); }
    void next() const { pass->next(); }
    [[nodiscard]] bool equal(ranges::default_sentinel_t /*end*/) const {
      return !pass || pass->ended();
    }
  };

  [[nodiscard]] Cursor begin_cursor() const {
    if (!parts_) return {};
    return {std::make_shared<detail::LoaderPass<Parts>>(parts_, detail::draw_bits())};
  }

  std::shared_ptr<Parts> parts_;
};

namespace detail {
/// Tells a batchifier from a function, whatever its records are.
template <class T>
concept JoinsRecords = Batchifier<T> || requires { &T::batchify; };
}  // namespace detail

template <class R, detail::JoinsRecords Join>
DataLoader(R, LoaderOptions, Join) -> DataLoader<R, std::identity, Join>;
template <class R, class Prepare>
  requires(!detail::JoinsRecords<Prepare>)
DataLoader(R, LoaderOptions, Prepare) -> DataLoader<R, Prepare>;

}  // namespace sconce
