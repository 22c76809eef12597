#include <sconce/sconce.hpp>

#include "tables.hpp"

using namespace sconce;
using namespace testing;

TEST_CASE("features are scaled and coded as the training rows alone decide") {
  const Table table = table_of(
      "town,size,same,rooms,price\n"
      "Oslo,1,0.1,2,10\n"
      ",3,0.1,,30\n"
      "Bonn,1000,5,4,50\n");
  const TableFeatures features{subset(table, {0, 1}), {.label = "price"}};
  CHECK(features.input_names() ==
        Texts{"rooms", "rooms:missing", "same", "size", "town=", "town=Oslo"});
  CHECK_CLOSE(features.inputs(table),
              torch::tensor({{0.F, 0.F, 0.F, -1.F, 0.F, 1.F},
                             {0.F, 1.F, 0.F, 1.F, 1.F, 0.F},
                             {2.F, 0.F, 4.9F, 998.F, 0.F, 0.F}}),
              1e-7);
  CHECK_CLOSE(features.labels(table), torch::tensor({{-1.F}, {1.F}, {3.F}}));
  CHECK(features.unscaled(3) == 50);

  const TableFeatures kept{features.properties()};
  const Table row = Table::from_row(
      {{"SIZE", Cell{}}, {"Town", " OSLO"}, {"same", "0,1"}, {"rooms", 3}, {"other", "x"}});
  CHECK(kept.inputs(row).to_vector<double>() == Numbers{1, 0, 0, 0, 0, 1});
  CHECK_REJECTS(kept.inputs(Table::from_row({{"size", 1}})), "\"rooms\"", "only size");
  CHECK_FAILS(
      kept.inputs(Table::from_row({{"size", "big"}, {"town", 1}, {"same", 1}, {"rooms", 1}})),
      "row 1, column \"size\"", "big");
}

TEST_CASE("a date gives its time, and its place in the year, the week and the day") {
  const Table table =
      table_of("when,day,y\n1970-01-01 06:00,1970-01-08,0.5\n1970-01-02 18:00,,1\n");
  const TableFeatures features{table, {.label = "y"}};
  const Texts names = features.input_names();
  const auto input = [&](std::int64_t row, std::string_view name) {
    return doctest::Approx(
        features.inputs(table)
            .get(row, std::find(names.begin(), names.end(), name) - names.begin())
            .item<double>());
  };
  CHECK(names.size() == 13);
  CHECK(input(0, "when") == -1);
  CHECK(input(0, "when:sin 1d") == 1);
  CHECK(input(1, "when:sin 7d") == 1);
  CHECK(input(0, "day:cos 7d") == 1);
  CHECK(input(0, "day:sin 365.243d") == std::sin(2 * std::numbers::pi * 7 / 365.2425));
  CHECK(input(1, "day:cos 7d") == 0);
  CHECK(input(1, "day:missing") == 1);
}

TEST_CASE("options choose columns and their kinds, and rare categories get no input") {
  const Table table =
      table_of("name,zip,code,y\na,10,1,10\nb,10,2,9\nc,9,3+,10\nd,9,4,9\ne,8,5,9\n");
  CHECK_FAILS((TableFeatures{table, {.label = "y"}}), "row 4, column \"code\"", "3+",
              "categorical");
  const TableFeatures features{
      table, {.label = "y", .ignore = {"CODE"}, .categorical = {"zip"}, .most_categories = 2}};
  CHECK(features.input_names() == Texts{"zip=9", "zip=10"});
  CHECK(features.class_names() == Texts{"9", "10"});
  CHECK_CLOSE(features.labels(table), torch::tensor({1, 0, 1, 0, 0}));
  const TableFeatures chosen{
      table, {.label = "y", .task = TableTask::regression, .columns = {"zip", "y"}}};
  CHECK(chosen.input_names() == Texts{"zip"});
  CHECK(chosen.outputs() == 1);

  CHECK_FAILS((TableFeatures{table, {.label = "y", .ignore = {"code"}, .numeric = {"name"}}}),
              "row 2, column \"name\"");
  CHECK_REJECTS((TableFeatures{table, {.label = "y", .ignore = {"cod"}}}), "\"cod\"");
  CHECK_REJECTS((TableFeatures{table, {.label = "y", .columns = {"y"}}}), "a column to predict");
  CHECK_REJECTS((TableFeatures{table, {.label = "y", .numeric = {"zip"}, .dates = {"zip"}}}),
                "one kind");
  CHECK_FAILS(features.labels(table_of("x,y\n1,11\n")), "row 2", "9, 10", "\"11\"");
  for (const auto& [contents, cause] : {std::pair{"x,y\n1,a\n2,\n3,b\n", "missing"},
                                        {"x,y\n1,0.5\n2,\n", "missing"},
                                        {"x,y\n1,0\n-,-\n1,1\n1,0\n", "\"-\""}})
    CHECK_FAILS((TableFeatures{table_of(contents), {.label = "y"}}), "row 3, column \"y\"", cause);
}

TEST_CASE("the features of format 1 open, and others are refused") {
  const std::string saved = R"({"format":1,
    "label":{"name":"y","kind":"category","mean":0,"deviation":1,"marks_missing":false,"cycles":[],"categories":["a","b"]},
    "features":[{"name":"d","kind":"date","mean":-2,"deviation":4,"marks_missing":true,"cycles":[7],"categories":[]},
                {"name":"c","kind":"category","mean":0,"deviation":1,"marks_missing":false,"cycles":[],"categories":["p","q"]}]})";
  const auto open = [](const std::string& json) {
    return TableFeatures{Properties{{"table_features", json}}};
  };
  CHECK(
      open(saved).inputs(Table::from_row({{"d", "1970-01-01"}, {"c", "q"}})).to_vector<double>() ==
      Numbers{0.5, 0, 1, 0, 0, 1});
  CHECK_FAILS(open(R"({"format":2})"), "format 1, got 2");
  CHECK_FAILS(open("["), "table_features");
  CHECK_REJECTS(TableFeatures{Properties{}}, "TableDataset");
}

DEVICE_TEST("a saved model predicts from raw rows") {
  std::string contents = "area;town;price;dear\n";
  for (int i = 0; i < 200; ++i)
    contents += text(20 + i / 2, i % 2 == 0 ? ",0;Bonn;" : ",0;Köln;",
                     1000 * (20 + i / 2) + i % 2 * 50000, ';', i % 2 == 1 ? "yes" : "no", '\n');
  const Table table = table_of(contents);
  const auto [train, test] = stratified_split(table, table.categories("dear"), {4, 1});
  const Folder folder;
  const auto predictor = [&](const FeatureOptions& options, const auto& loss) {
    const TableFeatures features{train, options};
    Model<D> model{"m", Linear{features.outputs()}};
    Trainer trainer{model, TrainingConfig{loss}.optimizer(Sgd{{.learning_rate = 0.2}})};
    EasyTrain::fit(trainer, 10, TableDataset{train, features, {.batch_size = 16, .shuffle = true}},
                   TableDataset{test, features});
    CHECK_REJECTS(EasyTrain::fit(trainer, 1, TableDataset{train, features},
                                 TableDataset{test, TableFeatures{test, options}}),
                  "table_features");
    Model<D> loaded{"m", Linear{features.outputs()}};
    loaded.load(model.save(folder.path));
    return Predictor{loaded, TableTranslator{}};
  };
  const Table rows =
      Table::from_rows({{{"area", 50}, {"town", "Köln"}}, {{"area", "30"}, {"town", "Bonn"}}});
  const auto prices = predictor({.label = "price", .ignore = {"dear"}}, MseLoss{}).predict(rows);
  CHECK(prices[0].value() == doctest::Approx(100000).epsilon(1e-3));
  CHECK(prices[1].value() == doctest::Approx(30000).epsilon(1e-3));
  CHECK_REJECTS(prices[0].classes(), "value()");
  const auto classes =
      predictor({.label = "dear", .ignore = {"price"}}, SoftmaxCrossEntropyLoss{}).predict(rows);
  CHECK(classes[0].classes().probability("yes") > 0.9);
  CHECK(classes[1].classes().best().class_name == "no");
}
