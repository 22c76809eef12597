#pragma once

#include <concepts>
#include <exception>
#include <future>
#include <memory>
#include <optional>
#include <sconce/inference/predictor.hpp>
#include <sconce/inference/request_queue.hpp>
#include <utility>

namespace sconce {

/// Gathers the requests of many threads into batches for one `Predictor`. A bad request fails
/// alone. The model's rows must not depend on one another. Without a translator, an input is an
/// `NDArray` or an `NDList` with a batch axis, and must stay as it is until it is answered.
template <Device D, class T = NoTranslator>
class BatchingPredictor {
  /// What is kept of a caller's argument: text for a string literal, say.
  template <class Given>
  static auto held(Given given) {
    if constexpr (Translator<T>) {
      typename T::Input input = std::move(given);
      return input;
    } else {
      return given;
    }
  }

 public:
  explicit BatchingPredictor(Predictor<D, T> predictor, const BatchingOptions& options = {})
      : predictor_{std::move(predictor)}, queue_{predictor_.snapshot_, options} {}

  /// Waits for the answer. The translator runs on the calling thread.
  [[nodiscard]] auto predict(const auto& input) const {
    return predictor_.decode(queue_.run(predictor_.encode(input)), input);
  }

  /// Gives a `std::future` of the answer or the error. It waits only while the queue is full.
  [[nodiscard]] auto submit(auto input) const {
    return *enqueue(held(std::move(input)), detail::WhenFull::wait);  // NOLINT(*-optional-access)
  }

  /// As `submit`, but gives `std::nullopt` at once if the queue is full.
  [[nodiscard]] auto try_submit(auto input) const {
    return enqueue(held(std::move(input)), detail::WhenFull::refuse);
  }

  [[nodiscard]] PredictorMetrics metrics() const { return predictor_.metrics(); }

 private:
  /// Owns itself while it is in the queue.
  template <class Input, class Output>
  struct Submitted final : detail::QueuedRequest {
    Submitted(const Predictor<D, T>& owner, Input given)
        : predictor{&owner}, input{std::move(given)} {}

    void answer() noexcept override {  // NOLINT(*-exception-escape)
      const std::unique_ptr<Submitted> last_owner{this};
      try {
        result.set_value(predictor->decode(take_outputs(), input));
      } catch (...) {
        result.set_exception(std::current_exception());
      }
    }

    const Predictor<D, T>* predictor;
    Input input;
    std::promise<Output> result;
  };

  template <class Input>
  auto enqueue(Input input, detail::WhenFull when_full) const {
    using Output = decltype(predictor_.predict(input));
    auto request = std::make_unique<Submitted<Input, Output>>(predictor_, std::move(input));
    std::optional future{request->result.get_future()};
    try {
      request->inputs = predictor_.encode(request->input);
    } catch (...) {
      request->result.set_exception(std::current_exception());
      return future;
    }
    if (queue_.push(*request, when_full)) {
      static_cast<void>(request.release());  // NOLINT(bugprone-unused-return-value)
    } else {
      future.reset();
    }
    return future;
  }

  Predictor<D, T> predictor_;
  mutable detail::RequestQueue queue_;
};

}  // namespace sconce
