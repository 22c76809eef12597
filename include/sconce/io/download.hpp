#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <sconce/io/cache.hpp>
#include <string>
#include <thread>

#if defined(SCONCE_DOWNLOADS)
#include <sconce/io/checksum.hpp>
#include <sconce/io/download_bar.hpp>
#include <sconce/io/http_transfer.hpp>
#include <sconce/io/unpack.hpp>
#endif

namespace sconce {

/// A published file.
struct Download {
  std::string url{};
  /// "sha256:" or "md5:", and the hash in hexadecimal.
  std::string checksum{};
  /// Its place in the cache. By default, that follows from the checksum and the URL.
  std::filesystem::path name{};
  /// Whether it is a tar or zip archive, to be kept as a folder.
  bool unpack = false;
  bool quiet = false;
  /// The limit for the file, and for its unpacked contents.
  std::int64_t most_bytes = 200'000'000'000;
};

namespace detail {

struct Checksum {
  std::string algorithm, hash;
};

inline Checksum parse_checksum(const std::string& checksum) {
  const std::string lower = lower_ascii(checksum);
  const std::size_t colon = lower.find(':');
  Checksum parts{lower.substr(0, colon), lower.substr(colon + 1)};
  const bool fits = (parts.algorithm == "sha256" && parts.hash.size() == 64) ||
                    (parts.algorithm == "md5" && parts.hash.size() == 32);
  OptionCheck{"download"}.require(
      fits && parts.hash.find_first_not_of("0123456789abcdef") == std::string::npos, "checksum",
      "sha256: or md5: and a hash", text('"', checksum, '"'));
  return parts;
}

/// For messages: without a password or a signed query.
inline std::string public_url(std::string url) {
  url.erase(std::min(url.find_first_of("?#"), url.size()));
  const std::size_t host = url.find("//") + 2;
  const std::size_t at = url.substr(0, url.find('/', host)).rfind('@');
  return at == std::string::npos || at < host ? url : url.erase(host, at + 1 - host);
}

#if defined(SCONCE_DOWNLOADS)

/// Completes `draft`, going on from whatever it holds.
inline void fetch(const Download& wanted, const Checksum& checksum,
                  const std::filesystem::path& draft) {
  using Outcome = HttpTransfer::Outcome;
  constexpr int most_setbacks = 3;
  DownloadBar bar{public_url(wanted.url)};
  const auto report = [&](std::int64_t done, std::int64_t total) {
    if (!wanted.quiet) bar.show(done, total);
  };
  std::int64_t furthest = 0;
  for (int setbacks = 0;;) {
    HttpTransfer transfer{wanted.url, draft, wanted.most_bytes, report};
    const Outcome outcome = transfer.run();
    if (outcome == Outcome::refused) fail(transfer.cause());
    if (outcome == Outcome::interrupted) {
      setbacks = transfer.size() > furthest ? 0 : setbacks + 1;
      if (setbacks == most_setbacks) fail(transfer.cause());
      furthest = std::max(furthest, transfer.size());
      std::this_thread::sleep_for(setbacks * std::chrono::milliseconds{500});
      continue;
    }
    // A draft that cannot be resumed may be whole already.
    const std::string found = checksum_of(draft, checksum.algorithm);
    if (found == checksum.hash) return;
    std::filesystem::remove(draft);
    if (!transfer.resumed() || ++setbacks > most_setbacks)
      fail(outcome == Outcome::complete
               ? text("expected the ", checksum.algorithm, ' ', checksum.hash, ", got ", found)
               : transfer.cause());
  }
}

inline void fetch_into(const std::filesystem::path& target, const Download& wanted,
                       const Checksum& checksum) {
  publish_once(target, [&](const std::filesystem::path& draft) {
    if (!wanted.unpack) return fetch(wanted, checksum, draft);
    const std::filesystem::path packed = draft.string() + ".archive";
    fetch(wanted, checksum, packed);
    Unpacker::unpack(packed, draft, wanted.most_bytes);
    std::filesystem::remove(packed);
  });
}

#else

inline void fetch_into(const std::filesystem::path& target, const Download& /*wanted*/,
                       const Checksum& /*checksum*/) {
  fail("expected ", target,
       ", got none, and this build has no downloads; install libcurl, libarchive and OpenSSL, and "
       "set -Dsconce:downloads=enabled");
}

#endif

}  // namespace detail

/// The file's place in the cache, having fetched it if it was not there. It appears there whole and
/// checked, or not at all; an interrupted download goes on where it stopped.
inline std::filesystem::path download(const Download& wanted) {
  namespace fs = std::filesystem;
  const detail::Checksum checksum = detail::parse_checksum(wanted.checksum);
  const std::string url = detail::public_url(wanted.url);
  const detail::OptionCheck check{"download"};
  check.require(url.starts_with("https://") || url.starts_with("http://"), "url",
                "https:// or http://", url);
  const std::string last = wanted.unpack ? "unpacked" : fs::path{url}.filename().string();
  const fs::path name = wanted.name.empty()
                            ? fs::path{"files"} / checksum.hash / (last.empty() ? "file" : last)
                            : wanted.name;
  check.require(detail::stays_inside(name) && name.has_filename() && name.filename() != ".", "name",
                "a file's path inside the cache", name);

  fs::path target = cache_directory() / name;
  try {
    if (fs::exists(target)) return target;
    if (detail::is_offline())
      detail::fail("expected ", target, " as SCONCE_OFFLINE is set, got none");
    detail::fetch_into(target, wanted, checksum);
  } catch (const std::runtime_error& error) {
    detail::fail(url, ": ", error.what());
  }
  return target;
}

}  // namespace sconce
