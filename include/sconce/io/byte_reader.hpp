#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <sconce/core/errors.hpp>
#include <string_view>

namespace sconce::detail {

/// Takes fields from the front of some bytes, and throws where those end too soon.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes, std::endian order = std::endian::little)
      : rest_{bytes}, order_{order} {}

  [[nodiscard]] std::string_view rest() const { return rest_; }

  std::string_view take(std::int64_t count) {
    if (count < 0 || count > std::ssize(rest_))
      fail("truncated: expected ", count, " more bytes, got ", rest_.size());
    const std::string_view taken = rest_.substr(0, static_cast<std::size_t>(count));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  /// A whole number of up to 8 `bytes`. Only one of 8 can be negative.
  std::int64_t number(std::int64_t bytes) {
    const std::string_view field = take(bytes);
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < field.size(); ++i)
      value = value << 8U | static_cast<std::uint8_t>(
                                field[order_ == std::endian::big ? i : field.size() - 1 - i]);
    return static_cast<std::int64_t>(value);
  }

  /// What follows its own length, which has `length_bytes`.
  std::string_view counted(std::int64_t length_bytes) { return take(number(length_bytes)); }

  std::string_view line() {
    const std::size_t end = rest_.find('\n');
    if (end == std::string_view::npos) fail("truncated: expected a line's end, got none");
    return take(static_cast<std::int64_t>(end) + 1).substr(0, end);
  }

 private:
  std::string_view rest_;
  std::endian order_;
};

}  // namespace sconce::detail
