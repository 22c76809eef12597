#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <sconce/data/batchifiers.hpp>
#include <sconce/data/record_feeds.hpp>
#include <sconce/data/workers.hpp>
#include <span>
#include <utility>
#include <vector>

namespace sconce::detail {

/// What the copies and the passes of one `DataLoader` share.
template <class R, class Prepare, class Join>
struct LoaderParts {
  using Feed = FeedFor<R>::type;
  using Example = decltype(as_record(
      std::declval<std::invoke_result_t<const Prepare&, typename Feed::Item>>()));
  using Result = decltype(std::declval<const Join&>().batchify(std::span<const Example>{}));

  Feed feed;
  Prepare prepare;
  Join batchifier;
  std::size_t workers;
  std::size_t prefetch;
};

/// Makes one batch: a task for each record, and then their joining.
template <class Parts>
class BatchJob final : public Job {
 public:
  BatchJob(const Parts& parts, Parts::Feed::Group group, std::uint64_t seed)
      : Job{group.size()}, parts_{&parts}, group_{std::move(group)}, seed_{seed} {}

  /// Comes before the job is submitted, so that a batch which is skipped costs nothing.
  void allocate() { records_.resize(group_.size()); }
  [[nodiscard]] const std::optional<typename Parts::Result>& result() const { return result_; }

 private:
  void run(std::size_t i) override {
    const RandomScope scope{mixed_seed(seed_, i)};
    try {
      const auto place = group_.at(i);
      records_[i] = as_record(std::invoke(parts_->prepare, *place));
    } catch (...) {
      blame(group_.number(i), name_at(group_.at(i)));
    }
  }

  void finish() override {
    const RandomScope scope{mixed_seed(seed_, group_.size())};
    try {
      result_.emplace(parts_->batchifier.batchify(std::span{std::as_const(records_)}));
    } catch (const Misfit& misfit) {
      blame(group_.number(misfit.index), name_at(group_.at(misfit.index)));
    }
    records_ = {};
  }

  const Parts* parts_;
  Parts::Feed::Group group_;
  std::uint64_t seed_;
  std::vector<typename Parts::Example> records_;
  std::optional<typename Parts::Result> result_;
};

/// One pass of a `DataLoader`. Only reading starts work, so skipping batches is cheap.
template <class Parts>
class LoaderPass {
 public:
  LoaderPass(std::shared_ptr<Parts> parts, std::uint64_t seed)
      : parts_{std::move(parts)},
        seed_{seed},
        groups_{parts_->feed.begin(mixed_seed(seed, 0))},
        workers_{parts_->workers} {}

  bool ended() {
    plan(1);
    if (jobs_.empty() && feed_error_) std::rethrow_exception(feed_error_);
    return jobs_.empty();
  }

  Parts::Result read() {
    if (ended()) reject(loader_name, ": expected a batch to read, got the end of the pass");
    plan(parts_->workers == 0 ? 1 : 1 + parts_->prefetch);
    for (; submitted_ < jobs_.size(); ++submitted_) {
      jobs_[submitted_]->allocate();
      workers_.submit(jobs_[submitted_]);
    }
    workers_.wait(*jobs_.front());
    return jobs_.front()->result().value();  // NOLINT(*-optional-access)
  }

  void next() {
    if (ended()) return;
    if (submitted_ > 0) {
      workers_.cancel(jobs_.front());
      --submitted_;
    }
    jobs_.pop_front();
  }

 private:
  /// A stream's error waits for its turn, so that reading ahead does not lose the batches before
  /// it.
  void plan(std::size_t count) {
    try {
      while (jobs_.size() < count && !feed_error_) {
        auto group = groups_.next();
        if (!group) return;
        jobs_.push_back(std::make_shared<BatchJob<Parts>>(*parts_, std::move(*group),
                                                          mixed_seed(seed_, ++planned_)));
      }
    } catch (...) {
      feed_error_ = std::current_exception();
    }
  }

  std::shared_ptr<Parts> parts_;
  std::uint64_t seed_;
  Parts::Feed::Pass groups_;
  std::deque<std::shared_ptr<BatchJob<Parts>>> jobs_;
  std::size_t submitted_ = 0;
  std::uint64_t planned_ = 0;
  std::exception_ptr feed_error_;
  Workers workers_;  // Last, so that the threads stop before what they read goes.
};

}  // namespace sconce::detail
