#pragma once

#include <sconce/core/errors.hpp>
#include <sconce/core/properties.hpp>
#include <sconce/io/json_text.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace sconce::detail {

/// The property that holds a JSON list of the names.
inline constexpr std::string_view class_names_key = "class_names";

inline Properties class_properties(const std::vector<std::string>& names) {
  if (names.empty()) return {};
  return {{std::string{class_names_key}, json_text("Class names", names)}};
}

inline std::vector<std::string> class_names_in(const Properties& properties) {
  const auto found = properties.find(class_names_key);
  if (found == properties.end()) return {};
  try {
    return nlohmann::json::parse(found->second).get<std::vector<std::string>>();
  } catch (const nlohmann::json::exception&) {
    fail("Model: expected a JSON list of strings in the property ", class_names_key, ", got ",
         found->second.substr(0, 200));
  }
}

}  // namespace sconce::detail
