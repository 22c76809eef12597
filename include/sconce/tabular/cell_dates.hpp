#pragma once

// Dates as spreadsheets write them, in seconds since 1970.

#include <array>
#include <chrono>
#include <cstddef>
#include <optional>
#include <sconce/tabular/cell_numbers.hpp>
#include <string>
#include <string_view>

namespace sconce::detail {

class DateReader {
 public:
  /// With the day first, and with the month first.
  static Readings read(std::string_view cell) {
    constexpr std::size_t longest = 48;
    if (cell.size() < 6 || cell.size() > longest) return {};
    DateReader reader{cell};
    Readings readings = reader.date();
    const std::optional<double> time = reader.time();
    if (!time || !reader.rest_.empty()) return {};
    for (std::optional<double>& value : readings) {
      if (value) *value += *time;
    }
    return readings;
  }

 private:
  struct Field {
    int value = 0;
    std::size_t digits = 0;  ///< 0 for a month's name, or for nothing.
  };

  explicit DateReader(std::string_view cell) : rest_{cell} {}

  Field number() {
    Field field{.digits = leading_digits(rest_)};
    if (field.digits > 4) return {};
    for (const char digit : rest_.substr(0, field.digits))
      field.value = 10 * field.value + (digit - '0');
    rest_.remove_prefix(field.digits);
    return field;
  }

  Field number_or_month() {
    if (rest_.empty() || is_digit(rest_[0])) return number();
    constexpr std::array<std::string_view, 12> months{
        "january", "february", "march",     "april",   "may",      "june",
        "july",    "august",   "september", "october", "november", "december"};
    const std::string word = lower_ascii(rest_.substr(0, rest_.find_first_of(" -/.,")));
    rest_.remove_prefix(word.size());
    for (int month = 0; month < 12 && word.size() >= 3; ++month) {
      if (months[month].starts_with(word)) return {month + 1, 0};
    }
    return {};
  }

  char joint() {
    const char mark = rest_.empty() ? '\0' : rest_[0];
    return drop_prefix(rest_, {", ", ". ", " ", "-", "/", "."}) ? mark : '\0';
  }

  static std::optional<double> seconds(Field year, Field month, Field day) {
    namespace chrono = std::chrono;
    if ((year.digits != 2 && year.digits != 4) || month.digits > 2 || day.digits < 1 ||
        day.digits > 2)
      return std::nullopt;
    // As POSIX has it, 69 is 1969 and 68 is 2068.
    if (year.digits == 2) year.value += year.value < 69 ? 2000 : 1900;
    const auto date = chrono::year{year.value} / month.value / day.value;
    if (!date.ok()) return std::nullopt;
    return chrono::duration<double>{chrono::sys_days{date}.time_since_epoch()}.count();
  }

  Readings date() {
    const Field first = number_or_month();
    const char mark = joint();
    const Field second = number_or_month();
    const char second_mark = joint();
    const Field third = number();
    const auto only = [](std::optional<double> value) { return Readings{value, value}; };
    if (mark == '\0' || second_mark == '\0') return {};
    if (first.digits == 0) return only(seconds(third, first, second));
    if (second.digits > 0 && (mark != second_mark || mark == ' ')) return {};
    if (first.digits == 4) return only(seconds(first, second, third));
    // 1.2.10 is likelier a version.
    if (mark == '.' && second.digits > 0 && first.digits + second.digits + third.digits < 6)
      return {};
    if (second.digits == 0 || mark == '.') return only(seconds(third, second, first));
    return {seconds(third, second, first), seconds(third, first, second)};
  }

  /// The time of day, less any offset from UTC.
  std::optional<double> time() {
    if (!drop_prefix(rest_, {"T", ", ", " "})) return 0;
    auto [hours, digits] = number();
    if (digits == 0 || !drop_prefix(rest_, {":"})) return std::nullopt;
    const Field minutes = number();
    std::optional<double> seconds = 0;
    if (drop_prefix(rest_, {":"})) {
      const std::string_view word = rest_.substr(0, rest_.find_first_not_of("0123456789.,"));
      seconds = grouped_number(word, word.find(',') == std::string_view::npos ? '.' : ',');
      rest_.remove_prefix(word.size());
    }
    rest_ = trimmed_cell(rest_);
    const bool afternoon = drop_prefix(rest_, {"PM", "pm"});
    if (afternoon || drop_prefix(rest_, {"AM", "am"}))
      hours = hours > 12 ? 24 : hours % 12 + (afternoon ? 12 : 0);
    if (hours > 23 || minutes.digits != 2 || minutes.value > 59 || !seconds || *seconds >= 61)
      return std::nullopt;
    return 3600 * hours + 60 * (minutes.value - offset_minutes()) + *seconds;
  }

  int offset_minutes() {
    rest_ = trimmed(rest_);
    drop_prefix(rest_, {"Z", "UTC", "GMT"});
    const int sign = rest_.starts_with('-') ? -1 : 1;
    if (!drop_prefix(rest_, {"+", "-"})) return 0;
    const Field hours = number();
    if (hours.digits == 4) return sign * (hours.value / 100 * 60 + hours.value % 100);
    return sign * (60 * hours.value + (drop_prefix(rest_, {":"}) ? number().value : 0));
  }

  std::string_view rest_;
};

}  // namespace sconce::detail
