#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <sconce/io/read_file.hpp>
#include <string>
#include <string_view>

namespace sconce::detail {

/// Copying and printing a document recurse. The parser's own hook takes quadratic time.
inline void check_depth(std::string_view source, std::string_view json) {
  constexpr int most_depth = 64;
  int depth = 0;
  bool in_text = false;
  for (std::size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    if (c == '\\') ++i;
    if (c == '"') in_text = !in_text;
    if (in_text) continue;
    if (c == '[' || c == '{') ++depth;
    if (c == ']' || c == '}') --depth;
    if (depth > most_depth) fail(source, ": expected at most ", most_depth, " levels, got more");
  }
}

/// Calls `use(document)`. What is malformed, missing or of the wrong type throws with `source`.
auto with_json(std::string_view source, std::string_view json, const auto& use) {
  using Json = nlohmann::json;
  check_depth(source, json);
  try {
    return use(Json::parse(json));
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
