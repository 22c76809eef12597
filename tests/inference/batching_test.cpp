#include <latch>
#include <semaphore>

#include "twins.hpp"

using namespace sconce;
using namespace testing;
using namespace std::chrono_literals;

namespace {

/// Doubles its input, notes each batch's size, and waits for a pass before each.
struct Gate {
  std::counting_semaphore<> passes{0};
  std::counting_semaphore<> arrivals{0};
  std::vector<std::int64_t> sizes;

  Model<> model() {
    return {"gate", [this](const HostArray& x) {
              arrivals.release();
              passes.acquire();
              sizes.push_back(x.size(0));
              if (x.min().item<float>() < 0) throw std::invalid_argument("a negative");
              return x * 2;
            }};
  }
};

struct Numbers {
  using Input = std::string;
  using Output = float;
  static HostArray process_input(const std::string& digits) {
    return full({1, 1}, std::stof(digits));
  }
  static float process_output(const NDList<Cpu>& outputs, const std::string& digits) {
    if (digits == "13") throw std::runtime_error("unlucky");
    return outputs.head().item<float>();
  }
};

}  // namespace

TEST_CASE("waiting requests run together, within the limits of the batch and the queue") {
  Gate gate;
  std::vector<std::future<HostArray>> answers;
  {
    const BatchingPredictor server{Predictor{gate.model()}, {.most_rows = 4, .most_waiting = 6}};
    answers.push_back(server.submit(full({1, 2}, 0)));
    gate.arrivals.acquire();
    for (const std::int64_t rows : {1, 2, 1, 3, 5, 1})
      answers.push_back(server.submit(full({rows, 2}, answers.size())));
    CHECK_FALSE(server.try_submit(ones({1, 2})));
    gate.passes.release(100);
  }
  CHECK(gate.sizes == std::vector<std::int64_t>{1, 4, 3, 5, 1});
  for (std::size_t i = 0; i < answers.size(); ++i) {
    const std::int64_t rows = std::array{1, 1, 2, 1, 3, 5, 1}[i];
    CHECK_CLOSE(answers[i].get(), torch::full({rows, 2}, 2.0 * static_cast<double>(i)));
  }
  CHECK_REJECTS((BatchingPredictor{Predictor{gate.model()}, {.most_rows = 0}}), "most_rows");
}

TEST_CASE("a request that fails before, in or after the model fails alone") {
  Gate gate;
  const BatchingPredictor server{Predictor{gate.model(), Numbers{}}};
  std::map<std::string, std::future<float>> answers;
  answers["0"] = server.submit("0");
  gate.arrivals.acquire();
  for (const char* digits : {"1", "-1", "x", "13", "2"}) answers[digits] = server.submit(digits);
  gate.passes.release(100);
  CHECK(answers["1"].get() == 2);
  CHECK(answers["2"].get() == 4);
  CHECK_REJECTS(answers["-1"].get(), "a negative");
  CHECK_REJECTS(answers["x"].get(), "stof");
  CHECK_FAILS(answers["13"].get(), "unlucky");
  CHECK_REJECTS(server.predict("-2"), "a negative");
  CHECK(server.predict("3") == 6);
}

TEST_CASE("a lone caller is not held back, and one that expects company only until the delay") {
  Gate gate;
  gate.passes.release(100);
  const BatchingPredictor patient{Predictor{gate.model(), Numbers{}}, {.most_delay = 1h}};
  for (int i = 0; i < 3; ++i) CHECK(patient.predict("1") == 2);

  const BatchingPredictor server{Predictor{gate.model()}, {.most_delay = 1ms}};
  CHECK(server.predict(ones({9, 1})).size() == 9);
  CHECK(server.predict(ones({1, 1})).size() == 1);
}

DEVICE_TEST("many threads get the serial results, whatever their shapes") {
  Model model{"m", Sequential{Linear{8}, Relu{}, Linear{3}}, D{}};
  model.initialize({1, 5});
  const Predictor predictor{model};
  const BatchingPredictor server{predictor, {.most_waiting = 3}};
  constexpr int clients = 8;
  std::latch start{clients};
  std::vector<std::future<std::string>> differences;
  differences.reserve(clients);
  for (int client = 0; client < clients; ++client) {
    const auto x = random_normal(0, 1, {1 + client % 2, 1 + client % 3, 5}).to(D{});
    differences.push_back(std::async(std::launch::async, [&, x, expected = model.forward(x)] {
      start.arrive_and_wait();
      std::string found;
      for (int i = 0; i < 50; ++i)
        found += difference(i % 2 == 0 ? server.predict(x) : server.submit(x).get(), expected);
      return found;
    }));
  }
  for (auto& found : differences) CHECK(found.get() == "");
  CHECK_REJECTS(server.predict(ones({}, D{})), "batch axis");
}

TEST_CASE("metrics count each step, and their percentiles are ordered") {
  Gate gate;
  gate.passes.release(100);
  const Predictor predictor{gate.model(), Numbers{}};
  CHECK(predictor.metrics().inference.count == 0);
  CHECK(predictor.batch_predict(std::vector<std::string>{"1", "2", "3"}) ==
        std::vector<float>{2, 4, 6});
  const auto [before, model, after] = predictor.metrics();
  CHECK((before.count == 3 && model.count == 1 && after.count == 3));
  CHECK((before.p50 > 0 && before.p50 <= before.p90 && before.p90 <= before.p99));
  CHECK(model.p50 / model.mean == doctest::Approx(1).epsilon(0.07).scale(0));
  CHECK(text(predictor.metrics()).find("inference: 1 calls") != std::string::npos);
}
