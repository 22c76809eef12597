#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <sconce/data/subset.hpp>
#include <sconce/ndarray/ndarray.hpp>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace sconce {
namespace detail {

using Rows = std::vector<std::int64_t>;

/// Deals each group's rows, shuffled, to the parts. Each row goes to the part that is furthest
/// behind its share, which keeps both every group and the whole within a row or two of the shares.
inline std::vector<Rows> deal_rows(std::string_view who, std::vector<Rows> groups,
                                   std::span<const double> shares, std::uint64_t seed) {
  for (const double share : shares) OptionCheck{who}.positive("each share", share);
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  const auto largest =
      static_cast<std::size_t>(std::max_element(shares.begin(), shares.end()) - shares.begin());
  const RandomScope seeded{seed};
  std::vector<Rows> parts(shares.size());
  double dealt = 0;
  for (Rows& group : groups) {
    for (std::int64_t left = std::ssize(group); left > 0; --left) {
      std::swap(group[draw_below(left)], group[left - 1]);
      ++dealt;
      const auto lag = [&](std::size_t part) {
        return dealt * shares[part] / total - static_cast<double>(parts[part].size());
      };
      // A group's first row goes to the largest part, so that training sees every class.
      std::size_t chosen = largest;
      for (std::size_t part = 0; left < std::ssize(group) && part < parts.size(); ++part) {
        if (lag(part) > lag(chosen)) chosen = part;
      }
      parts[chosen].push_back(group[left - 1]);
    }
  }
  for (Rows& part : parts) {
    if (part.empty())
      reject(who, ": expected enough records for every part, got ", dealt, " in ", groups.size(),
             groups.size() == 1 ? " group" : " groups", " for the shares ", listed(shares));
    std::sort(part.begin(), part.end());
  }
  return parts;
}

/// A dataset or a table, which has a `subset` of its own type.
template <class Data>
concept Divisible = requires(const Data& data) { data.records(); };

/// Calls `group(records, item)`, where `item(i)` reads one record of a range, and deals its groups.
template <std::size_t N, class Data>
auto split(std::string_view who, Data data, const double (&shares)[N], std::uint64_t seed,
           const auto& group) {
  const auto parts = [&](std::vector<Rows> groups, const auto& make) {
    std::vector<Rows> rows = deal_rows(who, std::move(groups), shares, seed);
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return std::array{make(std::move(rows[I]))...};
    }(std::make_index_sequence<N>{});
  };
  if constexpr (Divisible<Data>) {
    return parts(group(data.records(), std::identity{}),
                 [&](const Rows& rows) { return subset(data, rows); });
  } else {
    static_assert(Indexable<Data>,
                  "sconce: only a range that ends and can be walked again can be split");
    const auto whole = std::make_shared<const IndexedRange<Data>>(std::move(data));
    return parts(
        group(whole->size(), [&](std::int64_t i) -> decltype(auto) { return *whole->at(i); }),
        [&](Rows rows) { return Subset<Data>{whole, std::move(rows)}; });
  }
}

/// The rows of each distinct key, in the keys' order.
inline std::vector<Rows> group_rows(std::int64_t count, const auto& key_at) {
  std::map<std::remove_cvref_t<decltype(key_at(count))>, Rows> by_key;
  for (std::int64_t row = 0; row < count; ++row) by_key[key_at(row)].push_back(row);
  std::vector<Rows> groups;
  groups.reserve(by_key.size());
  for (auto& [key, rows] : by_key) groups.push_back(std::move(rows));
  return groups;
}

}  // namespace detail

/// Divides a range of records, a dataset or a table in the proportions `shares`, such as {80, 20}.
/// The parts keep the records' order, and depend on `seed` alone.
template <class Data, std::size_t N>
auto random_split(Data data, const double (&shares)[N], std::uint64_t seed = 0) {
  return detail::split("random_split", std::move(data), shares, seed,
                       [](std::int64_t count, const auto& /*item*/) {
                         std::vector<detail::Rows> groups(1, detail::Rows(count));
                         std::iota(groups[0].begin(), groups[0].end(), 0);
                         return groups;
                       });
}

/// As `random_split`, with each class divided in those proportions. `classes` has one for each
/// record, as a range or an array, or is a function that gives a range's record's.
template <class Data, class Classes, std::size_t N>
auto stratified_split(Data data, Classes classes, const double (&shares)[N],
                      std::uint64_t seed = 0) {
  constexpr std::string_view who = "stratified_split";
  if constexpr (Array<Classes>) {
    const Classes array = std::move(classes);
    return stratified_split(std::move(data), array.template to_vector<double>(), shares, seed);
  } else {
    return detail::split(
        who, std::move(data), shares, seed,
        [&](std::int64_t count, [[maybe_unused]] const auto& item) {
          if constexpr (detail::Indexable<Classes>) {
            const detail::IndexedRange<Classes> keys{std::move(classes)};
            if (keys.size() != count)
              detail::reject(who, ": expected ", count, " classes, one for each record, got ",
                             keys.size());
            return detail::group_rows(count, [&](std::int64_t row) { return *keys.at(row); });
          } else {
            return detail::group_rows(
                count, [&](std::int64_t row) { return std::invoke(classes, item(row)); });
          }
        });
  }
}

}  // namespace sconce
