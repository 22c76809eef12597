#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <numeric>
#include <optional>
#include <sconce/io/class_names.hpp>
#include <sconce/ndarray/creation.hpp>
#include <sconce/tabular/encoded_rows.hpp>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace sconce {

enum class TableTask : bool { classification, regression };

/// What a column holds is worked out from the file, unless a list names it.
struct FeatureOptions {
  /// The column to predict.
  std::string label{};
  /// By default, classification for text and for up to 20 whole numbers that repeat.
  std::optional<TableTask> task{};
  /// The columns to predict it from; by default all the others but `ignore`.
  std::vector<std::string> columns{};
  std::vector<std::string> ignore{};
  std::vector<std::string> numeric{};
  std::vector<std::string> categorical{};
  std::vector<std::string> dates{};
  /// The most inputs that one categorical column gets.
  std::int64_t most_categories = 100;
};

/// The task that `TableFeatures` chooses by default for predicting `label`.
inline TableTask task_for(const Table& table, std::string_view label) {
  if (table.kind(label) != ColumnKind::number) return TableTask::classification;
  constexpr std::size_t most_classes = 20;
  std::set<double> distinct;
  for (const double value : table.values(table.contents().column(
           label, ColumnKind::number, "; correct it, or set task to classification"))) {
    if (!detail::is_finite(value)) continue;
    distinct.insert(value);
    if (value != std::floor(value) || distinct.size() > most_classes) return TableTask::regression;
  }
  return 2 * std::ssize(distinct) <= table.records() ? TableTask::classification
                                                     : TableTask::regression;
}

/// Turns rows into a model's inputs and labels, with the scaling and the categories of the rows
/// that it was fitted on.
class TableFeatures {
 public:
  /// Fits on `training`, which should not hold the rows that will test the model.
  TableFeatures(const Table& training, const FeatureOptions& options) {
    const detail::OptionCheck check{"TableFeatures"};
    check.require(!options.label.empty(), "label", "a column's name", "none");
    check.positive("most_categories", static_cast<double>(options.most_categories));
    check.positive("the number of rows", static_cast<double>(training.records()));
    fit_label(training, options);
    features_ = choose(training, options);
    detail::for_each_column(
        features_.size(), training.records() * std::ssize(features_),
        [&](std::size_t i) { features_[i].fit(training, options.most_categories); });
    std::erase_if(features_, [](const detail::Feature& feature) { return feature.width() == 0; });
    if (features_.empty())
      detail::reject("TableFeatures: expected a column to predict \"", options.label,
                     "\" from, got none");
  }

  /// Those that were kept with a model.
  explicit TableFeatures(const Properties& properties) {
    const auto found = properties.find(key);
    if (found == properties.end())
      detail::reject(
          "TableFeatures: expected a model that was trained on a TableDataset, got one without the "
          "property ",
          key);
    try {
      const auto saved = nlohmann::json::parse(found->second);
      if (saved.at("format") != format)
        detail::fail("TableFeatures: expected format ", format, ", got ",
                     saved["format"].get<int>(), ", from a newer Sconce");
      saved.at("label").get_to(label_);
      saved.at("features").get_to(features_);
      if (features_.empty() ||
          !std::all_of(features_.begin(), features_.end(),
                       [](const detail::Feature& f) { return f.deviation > 0; }))
        detail::fail("TableFeatures: expected features with positive deviations in the property ",
                     key, ", got others");
    } catch (const nlohmann::json::exception& error) {
      detail::fail("TableFeatures: expected what Sconce saved in the property ", key,
                   ", got: ", error.what());
    }
  }

  /// What training keeps with the model.
  [[nodiscard]] Properties properties() const {
    Properties properties = detail::class_properties(class_names());
    properties.emplace(
        key, detail::json_text("TableFeatures",
                               {{"format", format}, {"label", label_}, {"features", features_}}));
    return properties;
  }

  [[nodiscard]] TableTask task() const {
    return label_.kind == ColumnKind::text ? TableTask::classification : TableTask::regression;
  }
  /// Empty for regression.
  [[nodiscard]] const std::vector<std::string>& class_names() const { return label_.categories; }
  /// How many outputs the model needs.
  [[nodiscard]] std::int64_t outputs() const { return label_.width(); }

  /// What each of the model's inputs is.
  [[nodiscard]] std::vector<std::string> input_names() const {
    std::vector<std::string> names;
    for (const detail::Feature& feature : features_) feature.name_inputs(names);
    return names;
  }

  /// float32 (rows, inputs). The table needs no label, and may have other columns.
  [[nodiscard]] NDArray<Cpu> inputs(const Table& table) const {
    std::vector<std::int64_t> all(table.records());
    std::iota(all.begin(), all.end(), 0);
    return NDArray<Cpu>{encode(table).gather(all)};
  }

  /// int64 class numbers (rows), or for regression standardized float32 (rows, 1).
  [[nodiscard]] NDArray<Cpu> labels(const Table& table) const {
    constexpr auto no_label = "expected a label, got a missing value";
    const auto refuse = [&](std::size_t index, const auto&... parts) {
      table.contents().refuse(label_.name, table.rows()[index], parts...);
    };
    if (task() == TableTask::regression) {
      const std::vector<double> values = table.numbers(label_.name);
      const auto gap = std::find_if_not(values.begin(), values.end(), detail::is_finite);
      if (gap != values.end()) refuse(gap - values.begin(), no_label);
      return ((create(values, {table.records(), 1}) - label_.mean) / label_.deviation)
          .to(DataType::float32);
    }
    const detail::Categories found = table.distinct(label_.name);
    const std::vector<std::int32_t> classes = found.places_in(class_names());
    if (const std::size_t odd = std::find(classes.begin(), classes.end(), -1) - classes.begin();
        odd < classes.size()) {
      const std::string& name = found.names[found.codes[odd]];
      if (name.empty()) refuse(odd, no_label);
      refuse(odd, "expected one of the training rows' classes ", detail::listed(class_names()),
             ", got ", detail::lenient_json(name));
    }
    return create(classes).to(DataType::int64);
  }

  /// A regression's output in the label's own unit.
  [[nodiscard]] double unscaled(double output) const {
    return output * label_.deviation + label_.mean;
  }

  /// For `TableDataset`.
  [[nodiscard]] detail::EncodedRows encode(const Table& table) const { return {features_, table}; }

 private:
  static constexpr std::string_view key = "table_features";
  static constexpr int format = 1;

  void fit_label(const Table& table, const FeatureOptions& options) {
    const TableTask task = options.task ? *options.task : task_for(table, options.label);
    label_ = {.name = options.label,
              .kind = task == TableTask::classification ? ColumnKind::text : ColumnKind::number};
    label_.fit(table, table.records());
    const detail::TableColumn& column = table.contents().column(options.label);
    std::erase_if(label_.categories, [&](const std::string& name) {
      return column.kind() == ColumnKind::text ? name.empty() : column.is_gap(name);
    });
    static_cast<void>(labels(table));  // A missing one is refused now.
    constexpr std::int64_t most_classes = 100'000;
    if (task == TableTask::classification && (outputs() < 2 || outputs() > most_classes))
      detail::reject("TableFeatures: expected from 2 to ", most_classes, " classes in \"",
                     options.label, "\", got ", detail::listed(class_names()));
  }

  /// Sorted, so that the order of the file's columns does not matter.
  static std::vector<detail::Feature> choose(const Table& table, const FeatureOptions& options) {
    const auto column = [&](const std::string& name) { return &table.contents().column(name); };
    std::set left_out{column(options.label)};
    for (const std::string& name : options.ignore) left_out.insert(column(name));
    std::map<const detail::TableColumn*, ColumnKind> kinds;
    for (const auto& [names, kind] : {std::pair{&options.numeric, ColumnKind::number},
                                      {&options.dates, ColumnKind::date},
                                      {&options.categorical, ColumnKind::text}}) {
      for (const std::string& name : *names) {
        if (kinds.emplace(column(name), kind).first->second != kind)
          detail::reject("TableFeatures: expected one kind for \"", name, "\", got two");
      }
    }
    std::map<std::tuple<bool, std::wstring, std::string>, ColumnKind> sorted;
    for (const std::string& name :
         options.columns.empty() ? table.column_names() : options.columns) {
      if (!left_out.insert(column(name)).second) continue;
      const ColumnKind kind = kinds.emplace(column(name), table.kind(name)).first->second;
      sorted[{kind == ColumnKind::text, detail::name_key(name), name}] = kind;
    }
    std::vector<detail::Feature> features;
    features.reserve(sorted.size());
    for (const auto& [order, kind] : sorted)
      features.push_back({.name = std::get<2>(order), .kind = kind});
    return features;
  }

  detail::Feature label_;
  std::vector<detail::Feature> features_;
};

}  // namespace sconce
