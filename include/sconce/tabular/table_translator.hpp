#pragma once

#include <optional>
#include <ostream>
#include <sconce/inference/classifications.hpp>
#include <sconce/ndarray/ndlist.hpp>
#include <sconce/tabular/table_features.hpp>
#include <span>
#include <utility>
#include <variant>
#include <vector>

namespace sconce {

/// What a model says of one row: a number in the label's own unit, or the classes' probabilities.
class TablePrediction {
 public:
  explicit TablePrediction(std::variant<double, Classifications> result)
      : result_{std::move(result)} {}

  [[nodiscard]] double value() const {
    return as<double>("a regression, got a classification; call classes()");
  }
  [[nodiscard]] const Classifications& classes() const {
    return as<Classifications>("a classification, got a regression; call value()");
  }

  friend std::ostream& operator<<(std::ostream& out, const TablePrediction& prediction) {
    std::visit([&](const auto& result) { out << result; }, prediction.result_);
    return out;
  }

 private:
  template <class T>
  const T& as(std::string_view expected) const {
    if (!std::holds_alternative<T>(result_)) detail::reject("TablePrediction: expected ", expected);
    return std::get<T>(result_);
  }

  std::variant<double, Classifications> result_;
};

/// From raw rows to a prediction for each, with the `TableFeatures` that were kept with the model.
class TableTranslator {
 public:
  using Input = Table;
  using Output = std::vector<TablePrediction>;

  void prepare(const Properties& properties) { features_.emplace(properties); }

  [[nodiscard]] NDArray<Cpu> process_input(const Table& table) const {
    return features().inputs(table);
  }

  [[nodiscard]] Output process_output(const NDList<Cpu>& outputs, const Table& table) const {
    Output predictions;
    predictions.reserve(table.records());
    if (features().task() == TableTask::regression) {
      if (outputs.head().size() != table.records())
        detail::reject("TableTranslator: expected one output for each row, got shape ",
                       outputs.head().shape());
      for (const double output : outputs.head().to_vector<double>())
        predictions.emplace_back(features().unscaled(output));
      return predictions;
    }
    const NDArray<Cpu> probabilities = detail::class_probabilities(outputs.head());
    const std::int64_t classes = probabilities.size(1);
    for (std::span<const float> rest = probabilities.span<float>(); !rest.empty();
         rest = rest.subspan(classes))
      predictions.emplace_back(Classifications{features().class_names(), rest.first(classes)});
    return predictions;
  }

 private:
  [[nodiscard]] const TableFeatures& features() const {
    if (!features_)
      detail::reject(
          "TableTranslator: expected to be used through a Predictor, got a call before prepare");
    return *features_;
  }

  std::optional<TableFeatures> features_;
};

}  // namespace sconce
