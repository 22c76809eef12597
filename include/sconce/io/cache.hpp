#pragma once

#include <cstdio>
#include <filesystem>
#include <sconce/io/read_file.hpp>
#include <string>

namespace sconce {

/// Where downloads are kept: `SCONCE_CACHE_DIR`, or else `sconce` in the user's cache folder.
inline std::filesystem::path cache_directory() {
  using detail::system::environment;
  using std::filesystem::path;
  if (const auto chosen = environment("SCONCE_CACHE_DIR")) return *chosen;
  if (const auto shared = environment("XDG_CACHE_HOME")) return path{*shared} / "sconce";
  if (const auto home = environment("HOME")) return path{*home} / ".cache/sconce";
  detail::fail("cache: expected SCONCE_CACHE_DIR, XDG_CACHE_HOME or HOME to be set, got none");
}

namespace detail {

inline bool is_offline() {
  const std::string value = lower_ascii(system::environment("SCONCE_OFFLINE").value_or("0"));
  return value != "0" && value != "false" && value != "no" && value != "off";
}

/// Whether `name` stays inside any folder that it is joined to.
inline bool stays_inside(const std::filesystem::path& name) {
  return !name.has_root_path() && std::find(name.begin(), name.end(), "..") == name.end();
}

enum class Existing : bool { keep, replace };

/// Unless `target` is there to keep, has `make(draft)` make it under another name, and renames
/// that. Other processes wait meanwhile. The draft that a failure leaves is passed to the next
/// attempt.
inline void publish_once(const std::filesystem::path& target, const auto& make,
                         Existing existing = Existing::keep) {
  namespace fs = std::filesystem;
  if (existing == Existing::keep && fs::exists(target)) return;
  const fs::path folder = fs::absolute(target).parent_path();
  const auto hidden = [&](const char* suffix) {
    return folder / text('.', target.filename().string(), suffix);
  };
  std::error_code error;
  fs::create_directories(folder, error);
  // The system releases this lock when a process dies, so none is ever stale.
  const File lock{error ? nullptr : std::fopen(hidden(".lock").c_str(), "ae")};
  if (!lock || !system::lock_file(lock.get()))
    fail(folder.string(), ": cannot write: ", error ? error.message() : last_system_error());
  if (existing == Existing::keep && fs::exists(target)) return;
  make(hidden(".part"));
  fs::rename(hidden(".part"), target);
  system::flush_directory(folder.c_str());
}

}  // namespace detail
}  // namespace sconce
