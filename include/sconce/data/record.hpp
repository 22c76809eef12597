#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <ranges>
#include <sconce/ndarray/creation.hpp>
#include <sconce/ndarray/ndlist.hpp>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

namespace sconce {

/// One example, without a batch axis. Each side is an `NDArray`, an `NDList` or a number.
template <class Data = NDArray<Cpu>, class Labels = std::int64_t>
struct Record {
  Data data{};
  Labels labels{};
};

template <class Data, class Labels>
Record(Data, Labels) -> Record<Data, Labels>;

namespace detail {

/// The type that layers and losses take for the C++ number `T`.
template <Number T>
using Stored = std::conditional_t<std::is_floating_point_v<T>, float,
                                  std::conditional_t<std::same_as<T, bool>, bool, std::int64_t>>;

template <class Part>
auto as_part(const Part& part) {
  if constexpr (Arrays<Part>) {
    return part;
  } else if constexpr (Number<Part>) {
    return static_cast<Stored<Part>>(part);
  } else {
    static_assert(std::ranges::input_range<const Part>,
                  "sconce: a record's data and labels must each be an NDArray, an NDList, a number "
                  "or a range of numbers");
    return create(part).to(data_type_of<Stored<std::ranges::range_value_t<const Part>>>);
  }
}

/// A `Record` from anything with `data` and `labels`, or from a pair.
template <class Example>
auto as_record(const Example& example) {
  if constexpr (requires {
                  example.data;
                  example.labels;
                }) {
    return Record{as_part(example.data), as_part(example.labels)};
  } else {
    static_assert(
        requires { std::tuple_size<Example>::value; },
        "sconce: a record needs members data and labels, or must be a pair; give the DataLoader a "
        "function that makes one");
    const auto& [data, labels] = example;
    return Record{as_part(data), as_part(labels)};
  }
}

template <class T>
concept Named =
    std::same_as<T, std::filesystem::path> || std::convertible_to<T, std::string_view> ||
    requires(const T& item) { text(item.name()); } || requires(const T& item) { text(item.name); };

template <Named T>
std::string name_of(const T& item) {
  constexpr std::size_t longest = 200;
  if constexpr (std::same_as<T, std::filesystem::path>) {
    return item.string();
  } else if constexpr (std::convertible_to<T, std::string_view>) {
    return std::string{std::string_view{item}.substr(0, longest)};
  } else if constexpr (requires { item.name(); }) {
    return text(item.name());
  } else {
    return text(item.name);
  }
}

/// The name of the item at `place`, or else of what a view made it from. Empty if there is none.
template <class Iterator>
std::string name_at(const Iterator& place) {
  if constexpr (Named<std::remove_cvref_t<decltype(*place)>>) {
    try {
      return name_of(*place);
    } catch (const std::exception&) {  // NOLINT(*-empty-catch)
      // Reading it is the fault being reported.
    }
  }
  if constexpr (requires { *place.base(); }) return name_at(place.base());
  return {};
}

}  // namespace detail
}  // namespace sconce
