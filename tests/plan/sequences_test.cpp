// The fused steps of a transformer, beside their formulas in float64, over seeded random shapes.

#include <sconce/plan/attention.hpp>
#include <sconce/plan/layer_norm.hpp>

#include "support.hpp"

using namespace sconce;
using namespace testing;

namespace {

at::Tensor by_formula(const plan::Attention& a) {
  const std::int64_t width = a.query.size(2) / a.heads;
  std::vector<at::Tensor> heads;
  for (std::int64_t head = 0; head < a.heads; ++head) {
    const auto own = [&](const at::Tensor& x) {
      return x.narrow(2, head * width, width).to(at::kDouble);
    };
    const at::Tensor scores = own(a.query).matmul(own(a.key).mT()) / std::sqrt(width);
    heads.push_back(scores.softmax(2).matmul(own(a.value)));
  }
  return torch::cat(heads, 2).to(at::kFloat);
}

}  // namespace

TEST_SUITE_BEGIN("kernels");

TEST_CASE("attention equals its formula for any sizes and number of threads") {
  torch::manual_seed(1);
  for (int round = 0; round < 120; ++round) {
    const Threads threads{static_cast<int>(pick(1, 3))};
    const auto length = [] { return pick(1, pick(0, 3) == 0 ? 300 : 20); };
    const std::int64_t batch = pick(1, 3);
    const std::int64_t heads = pick(1, 5);
    const std::int64_t size = heads * pick(1, pick(0, 1) == 0 ? 70 : 9);
    const auto pair = torch::randn({batch, length(), 2 * size}).split(size, 2);
    // Large scores leave most weights at 0.
    const at::Tensor query = torch::randn({batch, length(), size}) * (round % 4 == 0 ? 30 : 1);
    if (round % 5 == 0) (round % 2 == 0 ? query : pair[0])[0][0][0] = NAN;
    const plan::Attention attention{query, pair[0], pair[1], heads};
    CAPTURE(round);
    if (size * query.size(1) * pair[0].size(1) < 1000)
      CHECK(plan::suits_kernels(attention) == kernels::are_optimized());
    CHECK_CLOSE(plan::attend(attention, {}), by_formula(attention), 5e-5);
  }
}

TEST_CASE("a layer norm equals its formula, with or without each operand and with a large mean") {
  torch::manual_seed(2);
  for (int round = 0; round < 128; ++round) {
    const Threads threads{static_cast<int>(pick(1, 3))};
    const std::vector<std::int64_t> sizes{pick(1, 4), pick(2, pick(0, 3) == 0 ? 3000 : 40)};
    const at::Tensor x = torch::randn({pick(1, 30), sizes[0], sizes[1]}) + (round / 64) * 1000;
    const auto perhaps = [&](int bit, at::IntArrayRef shape) {
      return (round & bit) != 0 ? torch::randn(shape) : at::Tensor{};
    };
    if (round % 7 == 0) x[0][0][1] = round % 2 == 0 ? NAN : INFINITY;
    const plan::LayerNorm norm{
        x, perhaps(1, x.sizes()), perhaps(2, sizes), perhaps(4, sizes), sizes, 1e-3};

    const at::Tensor sum = (norm.addend.defined() ? x + norm.addend : x).to(at::kDouble);
    const at::Tensor gap = sum - sum.mean({1, 2}, true);
    at::Tensor expected = gap / (gap.square().mean({1, 2}, true) + 1e-3).sqrt();
    if (norm.weight.defined()) expected = expected * norm.weight;
    if (norm.bias.defined()) expected = expected + norm.bias;
    CAPTURE(round);
    CHECK_CLOSE(plan::normalize(norm, {}), expected.to(at::kFloat));
  }
}

TEST_SUITE_END();
