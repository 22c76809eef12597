#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <sconce/io/read_file.hpp>
#include <string>
#include <string_view>

namespace sconce::detail {

/// Calls `use(document)`. What is malformed, missing or of the wrong type throws with `source`.
auto with_json(std::string_view source, std::string_view json, const auto& use) {
  using Json = nlohmann::json;
  // Copying and printing a document recurse.
  const auto limit_depth = [&](int depth, Json::parse_event_t /*event*/, const Json& /*value*/) {
    constexpr int most_depth = 64;
    if (depth > most_depth) fail(source, ": expected at most ", most_depth, " levels, got more");
    return true;
  };
  try {
    return use(Json::parse(json, limit_depth));
  } catch (const Json::exception& error) {
    const std::string_view cause = error.what();
    fail(source,
         ": expected JSON of the usual form, got: ", cause.substr(cause.find(' ') + 1, 300));
  }
}

/// As `with_json`, for a file of settings.
auto with_json_file(const std::filesystem::path& path, const auto& use) {
  constexpr std::uintmax_t most_bytes = 32'000'000;
  return with_json(path.string(), utf8_text(path, read_file(path, most_bytes)), use);
}

}  // namespace sconce::detail
