// The fused steps on images, beside ATen in float64, over seeded random shapes.

#include <sconce/plan/convolution_step.hpp>
#include <sconce/plan/join.hpp>
#include <set>

#include "support.hpp"

using namespace sconce;
using namespace testing;
using plan::Activation;

namespace {

bool sometimes(std::int64_t one_in = 2) { return pick(1, one_in) == 1; }

std::int64_t any_channels() {
  return sometimes(3) ? pick(1, 9) : pick(10, sometimes(4) ? 150 : 40);
}

/// The same values as planes, with channels innermost, as a slice of those, or with gaps.
at::Tensor in_any_layout(const at::Tensor& x) {
  const auto last = [](const at::Tensor& t) {
    return t.contiguous(at::MemoryFormat::ChannelsLast);
  };
  switch (pick(0, 4)) {
    case 0: return x;
    case 1: return strided(x);
    case 2: return last(torch::cat({x.narrow(1, 0, 1), x}, 1)).narrow(1, 1, x.size(1));
    default: return last(x);
  }
}

void spoil(const at::Tensor& x) {
  for (const float value : {NAN, INFINITY, -INFINITY}) {
    if (sometimes()) x.view(-1)[pick(0, x.numel() - 1)] = value;
  }
}

/// Operations that must all be fused, and what they mean in ATen.
struct Steps {
  plan::Operations operations;
  std::vector<std::function<at::Tensor(const at::Tensor&)>> meanings;
  std::vector<at::Tensor> leaves;
  at::Tensor addend;
  std::string words;

  at::Tensor leaf(const at::Tensor& values) { return leaves.emplace_back(values); }
  static at::Tensor wide(const at::Tensor& x) { return x.defined() ? x.to(at::kDouble) : x; }

  void convolve(std::int64_t channels, std::int64_t filters, const kernels::Window& w,
                std::int64_t groups) {
    const at::Tensor weight = leaf(
        in_any_layout(torch::randn({filters, channels / groups, w.down.kernel, w.across.kernel})));
    const at::Tensor bias = sometimes() ? leaf(torch::randn({filters})) : at::Tensor{};
    operations.push_back(
        {plan::Convolution{weight, bias, w, groups}, {}, &plan::ConvolutionStep::take});
    meanings.emplace_back([=](const at::Tensor& x) {
      return torch::conv2d(x, wide(weight), wide(bias), {w.down.stride, w.across.stride},
                           {w.down.padding, w.across.padding}, {w.down.dilation, w.across.dilation},
                           groups);
    });
    note(w, text("conv ", filters, '/', groups));
  }

  /// Returns the running statistics, as the step's and as ATen's.
  std::pair<at::Tensor, at::Tensor> normalize(std::int64_t channels, bool learning) {
    const bool affine = !sometimes(4);
    const at::Tensor weight = affine ? leaf(torch::randn({channels})) : at::Tensor{};
    const at::Tensor bias = leaf(torch::randn({channels}));
    const at::Tensor ours =
        torch::stack({torch::randn({channels}), torch::rand({channels}) * 4 + 0.1});
    const at::Tensor theirs = wide(ours);
    const at::Tensor batches = learning ? torch::zeros({}, at::kLong) : at::Tensor{};
    operations.push_back({plan::Norm{weight, bias, ours[0], ours[1], 1e-3, 0.3, batches},
                          {},
                          &plan::ChannelStep::take});
    meanings.emplace_back([=](const at::Tensor& x) {
      return torch::batch_norm(x, wide(weight), wide(bias), theirs[0], theirs[1], learning, 0.3,
                               1e-3, false);
    });
    words += learning ? " batch norm" : " norm";
    return {ours, theirs};
  }

  void add(const at::Tensor& values) {
    addend = leaf(in_any_layout(values));
    operations.push_back({plan::Add{}});
    meanings.emplace_back([term = addend](const at::Tensor& x) { return x + wide(term); });
    words += " add";
  }

  void activate(Activation kind) {
    operations.push_back({kind});
    meanings.emplace_back([=](const at::Tensor& x) {
      if (kind == Activation::silu) return torch::silu(x);
      return kind == Activation::relu ? x.relu() : torch::relu6(x);
    });
    words += text(" activation ", static_cast<int>(kind));
  }

  void pool(const at::Tensor& x) {
    const auto axis = [](std::int64_t size) {
      const std::int64_t kernel = pick(1, std::min<std::int64_t>(size, 5));
      return kernels::WindowAxis{kernel, sometimes() ? kernel : pick(1, 4), pick(0, kernel / 2), 1};
    };
    const kernels::Window w{axis(x.size(2)), axis(x.size(3))};
    const bool ceil_mode = sometimes();
    operations.push_back({plan::MaxPool{w, ceil_mode}, {}, &plan::ChannelStep::take});
    meanings.emplace_back([=](const at::Tensor& in) {
      return torch::max_pool2d(in, {w.down.kernel, w.across.kernel},
                               {w.down.stride, w.across.stride}, {w.down.padding, w.across.padding},
                               1, ceil_mode);
    });
    note(w, ceil_mode ? "ceil pool" : "pool");
  }

  void note(const kernels::Window& window, const std::string& name) {
    words += ' ' + name;
    for (const auto& a : {window.down, window.across})
      words += text(' ', Shape{a.kernel, a.stride, a.padding, a.dilation});
  }

  /// An operation that is not fused has no `plain` to fall back on, and throws.
  [[nodiscard]] at::Tensor fused(const at::Tensor& x, const plan::Runtime& runtime = {}) const {
    return plan::run(operations, {x}, runtime, addend).front();
  }

  [[nodiscard]] at::Tensor plain(const at::Tensor& input) const {
    at::Tensor x = wide(input).contiguous();
    for (const auto& meaning : meanings) x = meaning(x);
    return x.to(at::kFloat);
  }

  /// Some leaves want no gradient. Sums that should be 0 are noise, so all are on one scale.
  void check_gradients(const at::Tensor& x) {
    std::vector<at::Tensor> wanted;
    leaves.push_back(x);
    for (const at::Tensor& each : leaves) {
      if (!sometimes(4) || (wanted.empty() && each.is_same(x)))
        wanted.push_back(each.requires_grad_());
    }
    const at::Tensor actual = fused(x);
    const at::Tensor expected = plain(x);
    CHECK_CLOSE(actual, expected, 2e-5);
    const at::Tensor slope = in_any_layout(torch::randn(expected.sizes()));
    const at::Tensor before = slope.clone();
    const auto gradients = [&](const at::Tensor& y) {
      std::vector<at::Tensor> all = torch::autograd::grad({y}, wanted, {slope});
      for (at::Tensor& each : all) each = each.flatten();
      all.push_back(torch::ones({1}));
      return torch::cat(all);
    };
    CHECK_CLOSE(gradients(actual), gradients(expected), 5e-5);
    CHECK(slope.equal(before));
  }
};

/// Adds a convolution, and returns an input for it.
at::Tensor any_convolution(Steps& steps) {
  const bool three_by_three = sometimes(3);
  const auto axis = [&] {
    if (three_by_three) return kernels::WindowAxis{3, sometimes(5) ? 2 : 1, pick(0, 2), 1};
    const std::int64_t kernel = pick(1, sometimes(4) ? 7 : 3);
    return kernels::WindowAxis{kernel, pick(1, 2) + pick(0, kernel) / 3, pick(0, kernel),
                               sometimes(4) ? pick(2, 3) : 1};
  };
  const kernels::Window window{axis(), axis()};
  const std::int64_t room = std::array{3, 9, 40}[pick(0, 2)];
  const auto size = [room](const kernels::WindowAxis& a) {
    return std::max<std::int64_t>(a.dilation * (a.kernel - 1) + 1 - 2 * a.padding, 1) +
           pick(0, room);
  };
  std::int64_t groups = 1;
  std::int64_t channels = any_channels();
  std::int64_t filters = any_channels();
  if (sometimes(5)) {
    groups = filters = channels;
  } else if (sometimes(5)) {
    groups = pick(2, 5);
    channels = groups * pick(1, 9);
    filters *= groups;
  }
  steps.convolve(channels, filters, window, groups);
  return torch::randn({pick(1, 4), channels, size(window.down), size(window.across)});
}

}  // namespace

TEST_SUITE_BEGIN("kernels");

TEST_CASE(
    "a convolution with its norm, addition and activation equals ATen's, whatever the threads") {
  torch::manual_seed(1);
  std::set<std::string> methods;
  for (int round = 0; round < 1000; ++round) {
    Steps steps;
    at::Tensor x = any_convolution(steps);
    const at::Tensor example = steps.plain(x);
    if (sometimes()) steps.normalize(example.size(1), false);
    const std::int64_t addition = pick(0, 2);
    if (addition == 1) steps.add(torch::randn_like(example));
    if (!sometimes(4)) steps.activate(static_cast<Activation>(pick(1, 3)));
    if (addition == 2) steps.add(torch::randn_like(example));
    // The error follows the size of the sums, which an activation may cut off.
    const double tolerance =
        1e-5 *
        std::max(
            1.0,
            (example.abs().max() / steps.plain(x).abs().max()).nan_to_num(1, 1).item<double>());
    if (sometimes(4)) spoil(x);
    x = in_any_layout(x);
    INFO(round, steps.words, " of ", sconce::detail::describe(x));

    plan::Prepared prepared;
    plan::StepLog log;
    const plan::Runtime runtime{.prepared = sometimes() ? &prepared : nullptr, .log = &log};
    const at::Tensor before = x.clone();
    const at::Tensor actual = steps.fused(x, runtime);
    CHECK_CLOSE(actual, steps.plain(x), 4 * tolerance);
    CHECK_CLOSE(x, before, 0);
    const Threads threads{static_cast<int>(pick(1, 7))};
    CHECK_CLOSE(steps.fused(x, runtime), actual, 0);
    const std::string& line = log.lines.front();
    methods.insert(line.substr(line.find('['), line.find(']') - line.find('[') + 1));
  }
  CHECK(methods ==
        std::set<std::string>{"[direct]", "[Winograd 2x2]", "[Winograd 4x4]", "[depthwise]"});
}

TEST_CASE("a convolution's gradients equal ATen's") {
  torch::manual_seed(2);
  for (int round = 0; round < 600; ++round) {
    const Threads threads{static_cast<int>(pick(1, 5))};
    Steps steps;
    const at::Tensor x = in_any_layout(any_convolution(steps));
    INFO(round, steps.words, " of ", sconce::detail::describe(x));
    steps.check_gradients(x);
  }
}

TEST_CASE("convolutions too large for one batch of rows, tiles or images equal ATen's") {
  torch::manual_seed(3);
  for (const auto& [channels, filters, stride, side, batch] :
       std::vector<std::array<std::int64_t, 5>>{
           {3, 20, 2, 150, 7}, {130, 90, 1, 30, 3}, {70, 300, 2, 21, 9}, {16, 5, 1, 1, 700}}) {
    Steps steps;
    steps.convolve(channels, filters, {{3, stride, 1, 1}, {3, stride, 1, 1}}, 1);
    INFO(steps.words);
    steps.check_gradients(torch::randn({batch, channels, side, side}));
  }
}

TEST_CASE(
    "a norm, an addition, an activation and pooling equal ATen's, with gradients and statistics") {
  torch::manual_seed(4);
  for (int round = 0; round < 300; ++round) {
    const Threads threads{static_cast<int>(pick(1, 5))};
    // Whole numbers tie often, and keep clear of an activation's corners unless they are on them.
    at::Tensor x =
        torch::randint(-8, 9, {pick(2, 4), any_channels(), pick(2, 24), pick(2, 24)}, at::kFloat);
    const bool spoiled = sometimes(5);
    if (spoiled) spoil(x);
    x = x.contiguous(at::MemoryFormat::ChannelsLast);
    Steps steps;
    std::pair<at::Tensor, at::Tensor> statistics{x, x};
    if (!sometimes(4)) {
      statistics = steps.normalize(x.size(1), !spoiled && !sometimes(3));
      if (sometimes(3)) steps.add(torch::randint_like(x, -2, 3));
      if (!sometimes(4)) steps.activate(sometimes() ? Activation::relu : Activation::relu6);
    }
    if (steps.operations.empty() || (!steps.addend.defined() && sometimes())) steps.pool(x);
    INFO(round, steps.words, " of ", sconce::detail::describe(x));
    if (spoiled || sometimes(4)) {
      CHECK_CLOSE(steps.fused(x), steps.plain(x));
    } else {
      steps.check_gradients(x);
    }
    CHECK_CLOSE(statistics.first, statistics.second.to(at::kFloat));
  }
}

TEST_CASE("a batch's variance survives a mean that is far larger") {
  torch::manual_seed(5);
  Steps steps;
  const auto [ours, theirs] = steps.normalize(5, true);
  const at::Tensor x =
      (torch::randn({3, 5, 40, 40}) + 3000).contiguous(at::MemoryFormat::ChannelsLast);
  CHECK_CLOSE(steps.fused(x), steps.plain(x), 1e-3);
  CHECK_CLOSE(ours[1], theirs[1].to(at::kFloat));
}

TEST_CASE("the fused SiLU is right over the whole range of floats") {
  const at::Tensor sizes =
      torch::cat({torch::linspace(0, 100, 4001), torch::logspace(-30, 38, 200)});
  const at::Tensor x = torch::cat({sizes, -sizes}).view({1, 1, 2, -1});
  const plan::Operations operations{
      {plan::Convolution{torch::ones({1, 1, 1, 1}), {}, {}}, {}, &plan::ConvolutionStep::take},
      {Activation::silu}};
  // Far below 0, rounding the exponent costs a few parts in a million.
  CHECK(torch::allclose(plan::run(operations, {x}, {}).front(),
                        torch::silu(x.to(at::kDouble)).to(at::kFloat), 1e-5, 1e-34));
}

TEST_CASE("the fused steps on images have gradients of gradients") {
  torch::manual_seed(6);
  for (const bool learning : {false, true}) {
    Steps steps;
    const at::Tensor x = torch::randn({2, 3, 6, 6}).requires_grad_();
    steps.convolve(3, 4, {{3, 1, 1, 1}, {3, 1, 1, 1}}, 1);
    steps.normalize(4, learning);
    steps.activate(Activation::relu);
    steps.pool(x);
    const at::Tensor weight = steps.leaves.front().requires_grad_();
    const auto penalty = [&](const at::Tensor& y) {
      const at::Tensor slope =
          torch::autograd::grad({y.square().sum()}, {x}, {}, true, true).front();
      return torch::autograd::grad({slope.square().sum()}, {weight}).front();
    };
    CHECK_CLOSE(penalty(steps.fused(x)), penalty(steps.plain(x)), 1e-4);
  }
}

TEST_CASE("joining channels equals cat, and changing the layout changes no value") {
  torch::manual_seed(7);
  for (int round = 0; round < 60; ++round) {
    std::vector<at::Tensor> parts(pick(1, 3));
    const std::array sizes{pick(1, 3), pick(1, 30), pick(1, 30)};
    for (at::Tensor& part : parts)
      part = in_any_layout(torch::randn({sizes[0], any_channels(), sizes[1], sizes[2]}));
    CHECK_CLOSE(plan::join(parts, 1, {}), torch::cat(parts, 1), 0);
    for (const auto layout : {at::MemoryFormat::Contiguous, at::MemoryFormat::ChannelsLast}) {
      const at::Tensor moved = plan::in_layout(parts[0], layout, {});
      CHECK(moved.is_contiguous(layout));
      CHECK_CLOSE(moved, parts[0], 0);
    }
  }
}

TEST_SUITE_END();
