#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <sconce/core/one_thread.hpp>
#include <sconce/inference/snapshot.hpp>
#include <thread>
#include <utility>
#include <vector>

namespace sconce {

struct BatchingOptions {
  /// The most rows that run together. A larger request runs alone.
  std::int64_t most_rows = 32;
  /// The longest that a request is held back so that others can join it.
  std::chrono::microseconds most_delay{1000};
  /// The most requests that wait for their turn.
  std::int64_t most_waiting = 1024;
};

namespace detail {

/// A request whose owner keeps it alive until it is answered.
struct QueuedRequest : Request {
  std::chrono::steady_clock::time_point arrival;
  /// Changes after the answer. It is the queue's, as the request may be gone by then.
  std::atomic<unsigned>* bell = nullptr;

  virtual ~QueuedRequest() = default;
  /// Called on the queue's thread, which does not touch the request afterwards.
  virtual void answer() noexcept = 0;
};

enum class WhenFull : bool { wait, refuse };

/// A thread that runs requests in batches. Destroying it answers those that still wait.
class RequestQueue {
 public:
  RequestQueue(Snapshot snapshot, const BatchingOptions& options)
      : snapshot_{std::move(snapshot)}, options_{options} {
    const OptionCheck check{"BatchingPredictor"};
    check.positive("most_rows", static_cast<double>(options.most_rows));
    check.positive("most_waiting", static_cast<double>(options.most_waiting));
    check.require(options.most_delay.count() >= 0 && options.most_delay <= std::chrono::hours{1},
                  "most_delay", "from 0 to an hour",
                  text(options.most_delay.count(), " microseconds"));
    thread_ = std::thread{[this] { serve(); }};
  }
  RequestQueue(const RequestQueue&) = delete;
  RequestQueue& operator=(const RequestQueue&) = delete;
  ~RequestQueue() {
    {
      const std::scoped_lock lock{mutex_};
      stopping_ = true;
    }
    has_work_.notify_one();
    thread_.join();
  }

  /// Returns whether it took the request.
  bool push(QueuedRequest& request, WhenFull when_full) {
    request.arrival = Clock::now();
    std::unique_lock lock{mutex_};
    const auto has_room = [&] { return std::ssize(waiting_) < options_.most_waiting; };
    if (when_full == WhenFull::refuse && !has_room()) return false;
    has_room_.wait(lock, has_room);
    // Neighbours share a bell, so that a batch wakes its callers at once and few others.
    request.bell = &bells_[arrivals_++ / options_.most_rows % bells_.size()];
    waiting_.push_back(&request);
    rows_ += weight(request);
    const bool wakes = waiting_.size() == 1 || is_gathered() || !has_room();
    lock.unlock();
    if (wakes) has_work_.notify_one();
    return true;
  }

  /// Waits for the outputs. A `std::future` would cost more than a small
  /// model.
  Tensors run(Tensors inputs) {
    struct Awaited final : QueuedRequest {
      std::atomic<bool> done = false;
      void answer() noexcept override { done = true; }
    } awaited;
    awaited.inputs = std::move(inputs);
    push(awaited, WhenFull::wait);
    linger([&] { return awaited.done.load(); });
    for (unsigned rings = *awaited.bell; !awaited.done; rings = *awaited.bell)
      awaited.bell->wait(rings);
    return awaited.take_outputs();
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::microseconds quick{120};

  /// Lets other threads run until `is_ready()`, for a short while and only if batches are quick. To
  /// sleep and be woken costs more than a small model does.
  void linger(const auto& is_ready) const {
    if (last_run_.load() > quick) return;
    for (const auto end = Clock::now() + 2 * quick; !is_ready() && Clock::now() < end;)
      std::this_thread::yield();
  }

  static std::int64_t weight(const Request& request) {
    return std::max<std::int64_t>(request.rows(), 1);
  }
  [[nodiscard]] bool is_gathered() const { return rows_ >= expected_rows_; }

  void serve() {
    for (std::vector<QueuedRequest*> batch; !(batch = gather()).empty();) {
      const auto start = Clock::now();
      {
        // A second thread would have to take its turn among the callers that poll.
        std::optional<OneThread> serial;
        if (batch.size() > 1 && last_run_.load() < quick) serial.emplace();
        snapshot_.run_all({batch.begin(), batch.end()});
      }
      last_run_ = Clock::now() - start;
      // As many as are here now are likely to come again. So a lone caller is never held back, and
      // a crowd only until it is complete.
      std::int64_t present = rows_;
      for (const QueuedRequest* request : batch) present += weight(*request);
      // Callers that poll have nearly all had a turn when this thread next has one, and waiting for
      // the last would cost another round.
      if (last_run_.load() < quick) present = (present + 1) / 2;
      expected_rows_ = std::min(present, options_.most_rows);
      for (std::size_t i = 0; i < batch.size(); ++i) {
        std::atomic<unsigned>& bell = *batch[i]->bell;
        batch[i]->answer();
        if (i + 1 < batch.size() && batch[i + 1]->bell == &bell) continue;
        ++bell;
        bell.notify_all();
      }
    }
  }

  /// Empty once it is time to stop.
  std::vector<QueuedRequest*> gather() {
    if (options_.most_delay >= 2 * quick) linger([&] { return is_gathered(); });
    std::unique_lock lock{mutex_};
    has_work_.wait(lock, [&] { return stopping_ || !waiting_.empty(); });
    if (waiting_.empty()) return {};
    has_work_.wait_until(lock, waiting_.front()->arrival + options_.most_delay, [&] {
      return stopping_ || is_gathered() || std::ssize(waiting_) == options_.most_waiting;
    });
    std::vector<QueuedRequest*> batch;
    std::int64_t rows = 0;
    while (!waiting_.empty() &&
           (batch.empty() || rows + weight(*waiting_.front()) <= options_.most_rows)) {
      rows += weight(*batch.emplace_back(waiting_.front()));
      waiting_.pop_front();
    }
    rows_ -= rows;
    has_room_.notify_all();
    return batch;
  }

  Snapshot snapshot_;
  BatchingOptions options_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_room_;
  std::deque<QueuedRequest*> waiting_;
  std::atomic<std::int64_t> rows_ = 0;
  std::atomic<std::int64_t> expected_rows_ = 1;
  std::atomic<Clock::duration> last_run_{};
  std::array<std::atomic<unsigned>, 64> bells_{};
  std::uint64_t arrivals_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace detail
}  // namespace sconce
