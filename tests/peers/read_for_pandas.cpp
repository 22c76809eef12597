// For check_with_pandas.py. Usage: read_for_pandas TABLE [LABEL]. Prints its columns as JSON.
#include <iostream>
#include <sconce/tabular.hpp>

using namespace sconce;

int main(int argc, char** argv) try {
  const Table table = Table::from_file(argv[1]);
  nlohmann::json columns;
  for (const std::string& name : table.column_names()) {
    switch (table.kind(name)) {
      case ColumnKind::number: columns[name] = table.numbers(name); break;
      case ColumnKind::date: columns[name] = table.dates(name); break;
      case ColumnKind::text: columns[name] = table.texts(name); break;
    }
  }
  if (argc > 2) {
    const TableFeatures features{table, {.label = argv[2]}};
    columns = {{"inputs", features.inputs(table).to_vector<float>()},
               {"labels", features.labels(table).to_vector<double>()}};
  }
  std::cout << columns << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
