#include <arrow/builder.h>
#include <parquet/arrow/writer.h>

#include "tables.hpp"

using namespace sconce;
using namespace testing;
using namespace std::string_literals;

namespace {

std::string column_of(const Texts& cells, char separator) {
  std::string contents = text("id", separator, "x\n");
  for (const std::string& cell : cells) contents += text(1, separator, '"', cell, "\"\n");
  return contents;
}

Numbers numbers(const Texts& cells, char separator = ',', const TableOptions& options = {}) {
  return table_of(column_of(cells, separator), options).numbers("x");
}
Numbers dates(const Texts& cells, const TableOptions& options = {}) {
  return table_of(column_of(cells, ','), options).dates("x");
}

template <class Builder, class T>
std::shared_ptr<arrow::Array> array_of(Builder builder,
                                       const std::vector<std::optional<T>>& values) {
  for (const auto& value : values)
    CHECK((value ? builder.Append(*value) : builder.AppendNull()).ok());
  return builder.Finish().ValueOrDie();
}

}  // namespace

TEST_CASE("a file as people save it reads as the clean one does") {
  for (const char* contents : {
           "net größe,town\n1234.5,Oslo\n-2,São Paulo\n",
           "\xEF\xBB\xBF\"NET GRÖSSE\",\"Net_Größe\",TOWN\r\n0,1234.5,Oslo\r\n0,-2,São Paulo",
           "NET GRÖßE;town\r1234,5;Oslo\r-2;São Paulo\r\x1a",
           "sep=;\nnet größe;town;\n1.234,5;Oslo;\n-2,0;São Paulo;\n",
           "Sales, north, and south\n\nnet größe\ttown\n\n1234.5\tOslo\n\t\n   \n-2\tSão "
           "Paulo\n\n\n",
           "Report,,\nMade:,2024-01-05,\n,,\n,net größe,town\n0,\"1,234.50\",Oslo\n,,\n1,(2),São "
           "Paulo\n",
           "# one\n# two\n# three\n# four\n net größe | town \n 1234.5 | Oslo \n -2 | São Paulo \n",
           "net größe,town\n1234.5,Oslo,\n-2,São Paulo,\n",
       }) {
    CAPTURE(contents);
    const Table table = table_of(contents);
    CHECK(table.numbers("net größe") == Numbers{1234.5, -2});
    CHECK(table.categories("town") == Texts{"Oslo", "São Paulo"});
  }
  CHECK(table_of("a,b,c\n1,\"a,b\",2\n").texts("b") == Texts{"a,b"});
  CHECK(table_of("a,b\n1,\"say \"\"hi\"\"\r\nagain\"\n2,5\" disk; old\n").texts("b") ==
        Texts{"say \"hi\"\r\nagain", "5\" disk; old"});
  CHECK(table_of("only\n1\n\n2\n").numbers("only") == Numbers{1, 2});
  CHECK(table_of("x\n1,5\n2,5\n3\n", {.separator = ';'}).numbers("x") == Numbers{1.5, 2.5, 3});
  CHECK(table_of("1,2\n3,4\n", {.header_row = 0}).numbers("2") == Numbers{2, 4});
  CHECK(table_of("Sales,2024\n\na,b\n3,4\n", {.header_row = 3}).numbers("b") == Numbers{4});
  CHECK(table_of("a,b\nx,4\nTotal,4\n\nby me\n,\n", {.footer_rows = 2}).records() == 1);
  CHECK(table_of("a,A\n1,2\n").numbers("A") == Numbers{2});
}

TEST_CASE("numbers are read in the convention that the file shows") {
  CHECK(numbers({"1e3", "+.5", "5.", "$1,200.50", "-$3", "12.5 %", "\u22124", "1,23,456.5", "7-",
                 "1'000"}) == Numbers{1000, 0.5, 5, 1200.5, -3, 0.125, -4, 123456.5, -7, 1000});
  CHECK(numbers({"1.234", "2,5 €", "1\u202F000,25", "1,5E-1"}) ==
        Numbers{1234, 2.5, 1000.25, 0.15});
  CHECK(numbers({"1.234", "-12.000"}) == Numbers{1.234, -12});
  CHECK(numbers({"1.234", "0.125"}, ';') == Numbers{1.234, 0.125});
  CHECK(numbers({"1,234", "1,000,000"}) == Numbers{1234, 1e6});
  CHECK(table_of("a;b\n1.234;2,5\n").numbers("a") == Numbers{1234});
  CHECK(table_of("a,b\n\"1,234\",2.5\n").numbers("a") == Numbers{1234});

  CHECK_FAILS(numbers({"7", "1.234"}, ';'), "row 3, column \"x\"", "\"1.234\"", "set decimal");
  CHECK_FAILS(numbers({"1,234"}), "one meaning", "set decimal");
  CHECK(numbers({"1,234"}, ',', {.decimal = ','}) == Numbers{1.234});
  CHECK(numbers({"1,234"}, ',', {.decimal = '.'}) == Numbers{1234});
  CHECK_FAILS(numbers({"1.5", "2,5", "3.5"}), "row 3", "like the others", "2,5");
  CHECK_REJECTS(numbers({"1"}, ',', {.decimal = ';'}), "decimal");
}

TEST_CASE("text among numbers is an error with its row and column, and a gap is missing") {
  for (const char* cell : {"abc", "12 kg", "inf", "1e999", "#DIV/0!", "0x10", "1.2.3", "--5",
                           "1,2,3", "$", "2024-01-05"}) {
    CHECK_FAILS(numbers({"1", cell, "3"}), "t.csv: row 3, column \"x\"", cell);
  }
  const Table table = table_of("Title\n\nid,x\n\n1,\"two\nlines\"\n  \n2,2\n\n3,3\noops,4\n");
  CHECK_FAILS(table.numbers("id"), "row 10,", "oops");
  CHECK_FAILS(table.numbers("x"), "row 5,", "two\\nlines");
  CHECK(table.texts("id").back() == "oops");
  CHECK_FAILS(numbers({"1", "a", "b", "c"}), "row 3", "\"a\"");
  CHECK(table_of(column_of({"n/d", "n/d", "n/d", "1", "2"}, ',')).kind("x") == ColumnKind::number);
  for (const double value : numbers({"", " ", "NA", "n/a", "nan", "NULL", "?", "-", "None"}))
    CHECK(std::isnan(value));
  CHECK(std::isnan(numbers({"1", "-999"}, ',', {.missing = {"-999"}})[1]));
}

TEST_CASE("dates are read in the order that the file shows") {
  constexpr double march_5 = 1709596800;
  for (const char* cell :
       {"2024-03-05", "2024/3/5", "05.03.2024", "5.3.2024", "05.03.24", "5 Mar 2024", "05-MAR-24",
        "March 5, 2024", "2024-03-05T02:00:00+02:00", "2024-03-04 19:00-0500",
        "2024-03-05T00:00:00.000Z", "Mar 5 2024 12:00 AM"}) {
    CAPTURE(cell);
    CHECK(dates({cell}) == Numbers{march_5});
  }
  CHECK(dates({"3/5/2024 1:30:15.5 PM", "3/13/2024"}) ==
        Numbers{march_5 + 48615.5, march_5 + 8 * 86400});
  CHECK(dates({"05/03/2024", "31/12/69"}) == Numbers{march_5, -86400});
  CHECK(table_of("a,b\n05/03/2024,13/01/2024\n").dates("a") == Numbers{march_5});
  CHECK_FAILS(dates({"01/01/2024", "05/03/2024"}), "row 3", "05/03/2024", "date_order");
  CHECK(dates({"03/05/2024"}, {.date_order = DateOrder::month_first}) == Numbers{march_5});
  for (const char* cell :
       {"2023-02-29", "2024-13-01", "2024-03-05 25:00", "2024-03-05 x", "45000", "1.2.10"})
    CHECK_FAILS(dates({"2024-03-05", cell, "2024-03-06"}), "row 3", "expected a date");
}

TEST_CASE("a file that cannot be understood says why") {
  CHECK_FAILS(table_of(""), "t.csv", "empty file");
  CHECK_FAILS(table_of("a,b\n"), "only the header a, b");
  CHECK_FAILS(table_of("a,b\n1,2\n3,4,5\n6,7\n"), "row 3", "expected 2 cells, got 3", "3,4,5");
  CHECK_FAILS(table_of("a,b\n1,2\n3,\"open\n4,5\n"), "row 3", "closing quote");
  CHECK_FAILS(table_of("a,b\n1,2\n1,K\xF6ln\n"), "line 3", "UTF-8");
  CHECK_FAILS(table_of("\xFF\xFE"
                       "a\0,\0"s),
              "UTF-16");
  CHECK_FAILS(table_of("PK\3\4...."), "workbook");
  CHECK_FAILS(table_of("PAR1...."), "t.csv", "Parquet");
  CHECK_FAILS(table_of("\x1F\x8B...."), "t.csv");
  CHECK_FAILS(table_of("a,b\nx,1\ny,2\nTotal:,3\n"), "row 4", "footer_rows");
  CHECK(table_of("a,b\nx,1\ntotal,3\n", {.footer_rows = 0}).records() == 2);
  CHECK_FAILS(table_of("a,b\n1,2\n", {.header_row = 90}), "row 90");
  CHECK_FAILS(Table::from_file("absent.csv"), "absent.csv", "No such file");
  CHECK_REJECTS(table_of("a,b\n1,2\n").numbers("c"), "\"c\"", "only a, b");
  CHECK_REJECTS(table_of("a,a\n1,2\n").numbers("a"), "one column", "got 2");
}

TEST_CASE("random text gives a table or a message") {
  std::mt19937 random{1};  // NOLINT(*-random-generator-seed)
  const Texts pieces{",", ",", ";", "\n", "\n", "\r",   "\"", "1", "234", ".",
                     "-", " ", "a", "/",  ":",  "2024", "(",  ")", "%",   "é"};
  int read = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::string contents;
    for (auto count = random() % 30; count > 0; --count)
      contents += pieces[random() % pieces.size()];
    try {
      const Table table = table_of(contents, {.footer_rows = trial % 2});
      for (const std::string& name : table.column_names())
        CHECK(std::ssize(table.categories(name)) == table.records());
      ++read;
    } catch (const std::exception& error) {
      CHECK(std::string_view{error.what()}.find("t.csv: ") != std::string_view::npos);
    }
  }
  CHECK(read > 100);
}

TEST_CASE("Parquet keeps its types, and an odd column fails only when it is used") {
  const Folder folder;
  const auto lists = arrow::MakeArrayOfNull(arrow::list(arrow::int32()), 2).ValueOrDie();
  const arrow::ArrayVector arrays{
      array_of<arrow::Int16Builder, short>(arrow::Int16Builder{}, {7, {}}),
      array_of<arrow::Date32Builder, int>(arrow::Date32Builder{}, {1, 2}),
      array_of<arrow::BooleanBuilder, bool>(arrow::BooleanBuilder{}, {true, false}),
      array_of<arrow::DoubleBuilder, double>(arrow::DoubleBuilder{}, {2.0, HUGE_VAL}), lists};
  arrow::FieldVector fields;
  for (const char* name : {"n", "day", "flag", "big", "lists"})
    fields.push_back(arrow::field(name, arrays[fields.size()]->type()));
  const auto file = arrow::io::FileOutputStream::Open(folder / "data.csv").ValueOrDie();
  REQUIRE(parquet::arrow::WriteTable(*arrow::Table::Make(arrow::schema(fields), arrays),
                                     arrow::default_memory_pool(), file, 1)
              .ok());
  REQUIRE(file->Close().ok());

  const Table table = Table::from_file(folder / "data.csv");
  CHECK(table.numbers("N")[0] == 7);
  CHECK(std::isnan(table.numbers("n")[1]));
  CHECK(table.categories("n") == Texts{"7", ""});
  CHECK(table.dates("day") == Numbers{86400, 172800});
  CHECK(table.categories("flag") == Texts{"true", "false"});
  CHECK_FAILS(table.numbers("big"), "row 2", "inf");
  CHECK_FAILS(table.numbers("day"), "row 1", "1970-01-02");
  CHECK_FAILS(table.texts("lists"), "lists", "list<");
}

TEST_CASE("rows made in code, and subsets") {
  const Table table = Table::from_rows(
      {{{"x", 1.234}, {"name", "1,5"}}, {{"x", "2"}, {"ok", true}}, {{"x", 0.1F}, {"ok", "TRUE"}}});
  CHECK(table.numbers("x") == Numbers{1.234, 2, 0.1});
  CHECK(table.categories("ok") == Texts{"", "true", "true"});
  CHECK(subset(subset(table, {2, 0}), {1, 1}).numbers("x") == Numbers{1.234, 1.234});
  CHECK(table_of(column_of({"1.0", "1", "2.50", "007", "10"}, ',')).categories("x") ==
        Texts{"1", "1", "2.5", "007", "10"});
  CHECK_REJECTS(subset(table, {3}), "0 to 2");
}

TEST_CASE("numbers of any length are read as the C library reads them, with either mark") {
  std::seed_seq seed{1};
  std::mt19937_64 random{seed};
  std::vector<Row> rows;
  std::vector<double> expected;
  for (int i = 0; i < 2000; ++i) {
    std::string digits = std::to_string(random() >> random() % 64) + '1';
    digits.insert(1 + random() % (digits.size() - 1), ".").insert(0, i % 2, '-');
    expected.push_back(std::stod(digits));
    rows.push_back({{"point", digits}});
    digits[digits.find('.')] = ',';
    rows.back()["comma"] = digits;
  }
  const Table table = Table::from_rows(rows);
  CHECK(table.numbers("point") == expected);
  CHECK(table.numbers("comma") == expected);
}
