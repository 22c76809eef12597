#pragma once

// Turns the names in another program's file into a model's.

#include <algorithm>
#include <array>
#include <optional>
#include <sconce/io/stored_tensors.hpp>
#include <sconce/model/load_options.hpp>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace sconce::detail {

/// What follows `prefix` and its dot in `name`, if it is a prefix.
inline std::optional<std::string_view> after_prefix(std::string_view name,
                                                    std::string_view prefix) {
  if (prefix.ends_with('.')) prefix.remove_suffix(1);
  if (prefix.empty()) return name;
  if (name == prefix) return "";
  if (!name.starts_with(prefix) || name[prefix.size()] != '.') return std::nullopt;
  return name.substr(prefix.size() + 1);
}

inline bool has_prefix(std::string_view name, const std::vector<std::string>& prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(), [&](const std::string& prefix) {
    return after_prefix(name, prefix).has_value();
  });
}

inline std::set<std::string> first_parts(const NamedTensors& weights) {
  std::set<std::string> parts;
  for (const auto& [name, values] : weights) parts.insert(name.substr(0, name.find('.')));
  return parts;
}

/// Keeps only what is under `entry`, without that prefix.
inline void enter(NamedTensors& weights, const std::string& entry) {
  NamedTensors inside;
  for (auto& [name, values] : weights) {
    if (const auto rest = after_prefix(name, entry)) inside.emplace_back(*rest, std::move(values));
  }
  if (inside.empty())
    fail("expected the entry \"", entry, "\", got only ", listed(first_parts(weights)));
  weights = std::move(inside);
}

/// Where a training checkpoint has the weights, or "" if the arrays are themselves the weights.
/// `is_known(name)` tells a name that the model has.
inline std::string usual_entry(const NamedTensors& weights, const auto& is_known) {
  constexpr std::array<std::string_view, 9> usual{
      "state_dict", "model_state_dict", "model_state", "model", "net",
      "network",    "module",           "weights",     "params"};
  if (std::any_of(weights.begin(), weights.end(),
                  [&](const auto& weight) { return is_known(weight.first); }))
    return "";
  std::set<std::string> entries = first_parts(weights);
  std::erase_if(entries, [&](const std::string& entry) {
    return std::find(usual.begin(), usual.end(), entry) == usual.end();
  });
  if (entries.size() > 1)
    fail("expected one state dict, got ", listed(entries), "; choose one with entry");
  return entries.empty() ? "" : *entries.begin();
}

inline std::string renamed(const std::string& name, const LoadOptions& options) {
  for (const auto& [from, to] : options.rename) {
    const auto rest = after_prefix(name, from);
    if (!rest) continue;
    const std::string_view start =
        std::string_view{to}.substr(0, to.size() - (to.ends_with('.') ? 1 : 0));
    return text(start, start.empty() || rest->empty() ? "" : ".", *rest);
  }
  return name;
}

inline void rename(NamedTensors& weights, const LoadOptions& options) {
  std::set<std::string_view> names;
  for (auto& [name, values] : weights) {
    name = renamed(name, options);
    if (!names.insert(name).second)
      fail("expected distinct names after rename, got \"", name, "\" twice");
  }
}

}  // namespace sconce::detail
