#pragma once

// Numbers as spreadsheets write them.

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <sconce/io/read_file.hpp>
#include <string>
#include <string_view>

namespace sconce::detail {

/// A cell's value under each of two conventions, where it has one.
using Readings = std::array<std::optional<double>, 2>;

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

inline std::size_t leading_digits(std::string_view cell) {
  std::size_t count = 0;
  while (count < cell.size() && is_digit(cell[count])) ++count;
  return count;
}

inline std::optional<double> plain_number(std::string_view cell) {
  double value = 0;
  const char* end = cell.data() + cell.size();
  const auto [stop, error] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  return error == std::errc{} && stop == end && is_finite(value) ? std::optional{value}
                                                                 : std::nullopt;
}

inline bool drop_prefix(std::string_view& cell, std::initializer_list<std::string_view> marks) {
  const auto* found = std::find_if(marks.begin(), marks.end(),
                                   [&](std::string_view mark) { return cell.starts_with(mark); });
  if (found != marks.end()) cell.remove_prefix(found->size());
  return found != marks.end();
}

inline bool drop_suffix(std::string_view& cell, std::initializer_list<std::string_view> marks) {
  const auto* found = std::find_if(marks.begin(), marks.end(),
                                   [&](std::string_view mark) { return cell.ends_with(mark); });
  if (found != marks.end()) cell.remove_suffix(found->size());
  return found != marks.end();
}

/// Without spaces at either end, those that do not break included.
inline std::string_view trimmed_cell(std::string_view cell) {
  if (!cell.empty() && cell.front() > ' ' && cell.front() < '\x7F' && cell.back() > ' ' &&
      cell.back() < '\x7F')
    return cell;
  const std::initializer_list<std::string_view> spaces{"\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x8B"};
  for (cell = trimmed(cell); drop_prefix(cell, spaces) || drop_suffix(cell, spaces);)
    cell = trimmed(cell);
  return cell;
}

/// Digits that may be grouped in thousands, and then a fraction after `decimal`.
inline std::optional<double> grouped_number(std::string_view cell, char decimal) {
  std::size_t digits = leading_digits(cell);
  const bool may_group = digits >= 1 && digits <= 3 && cell[0] != '0';
  std::string plain{cell.substr(0, digits)};
  cell.remove_prefix(digits);
  while (may_group && drop_prefix(cell, {decimal == '.' ? "," : ".", " ", "'", "\xC2\xA0",
                                         "\xE2\x80\xAF", "\xE2\x80\x99"})) {
    digits = leading_digits(cell);
    const bool is_lakh = decimal == '.' && digits == 2 && cell.substr(2).starts_with(',');
    if (digits != 3 && !is_lakh) return std::nullopt;
    plain += cell.substr(0, digits);
    cell.remove_prefix(digits);
  }
  if (cell.starts_with(decimal)) {
    plain += '.';
    cell.remove_prefix(1);
  } else if (plain.empty() || cell.starts_with('.')) {
    return std::nullopt;
  }
  return plain_number(plain += cell);
}

/// The readings of nearly every cell: a sign, up to 15 digits, and at most one mark among them.
/// Those digits and the power of ten are exact as doubles, so their quotient is rounded correctly.
inline std::optional<Readings> short_number(std::string_view cell) {
  const double sign = cell.starts_with('-') ? -1 : 1;
  if (sign < 0) cell.remove_prefix(1);
  if (cell.empty() || cell.size() > 15) return std::nullopt;
  std::int64_t digits = 0;
  std::size_t mark = 0;
  double scale = 1;
  for (std::size_t i = 0; i < cell.size(); ++i) {
    if (is_digit(cell[i])) {
      digits = 10 * digits + (cell[i] - '0');
      if (mark > 0) scale *= 10;
    } else if (mark == 0 && i > 0 && i + 1 < cell.size() && (cell[i] == '.' || cell[i] == ',')) {
      mark = i;
    } else {
      return std::nullopt;
    }
  }
  const double whole = sign * static_cast<double>(digits);
  if (mark == 0) return Readings{whole, whole};
  const bool may_group = scale == 1000 && mark <= 3 && cell[0] != '0';
  const auto grouped = may_group ? std::optional{whole} : std::nullopt;
  return cell[mark] == '.' ? Readings{whole / scale, grouped} : Readings{grouped, whole / scale};
}

/// With a decimal point, and with a decimal comma. Currency signs are dropped, a percentage is its
/// fraction, and brackets mean minus.
inline Readings read_number(std::string_view cell) {
  if (const auto readings = short_number(cell)) return *readings;
  if (const auto plain = plain_number(cell))
    return {plain, cell.find('.') == std::string_view::npos ? plain : std::nullopt};

  const std::initializer_list<std::string_view> currencies{"$", "\xE2\x82\xAC", "\xC2\xA3",
                                                           "\xC2\xA5", "\xE2\x82\xB9"};
  const auto drop_currency = [&] {
    if (drop_prefix(cell, currencies) || drop_suffix(cell, currencies)) cell = trimmed_cell(cell);
  };
  drop_currency();
  bool negative = cell.starts_with('(') && cell.ends_with(')');
  if (negative) {
    cell = trimmed_cell(cell.substr(1, cell.size() - 2));
  } else if (!drop_prefix(cell, {"+"})) {
    negative = drop_prefix(cell, {"-", "\xE2\x88\x92", "\xE2\x80\x93"}) || drop_suffix(cell, {"-"});
  }
  drop_currency();
  const double divisor = (drop_suffix(cell, {"%"}) ? 100 : 1) * (negative ? -1 : 1);
  Readings readings{grouped_number(trimmed_cell(cell), '.'),
                    grouped_number(trimmed_cell(cell), ',')};
  for (std::optional<double>& value : readings) {
    if (value) *value /= divisor;
  }
  return readings;
}

}  // namespace sconce::detail
