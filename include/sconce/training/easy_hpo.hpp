#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iomanip>
#include <map>
#include <optional>
#include <ostream>
#include <random>
#include <sconce/training/epoch_tally.hpp>
#include <sconce/training/listeners/metric_watch.hpp>
#include <string>
#include <utility>
#include <vector>

namespace sconce {

/// One choice of hyperparameters. Each is drawn when it is first asked for by name, and stays, so
/// passing the best trial to the objective again trains that model again.
class Trial {
 public:
  explicit Trial(std::uint64_t seed) : random_{seed} {}

  /// From [low, high).
  double uniform(const std::string& name, double low, double high) {
    check(name, low, high, -std::numeric_limits<double>::max());
    return drawn(name, [&](double share) { return std::lerp(low, high, share); });
  }
  /// From [low, high), with every order of magnitude as likely.
  double log_uniform(const std::string& name, double low, double high) {
    check(name, low, high, std::numeric_limits<double>::min());
    return drawn(name, [&](double share) { return low * std::pow(high / low, share); });
  }
  /// From `low` to `high`, both included.
  std::int64_t integer(const std::string& name, std::int64_t low, std::int64_t high) {
    const auto first = static_cast<double>(low);
    const auto last = static_cast<double>(high);
    check(name, first, last, -std::numeric_limits<double>::max());
    return std::llround(
        drawn(name, [&](double share) { return first + std::floor(share * (last - first + 1)); }));
  }
  /// One of `options`; `values` holds its index.
  template <class T>
  T choice(const std::string& name, std::initializer_list<T> options) {
    return options.begin()[integer(name, 0, std::ssize(options) - 1)];
  }

  [[nodiscard]] const std::map<std::string, double>& values() const { return values_; }

  friend std::ostream& operator<<(std::ostream& out, const Trial& trial) {
    const char* separator = "";
    for (const auto& [name, value] : trial.values_)
      out << std::exchange(separator, ", ") << name << " = " << value;
    return out;
  }

 private:
  static void check(const std::string& name, double low, double high, double least) {
    if (low >= least && low <= high && detail::is_finite(high)) return;
    detail::reject("Trial \"", name, "\": expected a finite range", least > 0 ? " above 0" : "",
                   " with low <= high, got ", low, " and ", high);
  }

  /// The standard's distributions differ between libraries; its engines do not.
  double drawn(const std::string& name, const auto& from_share) {
    if (!values_.contains(name))
      values_[name] = from_share(std::ldexp(static_cast<double>(random_() >> 11U), -53));
    return values_[name];
  }

  std::mt19937_64 random_;
  std::map<std::string, double> values_;
};

struct SearchOptions {
  std::int64_t trials = 20;
  std::uint64_t seed = 0;
  /// Which figure of a `TrainingResult` counts. A plain number is minimized unless its goal is set.
  Watch watch{};
};

struct SearchResult {
  struct Entry {
    Trial trial;
    /// Nothing if the training diverged.
    std::optional<double> score;
  };
  /// The best first, and those that diverged last.
  std::vector<Entry> ranking;

  [[nodiscard]] const Entry& best() const { return ranking.front(); }
};

/// Random search for hyperparameters.
struct EasyHpo {
  /// Calls `objective(trial)`, which trains and returns a `TrainingResult` or a number, for each
  /// trial. One that diverges is ranked last; any other exception ends the search.
  template <std::invocable<Trial&> Objective>
  static SearchResult search(const Objective& objective, const SearchOptions& options = {}) {
    detail::OptionCheck{"EasyHpo"}.positive("trials", static_cast<double>(options.trials));
    std::mt19937_64 seeds{options.seed};
    Goal goal = options.watch.goal == Goal::unknown ? Goal::minimize : options.watch.goal;
    SearchResult result;
    for (std::int64_t i = 0; i < options.trials; ++i) {
      result.ranking.push_back({Trial{seeds()}, {}});
      auto& [trial, score] = result.ranking.back();
      try {
        const double value = score_of(objective(trial), options.watch, goal);
        if (detail::is_finite(value)) score = value;
      } catch (const DivergenceError&) {
        score.reset();
      }
    }
    std::stable_sort(result.ranking.begin(), result.ranking.end(),
                     [&](const auto& a, const auto& b) {
                       if (!a.score || !b.score) return a.score.has_value() && !b.score;
                       return goal == Goal::minimize ? *b.score > *a.score : *a.score > *b.score;
                     });
    if (!result.best().score)
      detail::fail("EasyHpo: expected a trial with a finite score, got ", options.trials,
                   " that diverged");
    return result;
  }

 private:
  static double score_of(double score, const Watch& /*watch*/, Goal& /*goal*/) { return score; }
  static double score_of(const TrainingResult& result, const Watch& watch, Goal& goal) {
    const Metric metric = watch.read("EasyHpo", result);
    goal = metric.goal;
    return metric.value;
  }
};

}  // namespace sconce
