#pragma once

#if __cplusplus < 202002L
#error "Sconce needs C++20: compile with -std=c++20, or set Meson's cpp_std=c++20"
#endif

#include <bit>
#include <cstdint>
#include <locale>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace sconce::detail {

/// Joins the printed forms of `parts`, whatever the host program's locale.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return out.str();
}

/// Throws for a caller's mistake.
template <class... Parts>
[[noreturn, gnu::cold]] void reject(const Parts&... parts) {
  throw std::invalid_argument(text(parts...));
}

/// Throws for a bad file, a missing device or another fault of the surroundings.
template <class... Parts>
[[noreturn, gnu::cold]] void fail(const Parts&... parts) {
  throw std::runtime_error(text(parts...));
}

/// Lists the first few of `items` for a message.
template <class Items>
std::string listed(const Items& items, std::string_view separator = ", ") {
  constexpr std::size_t most = 8;
  std::string result;
  std::size_t count = 0;
  for (const auto& item : items) {
    if (count < most) result += text(count == 0 ? "" : separator, item);
    ++count;
  }
  return count > most ? text(result, separator, "and ", count - most, " more") : result;
}

/// By the bits, because a program built with -ffast-math has an `isfinite` that is always true.
inline bool is_finite(double value) {
  constexpr std::uint64_t exponent = 0x7FF0'0000'0000'0000;
  return (std::bit_cast<std::uint64_t>(value) & exponent) != exponent;
}

/// Checks the options of one layer, optimizer or dataset. NaN fails every check.
class OptionCheck {
 public:
  explicit OptionCheck(std::string_view who) : who_{who} {}

  void positive(std::string_view option, double value) const {
    require(value > 0 && value <= largest, option, "positive and finite", value);
  }
  void non_negative(std::string_view option, double value) const {
    require(value >= 0 && value <= largest, option, "zero or more, and finite", value);
  }
  void below_one(std::string_view option, double value) const {
    require(value >= 0 && value < 1, option, "in [0, 1)", value);
  }
  void fraction(std::string_view option, double value) const {
    require(value >= 0 && value <= 1, option, "in [0, 1]", value);
  }
  template <class Value>
  void require(bool holds, std::string_view option, std::string_view rule,
               const Value& value) const {
    if (!holds) reject(who_, ": expected ", option, " to be ", rule, ", got ", value);
  }

 private:
  static constexpr double largest = 3.4e38;  // Options end up in float32 arithmetic.
  std::string_view who_;
};

}  // namespace sconce::detail
