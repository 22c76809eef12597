#pragma once

#include <cmath>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <numbers>
#include <sconce/tabular/table.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace sconce {

NLOHMANN_JSON_SERIALIZE_ENUM(ColumnKind, {{ColumnKind::number, "number"},
                                          {ColumnKind::date, "date"},
                                          {ColumnKind::text, "category"}})  // NOLINT

namespace detail {

/// How one column becomes a model's inputs, as the training rows decided.
struct Feature {
  std::string name;
  ColumnKind kind = ColumnKind::number;
  double mean = 0;
  double deviation = 1;
  bool marks_missing = false;
  /// The lengths, in days, of the cycles whose sine and cosine a date also gives.
  std::vector<double> cycles{};
  std::vector<std::string> categories{};

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(Feature, name, kind, mean, deviation, marks_missing, cycles,
                                 categories)

  static constexpr double day = 86400;

  void fit(const Table& table, std::int64_t most_categories) {
    if (kind == ColumnKind::text) {
      categories = table.distinct(name).commonest(most_categories);
      return;
    }
    std::vector<double> present = values(table);
    marks_missing = std::erase_if(present, [](double value) { return !is_finite(value); }) > 0;
    if (present.empty()) return;
    // Measured from one of the values, so that a constant column has no deviation at all.
    double total = 0;
    for (const double value : present) total += value - present[0];
    mean = present[0] + total / static_cast<double>(present.size());
    double squares = 0;
    for (const double value : present) squares += (value - mean) * (value - mean);
    if (!is_finite(squares))
      fail(table.contents().source(), ": column \"", name,
           "\": expected numbers below 1e150, got larger");
    if (squares > 0) deviation = std::sqrt(squares / static_cast<double>(present.size()));
    if (kind == ColumnKind::number) return;
    cycles = {365.2425, 7};
    if (std::any_of(present.begin(), present.end(),
                    [](double time) { return std::fmod(time, day) != 0; }))
      cycles.push_back(1);
  }

  [[nodiscard]] std::vector<double> values(const Table& table) const {
    return table.values(table.contents().column(
        name, kind, "; correct it, or list the column as categorical or to ignore"));
  }

  [[nodiscard]] std::int64_t width() const {
    return kind == ColumnKind::text ? std::ssize(categories)
                                    : 1 + 2 * std::ssize(cycles) + (marks_missing ? 1 : 0);
  }

  void name_inputs(std::vector<std::string>& names) const {
    for (const std::string& category : categories) names.push_back(name + '=' + category);
    if (kind == ColumnKind::text) return;
    names.push_back(name);
    for (const double days : cycles) {
      for (const char* wave : {"sin", "cos"})
        names.push_back(text(name, ':', wave, ' ', days, 'd'));
    }
    if (marks_missing) names.push_back(name + ":missing");
  }

  /// Writes a number's or a date's inputs. A missing one counts as the mean.
  void encode(double value, float* inputs) const {
    const bool present = is_finite(value);
    *inputs++ = present ? static_cast<float>((value - mean) / deviation) : 0;
    for (const double days : cycles) {
      const double angle = present ? 2 * std::numbers::pi * std::fmod(value / day, days) / days : 0;
      *inputs++ = static_cast<float>(std::sin(angle));
      *inputs++ = present ? static_cast<float>(std::cos(angle)) : 0;
    }
    if (marks_missing) *inputs = present ? 0 : 1;
  }
};

}  // namespace detail
}  // namespace sconce
