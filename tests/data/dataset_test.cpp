#include <range/v3/view/drop.hpp>
#include <range/v3/view/take.hpp>
#include <range/v3/view/transform.hpp>
#include <sconce/core/seed.hpp>
#include <sconce/data/array_dataset.hpp>
#include <sconce/data/mnist.hpp>

#include "support.hpp"

using namespace sconce;
using namespace testing;

static_assert(ranges::view_<Mnist> && ranges::sized_range<const FashionMnist>);
static_assert(std::ranges::input_range<const Mnist> && Dataset<const Mnist> &&
              !Dataset<std::vector<int>>);

namespace {

auto numbers(std::int64_t count, Sampling sampling) {
  const at::Tensor labels = torch::arange(count);
  return ArrayDataset{wrap(strided(torch::stack({labels, -labels}, 1).to(at::kFloat))),
                      wrap(labels), std::move(sampling)};
}

/// The labels of one pass, having checked that each still has its features.
at::Tensor one_pass(auto&& dataset) {
  std::vector<at::Tensor> parts;
  for (const auto& [data, labels] : dataset) {
    CHECK_CLOSE(data.tensor().select(1, 0), labels.to(DataType::float32), 0);
    parts.push_back(labels.tensor());
  }
  return torch::cat(parts);
}

std::string idx(const std::vector<std::uint32_t>& sizes, const std::string& data) {
  std::string bytes{'\0', '\0', '\x08', static_cast<char>(sizes.size())};
  for (const std::uint32_t size : sizes) {
    for (const unsigned shift : {24U, 16U, 8U, 0U}) bytes += static_cast<char>(size >> shift);
  }
  return bytes + data;
}

std::string gzipped(const std::string& bytes) {
  const Folder folder;
  gzFile file = gzopen((folder / "x").c_str(), "wb");
  gzwrite(file, bytes.data(), static_cast<unsigned>(bytes.size()));
  gzclose(file);
  return read_file(folder / "x");
}

struct Digits {
  at::Tensor pixels = torch::randint(256, {3, 1, 28, 28}, at::kByte);
  std::string images =
      idx({3, 28, 28}, {static_cast<const char*>(pixels.const_data_ptr()), pixels.nbytes()});
  std::string labels = idx({3}, {7, 0, 9});

  [[nodiscard]] Batch<> read(const std::string& place = "", const std::string& joint = "-",
                             const std::string& end = "") const {
    const Folder folder;
    write_file(folder / (place + "train-images" + joint + "idx3-ubyte" + end), images);
    write_file(folder / (place + "train-labels" + joint + "idx1-ubyte" + end), labels);
    return *Mnist{{.root = folder.path}}.begin();
  }

  void check(const Batch<>& batch) const {
    CHECK_CLOSE(batch.data, pixels.to(at::kFloat).div(255), 0);
    CHECK_CLOSE(batch.labels, torch::tensor({7, 0, 9}));
  }
};

}  // namespace

TEST_CASE("a dataset is cut into batches, with a short last one unless that is dropped") {
  CHECK(numbers(10, {.batch_size = 4}).size() == 3);
  CHECK_CLOSE(one_pass(numbers(10, {.batch_size = 4})), torch::arange(10));
  CHECK_CLOSE(one_pass(numbers(10, {.batch_size = 4, .drop_last = true})), torch::arange(8));
  CHECK_CLOSE(one_pass(numbers(3, {.batch_size = std::numeric_limits<std::int64_t>::max()})),
              torch::arange(3));
  const auto empty = numbers(0, {.shuffle = true});
  CHECK(empty.begin() == empty.end());
}

TEST_CASE("shuffling visits each record once, in a new order that the seed decides") {
  const auto dataset = numbers(100, {.batch_size = 7, .shuffle = true});
  set_seed(3);
  const at::Tensor first = one_pass(dataset);
  CHECK_CLOSE(std::get<0>(first.sort()), torch::arange(100));
  CHECK_FALSE(one_pass(dataset).equal(first));
  set_seed(3);
  CHECK_CLOSE(one_pass(dataset), first);
}

TEST_CASE("batches that are kept or changed do not disturb one another or the source") {
  const at::Tensor features = torch::randn({40, 5000});
  const at::Tensor original = features.clone();
  std::vector<at::Tensor> kept;
  for (const auto& batch : ArrayDataset{wrap(features), zeros({40}), {.batch_size = 10}}) {
    kept.push_back(batch.data.tensor().neg_());
  }
  CHECK_CLOSE(torch::cat(kept), -original, 0);
  CHECK_CLOSE(features, original, 0);
}

TEST_CASE("views compose with datasets") {
  namespace views = ranges::views;
  const auto shifted = [](const Batch<>& batch) { return Batch{batch.data + 1, batch.labels + 1}; };
  CHECK_CLOSE(one_pass(numbers(20, {.batch_size = 3}) | views::drop(1) | views::transform(shifted) |
                       views::take(2)),
              torch::arange(4, 10));
  const auto dataset = numbers(20, {.batch_size = 3});
  CHECK_CLOSE(one_pass(dataset | std::views::take(1)), torch::arange(3));
}

TEST_CASE("a dataset takes lists, and refuses arrays that do not line up") {
  const auto batch =
      *ArrayDataset{NDList{zeros({5, 2}), ones({5})}, zeros({5}), {.batch_size = 2}}.begin();
  CHECK(batch.data[0].shape() == Shape{2, 2});
  CHECK_CLOSE(batch.data[1], torch::ones({2}));
  CHECK_REJECTS((ArrayDataset{zeros({5, 2}), zeros({4})}), "ArrayDataset", "(5, 2)", "(4)");
  CHECK_REJECTS((ArrayDataset{zeros({}), zeros({})}), "axis 0");
  CHECK_REJECTS(numbers(5, {.batch_size = 0}), "ArrayDataset", "batch_size", "got 0");
}

TEST_CASE("IDX files load as people keep them" * doctest::test_suite("kernels")) {
  Digits digits;
  digits.check(digits.read());
  digits.check(digits.read("MNIST/raw/"));
  digits.check(digits.read("", "."));
  digits.check(digits.read("", "-", ".gz"));  // A browser unpacked it and kept the name.
  digits.images = gzipped(digits.images);
  digits.labels = gzipped(digits.labels);
  digits.check(digits.read("", "-", ".gz"));
}

TEST_CASE("the shipped sample has the published images") {
  const FashionMnist test{{.root = SAMPLE_DATA, .usage = Usage::test, .batch_size = 5}};
  CHECK(test.records() == 1000);
  CHECK(FashionMnist{{.root = SAMPLE_DATA}}.records() == 5000);
  const Batch<> first = *test.begin();
  CHECK_CLOSE(first.labels, torch::tensor({9, 2, 1, 1, 6}));
  CHECK(first.data.tensor()[0].mul(255).round().sum().item<int>() == 33456);
}

TEST_CASE("a bad data file is named, with what was expected and what arrived") {
  Digits digits;
  const std::string packed = gzipped(digits.images);
  SUBCASE("missing") {
    CHECK_FAILS((Mnist{{.root = "nowhere"}}), "train-images-idx3-ubyte", "nowhere",
                "no such folder");
    CHECK_FAILS(digits.read("", "_"), "train-images-idx3-ubyte.gz", "no such file");
  }
  SUBCASE("cut short") {
    digits.images.pop_back();
    CHECK_FAILS(digits.read(), "train-images", "truncated: expected 2352 bytes", "got 2351");
    for (const std::size_t size :
         {std::size_t{0}, std::size_t{5}, packed.size() / 2, packed.size() - 3}) {
      digits.images = packed.substr(0, size);
      CHECK_FAILS(digits.read(), "train-images", "truncated");
    }
  }
  SUBCASE("damaged") {
    digits.images = packed;
    digits.images[packed.size() / 2] ^= 1;
    CHECK_FAILS(digits.read(), "train-images", "damaged");
    digits.images = gzipped(packed);
    CHECK_FAILS(digits.read(), "gzipped twice");
  }
  SUBCASE("of the wrong kind or size") {
    digits.images += 'x';
    CHECK_FAILS(digits.read(), "more data");
    digits.images = digits.labels;
    CHECK_FAILS(digits.read(), "magic 0x803", "got magic 0x801");
    digits.images = idx({3, 1, 1}, "abc");
    CHECK_FAILS(digits.read(), "28 x 28", "(3, 1, 1)");
    digits.images = idx({~0U, ~0U, ~0U}, "");
    CHECK_FAILS(digits.read(), "16 GB", "4294967295");
  }
  SUBCASE("with labels that do not fit") {
    digits.labels = idx({2}, {1, 2});
    CHECK_FAILS(digits.read(), "train-labels", "expected 3 labels", "got 2");
    digits.labels = idx({3}, {1, 10, 2});
    CHECK_FAILS(digits.read(), "train-labels", "0 to 9", "got 10 at index 1");
  }
}
