#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iomanip>
#include <ostream>
#include <sconce/io/json_text.hpp>
#include <sconce/ndarray/ndarray.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sconce {

/// One class, and how likely a model finds it.
struct Classification {
  std::string class_name;
  double probability = 0;
  /// Its place among the model's outputs.
  std::int64_t index = 0;

  friend nlohmann::json as_json(const Classification& item) {
    return {{"className", item.class_name}, {"probability", item.probability}};
  }
};

namespace detail {

/// The softmax of logits (rows, classes). One column is the logit of the second of two classes.
inline NDArray<Cpu> class_probabilities(const NDArray<Cpu>& logits) {
  if (logits.rank() != 2)
    reject("Classifications: expected a model's logits (rows, classes), got shape ",
           logits.shape());
  const NDArray<Cpu> scores = logits.to(DataType::float32);
  return (scores.size(1) == 1 ? scores.pad({{0, 0}, {1, 0}}) : scores).softmax(1);
}

std::string items_json(const auto& items) {
  auto list = nlohmann::json::array();
  for (const auto& item : items) list.push_back(as_json(item));
  return lenient_json(list);
}

/// A JSON list with one item on each line, and its numbers rounded for reading.
inline std::ostream& print_items(std::ostream& out, const auto& items) {
  const auto round = [](nlohmann::json& value, const auto& self) -> void {
    if (value.is_structured()) {
      for (auto& child : value) self(child, self);
    } else if (value.is_number_float()) {
      value = nlohmann::json::parse(text(std::setprecision(5), value.get<double>()));
    }
  };
  const char* separator = "\n\t";
  out << '[';
  for (const auto& item : items) {
    nlohmann::json value = as_json(item);
    round(value, round);
    out << std::exchange(separator, ",\n\t") << lenient_json(value);
  }
  return out << "\n]";
}

}  // namespace detail

/// Every class's probability for one input, the likeliest first. It prints the first five, as JSON.
class Classifications {
 public:
  Classifications() = default;

  /// Without names, the classes are called by their numbers.
  Classifications(const std::vector<std::string>& names, std::span<const float> probabilities) {
    if (!names.empty() && probabilities.size() != names.size())
      detail::reject("Classifications: expected one output for each of ", names.size(),
                     " classes, got ", probabilities.size());
    items_.reserve(probabilities.size());
    for (const float probability : probabilities) {
      if (!detail::is_finite(probability))
        detail::reject("Classifications: expected finite probabilities, got ", probability);
      const std::int64_t index = std::ssize(items_);
      items_.push_back({names.empty() ? std::to_string(index) : names[index], probability, index});
    }
    std::stable_sort(items_.begin(), items_.end(),
                     [](const auto& a, const auto& b) { return a.probability > b.probability; });
  }

  [[nodiscard]] const std::vector<Classification>& items() const { return items_; }

  [[nodiscard]] const Classification& best() const {
    if (items_.empty()) detail::reject("Classifications: expected classes, got none");
    return items_.front();
  }

  [[nodiscard]] std::vector<Classification> top_k(std::size_t count = 5) const {
    return {items_.begin(),
            items_.begin() + static_cast<std::ptrdiff_t>(std::min(count, items_.size()))};
  }

  /// Throws if there is no such class.
  [[nodiscard]] double probability(std::string_view class_name) const {
    const auto found = std::find_if(items_.begin(), items_.end(), [&](const Classification& item) {
      return item.class_name == class_name;
    });
    if (found == items_.end())
      detail::reject("Classifications: expected one of the model's classes, got \"", class_name,
                     '"');
    return found->probability;
  }

  /// The first `count`, in full precision.
  [[nodiscard]] std::string to_json(std::size_t count = 5) const {
    return detail::items_json(top_k(count));
  }

  friend std::ostream& operator<<(std::ostream& out, const Classifications& classes) {
    return detail::print_items(out, classes.top_k());
  }

 private:
  std::vector<Classification> items_;
};

}  // namespace sconce
