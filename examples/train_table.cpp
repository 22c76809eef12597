// From a spreadsheet to a saved model that takes raw rows, and predictions from it.
#include <filesystem>
#include <iostream>
#include <sconce/sconce.hpp>
#include <sconce/tabular.hpp>
#include <sstream>

#include "flags.hpp"

using namespace sconce;

namespace {

template <class T>
std::optional<T> choice(const example::Flags& flags, const std::string& flag,
                        const std::map<std::string, T>& choices) {
  const auto& given = flags.own.at(flag).value;
  if (!given) return std::nullopt;
  if (choices.contains(*given)) return choices.at(*given);
  throw std::invalid_argument(flag + ": expected " + flags.own.at(flag).help + ", got \"" + *given +
                              '"');
}

std::optional<std::int64_t> count(const example::Flags& flags, const std::string& flag) {
  const auto& given = flags.own.at(flag).value;
  return given ? std::optional{example::parse_number(flag, *given, 0)} : std::nullopt;
}

std::vector<std::string> names(const example::Flags& flags, const std::string& flag) {
  std::istringstream list{flags.own.at(flag).value.value_or("")};
  std::vector<std::string> all;
  for (std::string name; std::getline(list, name, ',');) all.push_back(name);
  return all;
}

TableOptions reading(const example::Flags& flags) {
  return {.separator = choice<char>(flags, "--separator",
                                    {{",", ','}, {";", ';'}, {"|", '|'}, {"tab", '\t'}}),
          .decimal = choice<char>(flags, "--decimal", {{".", '.'}, {",", ','}}),
          .date_order = choice<DateOrder>(
              flags, "--date-order",
              {{"day_first", DateOrder::day_first}, {"month_first", DateOrder::month_first}}),
          .header_row = count(flags, "--header-row"),
          .footer_rows = count(flags, "--footer-rows")};
}

template <Device D>
void train(const example::Flags& flags, D device) {
  const std::string label = flags.own.at("--label").value.value_or("");
  if (label.empty()) throw std::invalid_argument("expected --label COLUMN, got none");
  const Table table = Table::from_file(flags.data, reading(flags));
  const auto given = choice<TableTask>(
      flags, "--task",
      {{"classification", TableTask::classification}, {"regression", TableTask::regression}});
  const TableTask task = given ? *given : task_for(table, label);
  const bool classifies = task == TableTask::classification;
  const auto [training, test] =
      classifies ? stratified_split(table, table.categories(label), {80, 20}, flags.seed)
                 : random_split(table, {80, 20}, flags.seed);

  // Only the training rows decide the scaling and the categories.
  const TableFeatures features{training,
                               {.label = label,
                                .task = task,
                                .ignore = names(flags, "--ignore"),
                                .categorical = names(flags, "--categorical")}};
  std::cout << table.records() << " rows, " << features.input_names().size() << " inputs, "
            << (classifies ? std::to_string(features.outputs()) + " classes" : "regression")
            << '\n';

  const Sequential net{Linear{128}, Relu{}, Linear{64}, Relu{}, Linear{features.outputs()}};
  Model model{"table", net, device};
  TrainingConfig config = classifies
                              ? TrainingConfig{SoftmaxCrossEntropyLoss{}}.add_evaluator(Accuracy{})
                              : TrainingConfig{MseLoss{}}.add_evaluator(RootMeanSquaredError{});
  Trainer trainer{model, config.initializer(XavierInitializer{}).add_listener(LoggingListener{})};
  const TableDataset batches{training, features, {.batch_size = flags.batch_size, .shuffle = true}};
  const TrainingResult result = EasyTrain::fit(trainer, flags.epochs, batches,
                                               TableDataset{test, features, {.batch_size = 1024}});
  if (classifies) {
    std::cout << "accuracy " << result.validate("Accuracy") << '\n';
  } else {
    std::cout << "RMSE " << features.unscaled(result.validate("RMSE")) - features.unscaled(0)
              << '\n';
  }
  const std::filesystem::path file = model.save(flags.output);
  std::cout << "saved " << file.string() << '\n';

  Model reloaded{"table", net, device};
  reloaded.load(file);  // The file has the scaling, the categories and the class names too.
  const Table row = subset(test, {0});
  std::cout << "a test row labelled " << row.categories(label).front() << ":\n"
            << Predictor{reloaded, TableTranslator{}}.predict(row).front() << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return example::run(
      argc, argv,
      "Usage: train_table FILE --label COLUMN\nTrains on a CSV, TSV or Parquet file, testing on a "
      "fifth of its rows. The table's\nother flags are for when it cannot be worked out.",
      {.epochs = 30,
       .operand = "FILE",
       .own = {{"--label", {"the column to predict"}},
               {"--ignore", {"columns to leave out, with commas between"}},
               {"--categorical", {"columns whose numbers are only names, with commas between"}},
               {"--task", {"classification or regression"}},
               {"--separator", {"one of , ; | tab"}},
               {"--decimal", {"one of . ,"}},
               {"--date-order", {"day_first or month_first"}},
               {"--header-row", {"the row of the names, from 1; 0 for none"}},
               {"--footer-rows", {"how many lines of totals or notes end the file"}}}},
      [](const auto& flags, auto device) { train(flags, device); });
}
