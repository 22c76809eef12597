#pragma once

#include <c10/core/GradMode.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <sconce/core/one_thread.hpp>
#include <thread>
#include <utility>
#include <vector>

namespace sconce::detail {

/// Tasks that may run at once, and a step that follows them all.
class Job {
 public:
  explicit Job(std::size_t tasks) : tasks_{tasks}, first_failed_{tasks} {}
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  virtual ~Job() = default;

 private:
  friend class Workers;

  virtual void run(std::size_t task) = 0;
  virtual void finish() = 0;

  std::size_t tasks_;
  std::size_t claimed_ = 0;
  std::size_t completed_ = 0;
  bool done_ = false;
  // The earliest task's error is kept, so that timing does not choose the message.
  std::size_t first_failed_;
  std::exception_ptr error_;
};

/// Threads that share the tasks of the oldest job, so that memory does not grow with their number.
/// Destroying it waits only for the tasks in hand.
class Workers {
 public:
  explicit Workers(std::size_t count) : count_{count} {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() {
    {
      const std::scoped_lock lock{mutex_};
      stopping_ = true;
    }
    has_work_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  void submit(std::shared_ptr<Job> job) {
    while (threads_.size() < count_) threads_.emplace_back([this] { serve(); });
    {
      const std::scoped_lock lock{mutex_};
      queue_.push_back(std::move(job));
    }
    has_work_.notify_all();
  }

  /// Starts no more of the job's tasks.
  void cancel(const std::shared_ptr<Job>& job) {
    const std::scoped_lock lock{mutex_};
    std::erase(queue_, job);
  }

  /// Helps until the oldest job, which is `job`, is done. Rethrows what it threw.
  void wait(const Job& job) {
    std::unique_lock lock{mutex_};
    while (job.claimed_ < job.tasks_) work(lock);
    has_result_.wait(lock, [&] { return job.done_; });
    if (job.error_) std::rethrow_exception(job.error_);
  }

 private:
  void serve() {
    std::unique_lock lock{mutex_};
    while (true) {
      has_work_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
      if (stopping_) return;
      work(lock);
    }
  }

  /// Runs a share of the oldest job's tasks. Shares shrink, so that all threads end together.
  void work(std::unique_lock<std::mutex>& lock) {
    const std::shared_ptr<Job> job = queue_.front();
    const std::size_t first = job->claimed_;
    const std::size_t count = std::max<std::size_t>((job->tasks_ - first) / (4 * count_ + 1), 1);
    job->claimed_ += count;
    if (job->claimed_ == job->tasks_) queue_.pop_front();

    // The same on every thread, so that results do not depend on which one ran a task.
    const c10::AutoGradMode unrecorded{false};
    const OneThread serial;
    std::size_t task = first;
    const std::exception_ptr error = unlocked(lock, [&] {
      for (; task < first + count && !stopping_; ++task) job->run(task);
    });
    if (error && task < job->first_failed_) {
      job->first_failed_ = task;
      job->error_ = error;
    }
    job->completed_ += count;
    if (job->completed_ < job->tasks_ || stopping_) return;
    if (!job->error_) job->error_ = unlocked(lock, [&] { job->finish(); });
    job->done_ = true;
    has_result_.notify_all();
  }

  static std::exception_ptr unlocked(std::unique_lock<std::mutex>& lock, const auto& action) {
    std::exception_ptr error;
    lock.unlock();
    try {
      action();
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    return error;
  }

  std::size_t count_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_result_;
  std::deque<std::shared_ptr<Job>> queue_;
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace sconce::detail
