#pragma once

#include <array>
#include <csetjmp>
#include <cstdio>
#include <sconce/core/errors.hpp>
#include <string_view>

namespace sconce::detail {

/// Turns the errors of libjpeg and libpng, whose handlers must not return, into exceptions. An
/// exception cannot safely pass through their C frames.
class LongJump {
 public:
  explicit LongJump(std::string_view context) : context_{context} {}

  /// `calls` must hold nothing that has a destructor.
  void run(const auto& calls) {
    if (setjmp(place_) != 0) fail(context_, cause_.data());  // NOLINT(*-setjmp-longjmp)
    calls();
  }

  [[noreturn]] void leave(const char* cause) {
    static_cast<void>(std::snprintf(cause_.data(), cause_.size(), "%s", cause));
    std::longjmp(place_, 1);  // NOLINT(*-setjmp-longjmp)
  }

 private:
  std::string_view context_;
  std::jmp_buf place_{};
  std::array<char, 256> cause_{};
};

}  // namespace sconce::detail
