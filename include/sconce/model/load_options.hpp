#pragma once

#include <string>
#include <utility>
#include <vector>

namespace sconce {

/// How a file's names meet a model's. They apply in this order, and a prefix is whole parts of a
/// dotted name: "fc" is one of "fc.weight", and not of "fc2.weight".
struct LoadOptions {
  /// The state dict to take from a training checkpoint that has several, such as "ema".
  std::string entry{};
  /// Prefixes in the file, and what they become. The first that matches counts; "" matches all.
  std::vector<std::pair<std::string, std::string>> rename{};
  /// Prefixes to leave out of both the file and the model, such as a head of another size.
  std::vector<std::string> skip{};
  /// Allows any other name that only one side has, too.
  bool partial = false;

  bool operator==(const LoadOptions&) const = default;
};

/// What `skip` and `partial` left out.
struct LoadReport {
  /// The model's parameters that are as they were.
  std::vector<std::string> missing{};
  /// The file's arrays that were not used.
  std::vector<std::string> unused{};
};

}  // namespace sconce
