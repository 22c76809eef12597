#pragma once

#include <chrono>
#include <cstdint>
#include <iomanip>
#include <iostream>
#include <optional>
#include <sconce/core/progress_text.hpp>
#include <sconce/core/system.hpp>
#include <string>
#include <utility>

namespace sconce::detail {

/// Shows a download on stderr: a bar on a terminal, and one line in a pipe.
class DownloadBar {
 public:
  explicit DownloadBar(std::string name) : name_{std::move(name)} {}
  DownloadBar(const DownloadBar&) = delete;
  DownloadBar& operator=(const DownloadBar&) = delete;
  ~DownloadBar() {
    if (columns_ && first_bytes_) std::cerr << '\n';
  }

  void show(std::int64_t done, std::int64_t total) {
    const auto now = Clock::now();
    if (!first_bytes_) {
      first_bytes_ = done;
      started_ = now;
      if (!columns_)
        std::cerr << "Downloading " + name_ + (total > 0 ? " (" + megabytes(total) + ")\n" : "\n");
    }
    if (!columns_ || (now - shown_ < std::chrono::milliseconds{100} && done != total)) return;
    shown_ = now;
    std::string line =
        total > 0 ? text(progress_bar(done, total), ' ', megabytes(done), " of ", megabytes(total))
                  : megabytes(done);
    if (done > *first_bytes_ && total > done) {
      const double rate = static_cast<double>(done - *first_bytes_) /
                          std::chrono::duration<double>{now - started_}.count();
      line += text("  ", clock_time(static_cast<double>(total - done) / rate), " left");
    }
    std::cerr << redrawn(line + "  " + name_, *columns_) << std::flush;
  }

 private:
  using Clock = std::chrono::steady_clock;

  static std::string megabytes(std::int64_t bytes) {
    return text(std::fixed, std::setprecision(1), static_cast<double>(bytes) / 1e6, " MB");
  }

  std::string name_;
  std::optional<int> columns_ = system::terminal_columns(stderr);
  std::optional<std::int64_t> first_bytes_;
  Clock::time_point started_;
  Clock::time_point shown_;
};

}  // namespace sconce::detail
