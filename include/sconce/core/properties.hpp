#pragma once

#include <concepts>
#include <functional>
#include <map>
#include <range/v3/range_fwd.hpp>
#include <ranges>
#include <sconce/core/errors.hpp>
#include <string>

namespace sconce {

/// Text that is saved with a model's weights, such as what its outputs stand for.
using Properties = std::map<std::string, std::string, std::less<>>;

namespace detail {

template <class View>
inline constexpr bool changes_items = false;
template <class Base, class Function>
inline constexpr bool changes_items<ranges::transform_view<Base, Function>> = true;
template <class Base, class Function>
inline constexpr bool changes_items<std::ranges::transform_view<Base, Function>> = true;

/// What a dataset, or a part of one, wants kept with a model that is trained on it.
template <class Source>
Properties properties_of(const Source& source) {
  if constexpr (requires {
                  { source.properties() } -> std::convertible_to<Properties>;
                }) {
    return source.properties();
  } else if constexpr (requires { source.base(); } && !changes_items<Source>) {
    // A view that only selects keeps what its base has. A function might renumber the labels.
    return properties_of(source.base());
  } else {
    return {};
  }
}

/// Classes numbered another way, or features scaled another way, would give figures that mean
/// nothing.
inline void check_same_properties(const Properties& training, const Properties& validation) {
  const auto brief = [](const std::string& value) {
    return value.size() > 200 ? value.substr(0, 200) + "..." : value;
  };
  for (const auto& [key, value] : validation) {
    const auto expected = training.find(key);
    if (expected == training.end() || expected->second == value) continue;
    reject("EasyTrain: expected the validation data to be made with the training data's ", key, ' ',
           brief(expected->second), ", got ", brief(value));
  }
}

}  // namespace detail
}  // namespace sconce
