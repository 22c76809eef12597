// The suite "kernels" runs again for each instruction set.

#include <ATen/autocast_mode.h>

#include <sconce/plan/cross_entropy.hpp>
#include <sconce/plan/run.hpp>

#include "twins.hpp"

using namespace sconce;
using namespace testing;
using torch::autograd::grad;

namespace {

/// Linear layers as plan operations, and the same in plain ATen.
struct Chain {
  std::vector<at::Tensor> weights, biases;
  std::vector<bool> relus;
  sconce::detail::BlockLabel label{"Linear"};

  void add(at::Tensor weight, at::Tensor bias, bool relu) {
    weights.push_back(std::move(weight));
    biases.push_back(std::move(bias));
    relus.push_back(relu);
  }

  [[nodiscard]] at::Tensor fused(const at::Tensor& x, plan::Prepared* prepared = nullptr) const {
    plan::Operations operations;
    for (std::size_t i = 0; i < weights.size(); ++i) {
      operations.push_back(
          {plan::Linear{weights[i], biases[i], &label}, {}, &plan::DenseChain::take});
      if (relus[i]) operations.push_back(plan::operation_of(plan::Activation::relu));
    }
    return plan::run(operations, {x}, {.prepared = prepared}).front();
  }

  [[nodiscard]] at::Tensor plain(at::Tensor x) const {
    for (std::size_t i = 0; i < weights.size(); ++i) {
      x = torch::linear(x, weights[i], biases[i]);
      if (relus[i]) x = x.relu();
    }
    return x;
  }
};

at::Tensor tracked(at::IntArrayRef sizes) { return torch::randn(sizes).requires_grad_(); }

Chain two_layers() {
  Chain chain;
  chain.add(tracked({7, 5}), tracked({7}), true);
  chain.add(tracked({3, 7}), tracked({3}), false);
  return chain;
}

/// Small whole numbers add up exactly in any order, so results must be equal to the bit.
at::Tensor whole(at::IntArrayRef sizes) { return torch::randint(-2, 3, sizes, torch::kFloat); }

std::int64_t any_size() {
  return pick(0, 2) == 0 ? pick(1, 9) : pick(1, pick(0, 3) == 0 ? 700 : 140);
}

}  // namespace

TEST_SUITE_BEGIN("kernels");

TEST_CASE("the kernels in use are those of the instruction set that was asked for") {
  const std::map<std::string, kernels::InstructionSet> sets{
      {"AVX512", kernels::InstructionSet::avx512}, {"AVX2", kernels::InstructionSet::avx2}};
  const auto asked = sets.find(at::get_cpu_capability());
  CHECK(kernels::instruction_set() ==
        (asked == sets.end() ? kernels::InstructionSet::portable : asked->second));
  const std::string step = two_layers().fused(tracked({4, 5})).grad_fn()->name();
  CHECK((step == "sconce::DenseChainBackward") == kernels::are_optimized());
}

TEST_CASE("products equal ATen's for any sizes, layouts and number of threads") {
  for (int round = 0; round < 150; ++round) {
    const Threads threads{static_cast<int>(pick(1, 5))};
    const auto [rows, depth, columns] = std::array{any_size(), any_size(), any_size()};
    CAPTURE(round);
    const at::Tensor left = pick(0, 1) == 0 ? whole({rows, depth}) : whole({depth, rows}).t();
    const at::Tensor right =
        pick(0, 1) == 0 ? whole({depth, columns}) : whole({columns, depth}).t();
    const at::Tensor guarded = torch::full({rows * columns + 32}, 9.5);
    kernels::multiply({.left = {left.const_data_ptr<float>(), left.stride(0), left.stride(1)},
                       .right = {right.const_data_ptr<float>(), right.stride(0), right.stride(1)},
                       .out = guarded.data_ptr<float>() + 16,
                       .rows = rows,
                       .columns = columns,
                       .depth = depth});
    const at::Tensor margin = torch::full({16}, 9.5);
    CHECK_CLOSE(guarded, torch::cat({margin, left.mm(right).flatten(), margin}), 0);
  }
}

TEST_CASE("a dense chain equals ATen's with weights that it packs once") {
  for (int round = 0; round < 100; ++round) {
    const Threads threads{static_cast<int>(pick(1, 4))};
    const std::int64_t features = any_size();
    Chain chain;
    for (std::int64_t layer = pick(1, 3), width = features; layer > 0; --layer) {
      const std::int64_t inputs = std::exchange(width, any_size());
      chain.add(whole({width, inputs}), whole({width}), pick(0, 1) == 0);
    }
    plan::Prepared prepared;
    for (int call = 0; call < 2; ++call) {
      const at::Tensor x = whole({any_size(), features});
      CHECK_CLOSE(chain.fused(x, &prepared), chain.plain(x), 0);
    }
  }
}

TEST_CASE("a dense chain has ATen's outputs and gradients for any widths and frozen parts") {
  for (int round = 0; round < 100; ++round) {
    const Threads threads{static_cast<int>(pick(1, 4))};
    std::vector<at::Tensor> sources;
    const auto operand = [&](at::IntArrayRef sizes) {
      at::Tensor values = whole(sizes);
      if (pick(0, 3) > 0) sources.push_back(values.requires_grad_());
      return values;
    };
    std::int64_t width = any_size();
    const at::Tensor x =
        pick(0, 3) == 0 ? operand({pick(1, 4), pick(1, 9), width}) : operand({any_size(), width});
    Chain chain;
    for (std::int64_t layer = pick(1, 3); layer > 0; --layer) {
      const std::int64_t inputs = std::exchange(width, any_size());
      chain.add(operand({width, inputs}), pick(0, 2) > 0 ? operand({width}) : at::Tensor{},
                pick(0, 1) == 0);
    }
    CAPTURE(round);
    const at::Tensor actual = chain.fused(x);
    const at::Tensor expected = chain.plain(x);
    CHECK_CLOSE(actual, expected, 1e-6);
    if (sources.empty()) continue;
    const at::Tensor direction = strided(whole(expected.sizes()));
    const auto ours = grad({actual}, sources, {direction});
    const auto theirs = grad({expected}, sources, {direction});
    for (std::size_t i = 0; i < sources.size(); ++i) CHECK_CLOSE(ours[i], theirs[i], 1e-6);
  }
}

TEST_CASE("a dense chain passes NaN and infinity on as ATen does") {
  for (const std::int64_t rows : {3, 20}) {
    const Chain chain = two_layers();
    at::Tensor x = torch::randn({rows, 5});
    x[0][1] = NAN;
    x[1][4] = INFINITY;
    x.requires_grad_();
    CHECK_CLOSE(chain.fused(x), chain.plain(x));
    CHECK_CLOSE(grad({chain.fused(x).sum()}, {x})[0], grad({chain.plain(x).sum()}, {x})[0]);
  }
}

TEST_CASE("cross-entropy has ATen's value and gradient for any size and scale") {
  for (int round = 0; round < 60; ++round) {
    const std::int64_t rows = any_size();
    const std::int64_t classes = 1 + any_size();
    const at::Tensor scores =
        (torch::randn({rows, classes}) * std::pow(10, pick(-1, 3)) + pick(-50, 50))
            .requires_grad_();
    const at::Tensor labels = random_labels(classes, {rows});
    const at::Tensor actual =
        plan::cross_entropy(round % 2 == 0 ? scores : strided(scores), strided(labels));
    const at::Tensor expected =
        torch::cross_entropy_loss(scores.to(at::kDouble), labels).to(at::kFloat);
    // Both sides are offset, as a confident right answer leaves only rounding.
    CHECK_CLOSE(actual + 1, expected + 1);
    CHECK_CLOSE(grad({actual * 3}, {scores})[0] * rows + 1,
                grad({expected * 3}, {scores})[0] * rows + 1);
  }
}

TEST_CASE("cross-entropy treats infinite and NaN scores as ATen does") {
  for (const float special : {-INFINITY, INFINITY, NAN}) {
    for (const std::int64_t label : {0, 1}) {
      const at::Tensor scores = torch::tensor({{special, 1.0F, 2.0F}});
      const at::Tensor labels = torch::tensor({label});
      CHECK_CLOSE(plan::cross_entropy(scores, labels), torch::cross_entropy_loss(scores, labels));
    }
  }
}

TEST_CASE("accuracy agrees with argmax, ties and NaN included") {
  for (int round = 0; round < 60; ++round) {
    const std::int64_t classes = pick(2, 40);
    at::Tensor scores = whole({any_size() * 5, classes});
    scores.masked_fill_(torch::rand_like(scores) < 0.02, NAN);
    const at::Tensor labels = torch::where(torch::rand({scores.size(0)}) < 0.5, scores.argmax(1),
                                           random_labels(classes, {scores.size(0)}));
    Accuracy accuracy;
    accuracy.update(wrap(scores), wrap(labels));
    CHECK(accuracy.value() ==
          scores.argmax(1).eq(labels).sum().item<double>() / static_cast<double>(labels.size(0)));
  }
}

TEST_CASE("training gives the same bits on any number of threads") {
  const auto train = [](int count) {
    const Threads threads{count};
    set_seed(5);
    const ArrayDataset data{
        random_normal(0, 1, {300, 40}), wrap(random_labels(5, {300})), {.batch_size = 70}};
    Model model{"m", Sequential{Linear{90}, Relu{}, Linear{5}}};
    Trainer trainer{model, TrainingConfig{SoftmaxCrossEntropyLoss{}}};
    EasyTrain::fit(trainer, 2, data);
    return snapshot(model.parameters());
  };
  CHECK_CLOSE(train(3), train(1), kernels::are_optimized() ? 0 : 1e-5);
}

TEST_SUITE_END();

TEST_CASE("gradients of gradients go through fused steps, a weight used twice included") {
  Chain chain;
  const at::Tensor shared = tracked({5, 5});
  chain.add(shared, tracked({5}), true);
  chain.add(shared, {}, false);
  const at::Tensor x = tracked({6, 5});
  const at::Tensor labels = random_labels(5, {6});
  const auto penalty = [&](const at::Tensor& loss) {
    const auto first = grad({loss}, {x, shared}, {}, true, true);
    return grad({first[0].square().sum() + first[1].square().sum()}, {shared})[0];
  };
  CHECK_CLOSE(penalty(plan::cross_entropy(chain.fused(x), labels)),
              penalty(torch::cross_entropy_loss(chain.plain(x), labels)), 1e-4);
}

TEST_CASE("a fused step keeps autograd's rules") {
  Chain chain = two_layers();
  const at::Tensor x = tracked({6, 5});
  SUBCASE("a retained graph runs twice, and a freed one refuses") {
    const at::Tensor loss = chain.fused(x).sum();
    loss.backward({}, true);
    loss.backward();
    CHECK_CLOSE(x.grad(), 2 * grad({chain.plain(x).sum()}, {x})[0]);
    CHECK_THROWS_WITH(loss.backward(), doctest::Contains("second time"));
  }
  SUBCASE("an output may change in place unless backward needs it") {
    CHECK_CLOSE(grad({chain.fused(x).mul_(2).sum()}, {x})[0],
                grad({(chain.plain(x) * 2).sum()}, {x})[0]);
    chain.relus.back() = true;
    CHECK_THROWS_WITH(chain.fused(x).mul_(2).sum().backward(), doctest::Contains("inplace"));
  }
  SUBCASE("an unused graph is freed") {
    chain.relus.back() = true;
    const c10::weak_intrusive_ptr<c10::StorageImpl> memory =
        chain.fused(x).storage().getWeakStorageImpl();
    CHECK(memory.expired());
  }
  SUBCASE("autocast chooses the precision") {
    at::autocast::set_autocast_enabled(at::kCPU, true);
    const at::Tensor output = chain.fused(x);
    at::autocast::set_autocast_enabled(at::kCPU, false);
    at::autocast::clear_cache();
    CHECK(from_torch(output.scalar_type()) == DataType::bfloat16);
  }
}
