#pragma once

#include <c10/util/hash.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <sconce/io/cache.hpp>
#include <stdexcept>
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
  /// "sha256:" or "md5:", and the hash in hexadecimal. Without one the URL must be https, and an
  /// interrupted download starts again.
  std::string checksum{};
  /// Its place in the cache. By default, that follows from the checksum, or else the URL.
  std::filesystem::path name{};
  /// Whether it is a tar or zip archive, to be kept as a folder.
  bool unpack = false;
  bool quiet = false;
  /// The limit for the file, and for its unpacked contents.
  std::int64_t most_bytes = 200'000'000'000;
  /// A bearer token. It goes to the URL's own host and port, and to no other that they redirect to.
  std::string token{};
  /// Fetches a file again, though it is in the cache. The old one stays if that fails.
  bool refresh = false;
};

namespace detail {

inline constexpr std::string_view no_downloads =
    "this build has no downloads; install libcurl, libarchive and OpenSSL, and set "
    "-Dsconce:downloads=enabled";

/// A server's answer that a file is not there, or is not for this client.
struct NotAvailable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Checksum {
  std::string algorithm, hash;
};

inline Checksum parse_checksum(const std::string& checksum) {
  if (checksum.empty()) return {};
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

/// Whether nobody between here and the URL's server can read or change what passes.
inline bool is_private_channel(const std::string& url) {
  const std::string origin =
      url.substr(0, url.find_first_of(":/", std::string_view{"http://"}.size()));
  return url.starts_with("https://") || origin == "http://127.0.0.1" ||
         origin == "http://localhost";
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
    // Nothing would show that the two parts came from one version of the file.
    if (checksum.hash.empty()) std::filesystem::remove(draft);
    HttpTransfer transfer{wanted.url, wanted.token, draft, wanted.most_bytes, report};
    const Outcome outcome = transfer.run();
    if (outcome == Outcome::not_available) throw NotAvailable{transfer.cause()};
    if (outcome == Outcome::refused) fail(transfer.cause());
    if (outcome == Outcome::interrupted) {
      setbacks = transfer.size() > furthest ? 0 : setbacks + 1;
      if (setbacks == most_setbacks) fail(transfer.cause());
      furthest = std::max(furthest, transfer.size());
      std::this_thread::sleep_for(setbacks * std::chrono::milliseconds{500});
      continue;
    }
    if (checksum.hash.empty()) return;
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
  publish_once(
      target,
      [&](const std::filesystem::path& draft) {
        if (!wanted.unpack) return fetch(wanted, checksum, draft);
        const std::filesystem::path packed = draft.string() + ".archive";
        fetch(wanted, checksum, packed);
        Unpacker::unpack(packed, draft, wanted.most_bytes);
        std::filesystem::remove(packed);
      },
      wanted.refresh ? Existing::replace : Existing::keep);
}

#else

inline void fetch_into(const std::filesystem::path& target, const Download& /*wanted*/,
                       const Checksum& /*checksum*/) {
  fail("expected ", target, ", got none, and ", no_downloads);
}

#endif

/// A folder in the cache with the contents of an archive on this machine.
inline std::filesystem::path unpacked(const std::filesystem::path& archive) {
  std::filesystem::path folder =
      cache_directory() / "unpacked" /
      c10::sha1{text(canonical(archive), file_size(archive), ' ',
                     last_write_time(archive).time_since_epoch().count())}
          .str();
  publish_once(folder, [&]([[maybe_unused]] const std::filesystem::path& draft) {
#if defined(SCONCE_DOWNLOADS)
    Unpacker::unpack(archive, draft, Download{}.most_bytes);
#else
    fail("expected to unpack it, but ", no_downloads);
#endif
  });
  return folder;
}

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
  check.require(detail::is_private_channel(url) || (!checksum.hash.empty() && wanted.token.empty()),
                "url", "https://, unless there is a checksum and no token", url);
  check.require(!wanted.refresh || !wanted.unpack, "refresh", "for a file", "unpack");
  const std::string key = checksum.hash.empty() ? c10::sha1{wanted.url}.str() : checksum.hash;
  const std::string last = wanted.unpack ? "unpacked" : fs::path{url}.filename().string();
  const fs::path name =
      wanted.name.empty() ? fs::path{"files"} / key / (last.empty() ? "file" : last) : wanted.name;
  check.require(detail::stays_inside(name) && name.has_filename() && name.filename() != ".", "name",
                "a file's path inside the cache", name);

  fs::path target = cache_directory() / name;
  try {
    if (fs::exists(target) && (!wanted.refresh || detail::is_offline())) return target;
    if (detail::is_offline())
      detail::fail("expected ", target, " as SCONCE_OFFLINE is set, got none");
    detail::fetch_into(target, wanted, checksum);
  } catch (const detail::NotAvailable& error) {
    throw detail::NotAvailable{detail::text(url, ": ", error.what())};
  } catch (const std::runtime_error& error) {
    detail::fail(url, ": ", error.what());
  }
  return target;
}

}  // namespace sconce
