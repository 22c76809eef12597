#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <limits>
#include <sconce/io/atomic_file.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace sconce::detail {

/// The first `wanted` bytes of a file, or all if it has fewer. One of more than `most` is refused.
inline std::string read_file(const std::filesystem::path& path, std::uintmax_t most,
                             std::uintmax_t wanted = std::numeric_limits<std::uintmax_t>::max()) {
  std::error_code error;
  const std::uintmax_t size = std::min(std::filesystem::file_size(path, error), wanted);
  if (error) fail(path.string(), ": cannot read: ", error.message());
  if (size > most) fail(path.string(), ": expected at most ", most, " bytes, got ", size);
  const File file{std::fopen(path.c_str(), "rb")};
  std::string bytes(size, '\0');
  if (file) bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file.get()));
  if (!file || std::ferror(file.get()) != 0)
    fail(path.string(), ": cannot read: ", last_system_error());
  return bytes;
}

/// What file managers, archivers and network drives leave behind.
inline bool is_clutter(const std::string& name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir" ||
         name == "$RECYCLE.BIN" || name == "System Volume Information" || name == "lost+found";
}

inline std::string_view trimmed(std::string_view words) {
  const auto is_blank = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r') || c == '\x1a'; };
  while (!words.empty() && is_blank(words.front())) words.remove_prefix(1);
  while (!words.empty() && is_blank(words.back())) words.remove_suffix(1);
  return words;
}

inline char lower_letter(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

inline std::string lower_ascii(std::string_view words) {
  std::string lower{words};
  for (char& c : lower) c = lower_letter(c);
  return lower;
}

/// `bytes` without a byte-order mark. UTF-16 is refused.
inline std::string_view utf8_text(const std::filesystem::path& path, std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF") ||
      bytes.substr(0, 4096).find('\0') != std::string_view::npos)
    fail(path.string(), ": expected text in UTF-8, got UTF-16 or binary data; save it as UTF-8");
  while (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  return bytes;
}

/// The trimmed lines of a small text file, with any line ends. Blank ones stay, to keep the count.
inline std::vector<std::string> read_lines(const std::filesystem::path& path) {
  const std::string bytes = read_file(path, 1U << 30);
  std::vector<std::string> lines;
  for (std::string_view rest = utf8_text(path, bytes); !rest.empty();) {
    const std::size_t end = std::min(rest.find_first_of("\r\n"), rest.size());
    lines.emplace_back(trimmed(rest.substr(0, end)));
    rest.remove_prefix(std::min(end + (rest.substr(end).starts_with("\r\n") ? 2 : 1), rest.size()));
  }
  return lines;
}

/// The names in a file that has one on each line.
inline std::vector<std::string> read_names(const std::filesystem::path& path) {
  std::vector<std::string> names = read_lines(path);
  std::erase(names, "");
  return names;
}

/// For messages: what a file of no known format is, from its first bytes.
inline std::string_view describe_unknown(std::string_view start) {
  if (start.empty()) return "an empty file";
  if (start.starts_with("version ")) return "a Git LFS pointer; fetch the file with git lfs pull";
  if (trimmed(start).starts_with('<')) return "an SVG or an HTML page, as a failed download leaves";
  return "something else";
}

}  // namespace sconce::detail
