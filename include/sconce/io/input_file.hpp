#pragma once

#include <ATen/Parallel.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <sconce/io/atomic_file.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace sconce::detail {

static_assert(std::endian::native == std::endian::little, "sconce: needs a little-endian machine");

/// Calls `use(i)` for each i below `count`, on all threads if they move enough `bytes`. Faulting
/// fresh pages in is most of the cost of reading a file.
void for_each_transfer(std::size_t count, std::int64_t bytes, const auto& use) {
  constexpr std::int64_t least_bytes = 2 << 20;
  std::atomic<std::size_t> next = 0;
  at::parallel_for(0, bytes, least_bytes, [&](std::int64_t /*begin*/, std::int64_t /*end*/) {
    for (std::size_t i = next++; i < count; i = next++) use(i);
  });
}

/// A file that any thread may read at any place. Its errors leave naming it to the caller.
class InputFile {
 public:
  /// Bytes of the file, and where they go.
  struct Piece {
    void* to;
    std::int64_t offset, bytes;
  };

  explicit InputFile(const std::filesystem::path& path) {
    std::error_code error;
    if (!std::filesystem::is_regular_file(path, error))
      fail("expected a file, got ", error ? error.message() : "a directory or a device");
    file_.reset(std::fopen(path.c_str(), "rbe"));
    // The size comes from the open file, as another process may be replacing the path.
    if (!file_ || std::fseek(file_.get(), 0, SEEK_END) != 0)
      fail("cannot read: ", last_system_error());
    size_ = std::ftell(file_.get());
  }

  [[nodiscard]] std::int64_t size() const { return size_; }

  /// Throws unless the file has those bytes. It comes before any allocation for them.
  void require(std::int64_t offset, std::int64_t bytes) const {
    if (offset < 0 || bytes < 0 || offset > size_ || bytes > size_ - offset)
      fail("truncated: expected ", bytes, " bytes at offset ", offset, ", got a file of ", size_);
  }

  void read(const Piece& piece) const {
    require(piece.offset, piece.bytes);
    for (std::int64_t done = 0; done < piece.bytes;) {
      const std::int64_t got =
          system::read_at(file_.get(), static_cast<char*>(piece.to) + done,
                          static_cast<std::size_t>(piece.bytes - done), piece.offset + done);
      if (got <= 0) fail("cannot read: ", got < 0 ? last_system_error() : "it shrank while open");
      done += got;
    }
  }

  [[nodiscard]] std::string read(std::int64_t offset, std::int64_t bytes) const {
    require(offset, bytes);
    std::string contents(static_cast<std::size_t>(bytes), '\0');
    read({contents.data(), offset, bytes});
    return contents;
  }

  /// The first `bytes`, or all if it has fewer.
  [[nodiscard]] std::string start(std::int64_t bytes) const {
    return read(0, std::min(bytes, size_));
  }

  void read_all(const std::vector<Piece>& wanted) const {
    constexpr std::int64_t longest = 2 << 20;
    std::vector<Piece> pieces;
    std::int64_t total = 0;
    for (const auto& [to, offset, bytes] : wanted) {
      for (std::int64_t done = 0; done < bytes; done += longest)
        pieces.push_back(
            {static_cast<char*>(to) + done, offset + done, std::min(longest, bytes - done)});
      total += bytes;
    }
    for_each_transfer(pieces.size(), total, [&](std::size_t i) { read(pieces[i]); });
  }

 private:
  File file_;
  std::int64_t size_ = 0;
};

/// Runs `step`, with `path` at the start of its errors.
decltype(auto) in_file(const std::filesystem::path& path, const auto& step) {
  try {
    return step();
  } catch (const std::runtime_error& error) {
    fail(path.string(), ": ", error.what());
  } catch (const c10::Error& error) {
    fail(path.string(), ": ", error.what_without_backtrace());
  }
}

}  // namespace sconce::detail
