#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iomanip>
#include <sconce/core/errors.hpp>
#include <string>

namespace sconce::detail {

inline constexpr const char* erase_line = "\r\x1b[K";

/// Replaces a terminal's last line. It is cut to fit, as a line that wrapped could not be erased.
inline std::string redrawn(const std::string& line, int columns) {
  return erase_line + line.substr(0, static_cast<std::size_t>(columns - 1));
}

inline std::string progress_bar(std::int64_t done, std::int64_t total) {
  constexpr std::int64_t cells = 20;
  const auto filled =
      static_cast<std::size_t>(std::min(cells, cells * done / std::max<std::int64_t>(total, 1)));
  return '[' + std::string(filled, '=') + std::string(cells - filled, ' ') + ']';
}

inline std::string clock_time(double seconds) {
  const auto whole = static_cast<std::int64_t>(std::ceil(seconds));
  const std::string hours = whole >= 3600 ? text(whole / 3600, ':') : "";
  return text(hours, std::setfill('0'), std::setw(2), whole / 60 % 60, ':', std::setw(2),
              whole % 60);
}

}  // namespace sconce::detail
