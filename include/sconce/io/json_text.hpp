#pragma once

#include <nlohmann/json.hpp>
#include <sconce/core/errors.hpp>
#include <string>
#include <string_view>

namespace sconce::detail {

/// Valid JSON whatever the strings hold: bytes that are not UTF-8 become U+FFFD.
inline std::string lenient_json(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// `value` as JSON, which can hold only UTF-8.
inline std::string json_text(std::string_view who, const nlohmann::json& value) {
  try {
    return value.dump();
  } catch (const nlohmann::json::type_error&) {
    reject(who, ": expected text in UTF-8, got ", lenient_json(value).substr(0, 500));
  }
}

}  // namespace sconce::detail
