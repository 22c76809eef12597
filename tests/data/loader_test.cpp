#include <atomic>
#include <latch>
#include <range/v3/range/conversion.hpp>
#include <range/v3/view/concat.hpp>
#include <range/v3/view/filter.hpp>
#include <range/v3/view/getlines.hpp>
#include <range/v3/view/iota.hpp>
#include <range/v3/view/take.hpp>
#include <range/v3/view/transform.hpp>
#include <range/v3/view/zip.hpp>
#include <set>
#include <thread>

#include "twins.hpp"

using namespace sconce;
using namespace testing;
namespace views = ranges::views;

namespace {

using Numbers = std::vector<std::int64_t>;

Record<> numbered(std::int64_t i) { return {full({2}, i), i}; }
auto records(std::int64_t count) {
  return views::iota(std::int64_t{0}, count) | views::transform(numbered);
}
Numbers up_to(std::int64_t count) {
  return views::iota(std::int64_t{0}, count) | ranges::to_vector;
}

auto counting(std::int64_t count) {
  return RecordStream{[count] {
    return [count, next = std::make_unique<std::int64_t>()] {
      return *next < count ? std::optional{(*next)++} : std::nullopt;
    };
  }};
}

std::vector<Numbers> batches_of(auto&& dataset) {
  std::vector<Numbers> batches;
  for (const auto& batch : dataset)
    batches.push_back(batch.labels.template to_vector<std::int64_t>());
  return batches;
}

Numbers labels_of(auto&& dataset) {
  Numbers all;
  for (const Numbers& batch : batches_of(dataset))
    all.insert(all.end(), batch.begin(), batch.end());
  return all;
}

Numbers sorted(Numbers numbers) {
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

std::ptrdiff_t thread_count() {
  return std::distance(std::filesystem::directory_iterator{"/proc/self/task"}, {});
}

struct LastOnly {
  static Batch<> batchify(std::span<const Record<>> all) {
    return {all.back().data, create({all.back().labels})};
  }
};

}  // namespace

TEST_CASE("any range of records is a dataset") {
  const DataLoader loader{records(5), {.batch_size = 2}};
  CHECK(loader.size() == 3);
  CHECK(batches_of(loader) == std::vector<Numbers>{{0, 1}, {2, 3}, {4}});
  CHECK_CLOSE((*loader.begin()).data, torch::tensor({{0.F, 0.F}, {1.F, 1.F}}));
  CHECK(batches_of(DataLoader{records(5), {.batch_size = 2, .drop_last = true}}).size() == 2);
  CHECK(batches_of(DataLoader{records(0)}).empty());
  CHECK(labels_of(DataLoader{records(5), {.batch_size = 2}, LastOnly{}}) == Numbers{1, 3, 4});

  const std::vector<std::vector<double>> rows{{1, 2}, {3, 4}};
  const std::vector<double> targets{0.5, 1.5};
  const auto zipped = *DataLoader{views::zip(rows, targets)}.begin();
  CHECK_CLOSE(zipped.data, torch::tensor({{1.F, 2.F}, {3.F, 4.F}}));
  CHECK_CLOSE(zipped.labels, torch::tensor({0.5F, 1.5F}));

  const at::Tensor matrix = torch::randn({3, 4}).requires_grad_();
  const auto from_temporary = [&] {
    return DataLoader{std::vector(2, Record{NDList{wrap(strided(matrix)), ones({})}, true})};
  }();
  const auto lists = *from_temporary.begin();
  CHECK_CLOSE(lists.data[0], torch::stack({matrix, matrix}));
  CHECK_FALSE(lists.data[0].requires_gradient());
  CHECK(lists.data[1].shape() == Shape{2});
}

TEST_CASE("views compose on both sides of a loader, and a filter still shuffles as a whole") {
  const auto even = [](const Record<>& record) { return record.labels % 2 == 0; };
  const DataLoader loader{
      views::concat(records(200) | views::filter(even), records(9) | views::take(2)),
      {.batch_size = 10, .shuffle = true, .workers = 2, .shuffle_buffer = 1}};
  CHECK(loader.size() == 11);
  const Numbers order = labels_of(loader);
  CHECK(order.size() == 102);
  CHECK(std::accumulate(order.begin(), order.end(), std::int64_t{0}) == 9901);
  CHECK(*std::max_element(order.begin(), order.begin() + 20) > 100);
  CHECK(labels_of(loader | views::take(3)).size() == 30);
}

TEST_CASE("order and augmentations depend on the seed alone") {
  const auto noisy = [](std::int64_t i) {
    return Record{random_uniform(0, 1, {2}) + wrap(torch::randn({2}, random_generator())), i};
  };
  const auto epochs = [&](auto range, std::uint64_t seed, std::int64_t workers) {
    set_seed(seed);
    const DataLoader loader{std::move(range),
                            {.batch_size = 7,
                             .shuffle = true,
                             .workers = workers,
                             .prefetch = workers,
                             .shuffle_buffer = 30},
                            noisy};
    std::vector<at::Tensor> rows;
    for (int epoch = 0; epoch < 2; ++epoch) {
      // The draws of a training step, such as dropout's, come between the batches.
      for (const auto& batch : loader)
        rows.push_back(torch::cat({batch.labels.tensor().unsqueeze(1), batch.data.tensor(),
                                   torch::rand({batch.labels.size(), 1})},
                                  1));
    }
    return torch::cat(rows).view({2, 100, 4});
  };
  const auto check = [&](const auto& range) {
    const at::Tensor alone = epochs(range, 1, 0);
    for (const std::int64_t workers : {1, 4}) CHECK_CLOSE(epochs(range, 1, workers), alone, 0);
    CHECK_FALSE(epochs(range, 2, 0).equal(alone));
    CHECK_FALSE(alone[0].select(1, 0).equal(alone[1].select(1, 0)));
    for (const int epoch : {0, 1})
      CHECK(sorted(wrap(alone[epoch].select(1, 0)).to_vector<std::int64_t>()) == up_to(100));
    CHECK(wrap(alone.select(2, 1)).unique().values.size() == 200);
  };
  check(up_to(100));
  check(counting(100));
}

TEST_CASE("workers run at once, each on one thread, and leave the caller's settings alone") {
  const Threads two{2};
  std::latch all_in{3};
  const DataLoader loader{up_to(3), {.workers = 2}, [&](std::int64_t /*i*/) {
                            all_in.arrive_and_wait();
                            return numbered(at::get_num_threads());
                          }};
  CHECK(labels_of(loader) == Numbers{1, 1, 1});
  CHECK(at::get_num_threads() == 2);
  CHECK(c10::GradMode::is_enabled());

  // By default, a user's function stays on the user's thread.
  const auto is_here = [here = std::this_thread::get_id()](std::int64_t) {
    return numbered(std::this_thread::get_id() == here ? 1 : 0);
  };
  CHECK(labels_of(DataLoader{up_to(500), {}, is_here}) == Numbers(500, 1));
}

TEST_CASE("reading ahead is bounded, skipping is free, and leaving stops the workers") {
  std::atomic<int> made = 0;
  const auto counted = [&](std::int64_t i) { return ++made, numbered(i); };
  const auto check = [&](const auto& range) {
    made = 0;
    const DataLoader loader{range, {.batch_size = 10, .workers = 4, .prefetch = 3}, counted};
    const std::ptrdiff_t threads = thread_count();
    {
      auto batch = loader.begin();
      for (int skipped = 0; skipped < 50; ++skipped) ++batch;
      CHECK(made == 0);
      CHECK((*batch).labels.get(0).template item<int>() == 500);
      while (made < 40) std::this_thread::yield();
      CHECK(thread_count() >= threads + 4);
      for (int skipped = 0; skipped < 6; ++skipped) ++batch;
      CHECK((*batch).labels.get(0).template item<int>() == 560);
    }
    CHECK(made <= 80);
    // The system may list a thread for a moment after it was joined.
    for (int wait = 0; wait < 1000 && thread_count() > threads; ++wait)
      std::this_thread::sleep_for(std::chrono::milliseconds{1});
    CHECK(thread_count() <= threads);
  };
  check(up_to(1000));
  check(views::iota(std::int64_t{0}));
}

TEST_CASE("a stream is read anew for each pass, and a single-pass range once") {
  const DataLoader loader{counting(5), {.batch_size = 2, .drop_last = true}, numbered};
  CHECK(labels_of(loader) == up_to(4));
  CHECK(labels_of(loader) == up_to(4));
  CHECK(labels_of(DataLoader{
            counting(9) | views::filter([](std::int64_t i) { return i > 6; }), {}, numbered}) ==
        Numbers{7, 8});

  std::istringstream lines{"4\n5\nsix\n"};
  const DataLoader parsed{ranges::getlines(lines),
                          {.batch_size = 2, .workers = 2},
                          [](const std::string& line) { return numbered(std::stoi(line)); }};
  auto batch = parsed.begin();
  CHECK((*batch).labels.to_vector<int>() == std::vector{4, 5});
  CHECK_REJECTS(*++batch, "record 2 (six)", "stoi");
  CHECK_REJECTS((DataLoader{counting(2), {.weights = {1, 1}}, numbered}), "stream");
}

TEST_CASE("an exception reaches the caller in its turn, with the record's name") {
  struct Special : std::runtime_error {
    using runtime_error::runtime_error;
  };
  const std::vector<std::filesystem::path> files{"a", "b", "c", "bad one", "bad two"};
  const auto load = [](const std::filesystem::path& file) {
    if (file.string().starts_with("bad")) throw Special{"no good"};
    return numbered(1);
  };
  for (const std::int64_t workers : {0, 4}) {
    const LoaderOptions options{.batch_size = 3, .workers = workers};
    const DataLoader loader{files, options, load};
    CHECK((*loader.begin()).labels.size() == 3);
    CHECK_FAILS(labels_of(loader), "DataLoader: record 3 (bad one): no good");
    CHECK_FAILS(labels_of(DataLoader{subset(files | views::transform(load), {4, 0}), options}),
                "record 0 (bad two)");
    try {
      labels_of(loader);
    } catch (const std::exception& error) {
      CHECK_THROWS_AS(std::rethrow_if_nested(error), Special);
    }
    CHECK_FAILS(
        labels_of(DataLoader{up_to(2), options,
                             [](auto i) { return Record{wrap(torch::ones(2).view({3})), i}; }}),
        "record 0", "shape");
    CHECK_REJECTS(
        labels_of(DataLoader{files, options,
                             [](auto& file) { return Record{ones({file == "c" ? 3 : 2}), 0}; }}),
        "record 2 (c)", "(2)", "(3)", "PaddingStackBatchifier");

    std::size_t delivered = 0;
    const DataLoader broken{
        counting(9) | views::transform([&](std::int64_t i) { return load(i == 7 ? "bad" : "a"); }),
        options};
    const auto consume = [&] {
      for (const auto& batch : broken) delivered += batch.labels.size();
    };
    CHECK_FAILS(consume(), "record 7", "no good");
    CHECK(delivered == 6);
  }
  CHECK_REJECTS((DataLoader{records(2), {.batch_size = 0}}), "DataLoader", "batch_size");
  CHECK_REJECTS((DataLoader{records(2), {.workers = -1}}), "workers", "-1");
}

TEST_CASE("weights set how often each record is drawn") {
  Numbers classes(9000, 0);
  std::fill_n(classes.begin(), 900, 1);
  std::vector<double> weights = balanced_weights(classes);
  weights[0] = weights.back() = 0;
  const ArrayDataset dataset{zeros({9000}), arange(9000), {.batch_size = 1000, .weights = weights}};
  const Numbers drawn = labels_of(dataset);
  CHECK(drawn.size() == 9000);
  CHECK(std::abs(std::count_if(drawn.begin(), drawn.end(), [](auto i) { return i < 900; }) - 4500) <
        200);
  CHECK(sorted(drawn).front() == 1);
  CHECK(sorted(drawn).back() < 8999);
  CHECK(labels_of(dataset) != drawn);
  CHECK_REJECTS((DataLoader{records(2), {.weights = {1}}}), "weights", "2 values", "got 1");
  CHECK_REJECTS((DataLoader{records(2), {.weights = {1, -1}}}), "weights", "-1");
  CHECK_REJECTS((DataLoader{records(2), {.weights = {0, 0}}}), "weights", "positive");
}

TEST_CASE("records of like length share a batch") {
  const Numbers lengths = random_integer(1, 100, {1003}).to_vector<std::int64_t>();
  const DataLoader loader{records(1003), {.batch_size = 8, .shuffle = true, .lengths = lengths}};
  Numbers longest;
  for (const Numbers& batch : batches_of(loader)) longest.push_back(lengths[batch.back()]);
  const std::int64_t needed = std::accumulate(lengths.begin(), lengths.end(), std::int64_t{0});
  CHECK(8 * std::accumulate(longest.begin(), longest.end(), std::int64_t{0}) < needed * 105 / 100);
  CHECK_FALSE(std::is_sorted(longest.begin(), longest.begin() + 10));
  CHECK(sorted(labels_of(loader)) == up_to(1003));
  CHECK(labels_of(
            DataLoader{records(3), {.batch_size = 2, .drop_last = true, .lengths = {9, 5, 1}}}) ==
        Numbers{1, 0});
}

TEST_CASE("padding equals pad_sequence, and says where it is") {
  const std::vector steps{torch::randn({2, 3}), strided(torch::randn({4, 3})),
                          torch::randn({0, 3})};
  const auto tagged = steps | views::transform([](const at::Tensor& x) {
                        return Record{wrap(x), arange(x.size(0))};
                      });
  const auto first = [&](const PaddingOptions& options) {
    return *DataLoader{tagged, {}, PaddingStackBatchifier{options}}.begin();
  };
  const auto batch = first({.value = 7, .label_value = -100});
  CHECK_CLOSE(batch.data[0], torch::pad_sequence(steps, true, 7));
  CHECK_CLOSE(batch.data[1], torch::tensor({2, 4, 0}));
  CHECK_CLOSE(batch.labels.head(),
              torch::tensor({{0, 1, -100, -100}, {0, 1, 2, 3}, {-100, -100, -100, -100}}));
  const auto masked = first({.data = Validity::mask, .labels = Validity::lengths});
  CHECK_CLOSE(masked.data[1], batch.labels.head() >= 0);
  CHECK_CLOSE(masked.labels[1], batch.data[1]);
  CHECK_REJECTS(first({}), "record 1", "label_value");

  const std::vector planes{Record{ones({1, 2}), 0}, Record{ones({2, 1}), 1}};
  const auto both_axes =
      *DataLoader{planes, {}, PaddingStackBatchifier{{.data = Validity::none}}}.begin();
  CHECK(both_axes.data.size() == 1);
  CHECK(both_axes.data[0].to_vector<int>() == std::vector{1, 1, 0, 0, 1, 0, 1, 0});
}

DEVICE_TEST("an LSTM learns from padded sequences") {
  const auto sequence = [](std::int64_t i) {
    return Record{concat({zeros({i % 7, 1}), full({1, 1}, i % 2 * 2 - 1)}), i % 2};
  };
  Model<D> model{"m",
                 Sequential{Lstm{{.state_size = 4, .output = RecurrentOutput::last}}, Linear{2}}};
  Trainer trainer{model, TrainingConfig{SoftmaxCrossEntropyLoss{}}
                             .optimizer(Adam{{.learning_rate = 0.1}})
                             .add_evaluator(Accuracy{})};
  const DataLoader loader{up_to(56),
                          {.batch_size = 8, .shuffle = true, .workers = 2},
                          sequence,
                          PaddingStackBatchifier{}};
  CHECK(EasyTrain::fit(trainer, 4, loader, loader).validate("Accuracy") == 1);
}

TEST_CASE("splits are disjoint, whole, in proportion and fixed by their own seed") {
  const auto [train, validation, test] = random_split(up_to(1000), {8, 1, 1});
  CHECK(std::array{train.size(), validation.size(), test.size()} ==
        std::array<std::size_t, 3>{800, 100, 100});
  CHECK(sorted(views::concat(train, validation, test) | ranges::to_vector) == up_to(1000));
  CHECK(test[0] < 100);
  CHECK(test[99] > 900);
  set_seed(5);
  CHECK(random_split(up_to(1000), {0.8, 0.1, 0.1})[0].size() == 800);
  CHECK(random_split(up_to(1000), {8, 1, 1})[2].rows() == test.rows());
  CHECK(random_split(up_to(1000), {8, 1, 1}, 1)[2].rows() != test.rows());
  CHECK_REJECTS(random_split(up_to(1), {1, 1}), "random_split", "enough records", "got 1");
  CHECK_REJECTS(random_split(up_to(9), {1, 0}), "share", "positive");
  CHECK_REJECTS(subset(up_to(3), {3}), "0 to 2", "got 3");
}

TEST_CASE("a stratified split keeps each class's share, and a lone record for training") {
  const auto class_of = [](std::int64_t i) { return i < 3 ? i : 3 + (i - 3) / 50 * (i - 3) / 53; };
  const auto [train, test] = stratified_split(up_to(203), class_of, {80, 20});
  CHECK(test.size() == 41);
  std::map<std::int64_t, double> excess;
  for (const std::int64_t i : test) excess[class_of(i)] += 0.8;
  for (const std::int64_t i : train) excess[class_of(i)] -= 0.2;
  for (const auto& [label, records_over] : excess) CHECK(std::abs(records_over) < 1.5);
  CHECK(test[0] >= 3);
  CHECK(stratified_split(up_to(203), views::iota(0, 203) | views::transform(class_of), {80, 20})[1]
            .rows() == test.rows());
  CHECK_REJECTS(stratified_split(up_to(9), up_to(8), {1, 1}), "9 classes", "got 8");
}

TEST_CASE("a dataset in memory splits without a copy, and keeps its sampling") {
  const ArrayDataset whole{arange(40), arange(40) % 4, {.batch_size = 8, .shuffle = true}};
  auto [train, test] = stratified_split(whole, whole.labels(), {3, 1});
  CHECK(train.records() == 30);
  CHECK(train.size() == 4);
  CHECK(labels_of(train) != labels_of(train));
  test.set_sampling({.batch_size = 100});
  const auto batch = *test.begin();
  CHECK_CLOSE(batch.labels, batch.data % 4);
  CHECK_CLOSE(batch.labels, test.labels());
  CHECK_CLOSE((*subset(test, {9, 0}).begin()).data, batch.data.take(create({9, 0})));
  CHECK(whole.records() == 40);
}
