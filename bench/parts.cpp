// Optimizer steps, losses with their gradients, and evaluators.

#include <memory>

#include "networks.hpp"
#include "pairs.hpp"

namespace bench {
namespace {

using namespace sconce;
using torch::Tensor;
namespace F = torch::nn::functional;
namespace optim = torch::optim;

/// PyTorch's rule in ATen, as LibTorch has no Adadelta.
class PlainAdadelta {
 public:
  PlainAdadelta(std::vector<Tensor> weights, double rho) : weights_{std::move(weights)}, rho_{rho} {
    for (const Tensor& w : weights_)
      averages_.emplace_back(torch::zeros_like(w), torch::zeros_like(w));
  }

  void step() {
    const torch::NoGradGuard unrecorded;
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      const auto& [squares, changes] = averages_[i];
      const Tensor& g = weights_[i].grad();
      squares.mul_(rho_).addcmul_(g, g, 1 - rho_);
      const Tensor change = changes.add(1e-6).sqrt_().div_(squares.add(1e-6).sqrt_()).mul_(g);
      changes.mul_(rho_).addcmul_(change, change, 1 - rho_);
      weights_[i].sub_(change);
    }
  }

 private:
  std::vector<Tensor> weights_;
  std::vector<std::pair<Tensor, Tensor>> averages_;
  double rho_;
};

/// SGD after one of LibTorch's two ways to clip.
struct ClippedSgd {
  ClippedSgd(const std::vector<Tensor>& all, bool by_norm)
      : weights{all}, sgd{all, 1e-3}, by_norm{by_norm} {}

  void step() {
    if (by_norm) {
      torch::nn::utils::clip_grad_norm_(weights, 1);
    } else {
      torch::nn::utils::clip_grad_value_(weights, 1);
    }
    sgd.step();
  }

  std::vector<Tensor> weights;
  optim::SGD sgd;
  bool by_norm;
};

TrainingConfig with(const auto& optimizer) {
  return TrainingConfig{MseLoss{}}.optimizer(optimizer);
}

/// Steps with gradients that are there already. `layers` square layers have twice as many tensors.
template <class Theirs>
void add_optimizer(Works& works, const std::string& name, const TrainingConfig& ours,
                   const auto& options) {
  for (const auto& [layers, width, label] :
       {std::tuple{100, 16, "200_small"}, {2, 2048, "4_large"}}) {
    const Network network = mlp(std::vector<std::int64_t>(layers + 1, width));
    const auto stepper = [](const std::vector<Tensor>& weights,
                            const std::function<void()>& step) -> Run {
      set_seed(2);
      std::vector<Tensor> gradients(weights.size());
      std::ranges::transform(weights, gradients.begin(),
                             [](const Tensor& w) { return torch::randn_like(w); });
      return [=] {
        for (std::size_t i = 0; i < weights.size(); ++i) weights[i].mutable_grad() = gradients[i];
        step();
        return weights.front();
      };
    };
    works.push_back({.name = "optimizer/" + name + '/' + label,
                     .sconce =
                         [=] {
                           Model<> model = network.model();
                           std::vector<Tensor> weights;
                           for (const Parameter& parameter : model.parameters())
                             weights.push_back(parameter.tensor());
                           return stepper(weights, [trainer = std::make_shared<Trainer<Cpu>>(
                                                        model, ours)] { trainer->step(); });
                         },
                     .plain =
                         [=] {
                           const std::vector<Tensor> weights = network.twin()->parameters();
                           return stepper(weights, [optimizer = std::make_shared<Theirs>(
                                                        weights, options)] { optimizer->step(); });
                         }});
  }
}

void add_loss(Works& works, const std::string& name, const auto& ours, const auto& theirs) {
  const auto gradient = [](const Tensor& predictions, const auto& loss) {
    const Tensor leaf = predictions.detach().requires_grad_();
    loss(leaf).backward();
    return leaf.grad();
  };
  add_pair(
      works, "loss/" + name,
      [=](const HostArray& p, const HostArray& y) {
        return HostArray{gradient(
            p.tensor(), [&](const Tensor& leaf) { return ours(HostArray{leaf}, y).tensor(); })};
      },
      [=](const Tensor& p, const Tensor& y) {
        return gradient(p, [&](const Tensor& leaf) { return theirs(leaf, y); });
      });
}

Tensor classes_for(const Tensor& scores) { return torch::arange(scores.size(0)); }

void add_losses(Works& works) {
  for (const double smoothing : {0.0, 0.1}) {
    add_loss(
        works, smoothing == 0 ? "SoftmaxCrossEntropy" : "SmoothedCrossEntropy",
        [loss = SoftmaxCrossEntropyLoss{{.label_smoothing = smoothing}}](const auto& p, auto& y) {
          return loss(p, HostArray{classes_for(y.tensor())});
        },
        [=](auto& p, auto& y) {
          return F::cross_entropy(p, classes_for(y),
                                  F::CrossEntropyFuncOptions{}.label_smoothing(smoothing));
        });
  }
  add_loss(works, "L1", L1Loss{}, [](auto& p, auto& y) { return F::l1_loss(p, y); });
  add_loss(works, "Mse", MseLoss{}, [](auto& p, auto& y) { return F::mse_loss(p, y); });
  add_loss(works, "Huber", HuberLoss{}, [](auto& p, auto& y) { return F::huber_loss(p, y); });
  add_loss(works, "SigmoidBinaryCrossEntropy", SigmoidBinaryCrossEntropyLoss{},
           [](auto& p, auto& y) { return F::binary_cross_entropy_with_logits(p, y); });
  add_loss(works, "KlDivergence", KlDivergenceLoss{}, [](auto& p, auto& y) {
    return F::kl_div(p, y, F::KLDivFuncOptions{}.reduction(torch::kBatchMean));
  });
}

/// Losses whose twins are formulas, or take more than two arrays.
void add_formula_losses(Works& works) {
  add_loss(works, "L2", L2Loss{}, [](auto& p, auto& y) { return F::mse_loss(p, y) * 0.5; });
  add_loss(works, "Hinge", HingeLoss{}, [](auto& p, auto& y) { return (1 - y * p).relu().mean(); });
  add_loss(works, "QuantileL1", QuantileL1Loss{0.3}, [](auto& p, auto& y) {
    return ((p - y) * (y.le(p).to(at::kFloat) - 0.3)).abs().mean() * 2;
  });
  add_loss(
      works, "Composite",
      [loss = CompositeLoss{}.add(L1Loss{}).add(MseLoss{}, {.weight = 0.1})](
          const auto& p, auto& y) { return loss(NDList{p}, NDList{y}); },
      [](auto& p, auto& y) { return F::l1_loss(p, y) + 0.1 * F::mse_loss(p, y); });
  add_loss(
      works, "IgnoringCrossEntropy",
      [loss = SoftmaxCrossEntropyLoss{{.ignore_index = 3}}](const auto& p, auto& y) {
        return loss(p, HostArray{classes_for(y.tensor())});
      },
      [](auto& p, auto& y) {
        return F::cross_entropy(p, classes_for(y), F::CrossEntropyFuncOptions{}.ignore_index(3));
      });
  const auto operands = [](const Tensor& p) {
    return std::tuple{p.view({-1, 4, p.size(1)}), classes_for(p).view({-1, 4}),
                      torch::full({p.size(0) / 4}, 3)};
  };
  add_loss(
      works, "MaskedCrossEntropy",
      [=](const HostArray& p, auto& /*y*/) {
        const auto [scores, targets, lengths] = operands(p.tensor());
        return MaskedSoftmaxCrossEntropyLoss{}(NDList{HostArray{scores}},
                                               NDList{HostArray{targets}, HostArray{lengths}});
      },
      [=](const Tensor& p, auto& /*y*/) {
        const auto [scores, targets, lengths] = operands(p);
        const Tensor each = F::cross_entropy(scores.flatten(0, 1), targets.flatten(),
                                             F::CrossEntropyFuncOptions{}.reduction(torch::kNone));
        return (each * torch::arange(4).lt(lengths.unsqueeze(1)).flatten()).mean();
      });
}

void add_ctc(Works& works) {
  const auto operands = [](const Tensor& p) {
    const std::int64_t steps = p.size(1) / 4;
    return std::tuple{p.view({-1, steps, 4}), torch::arange(p.size(0) * 2).view({-1, 2}) % 3 + 1,
                      torch::full({p.size(0)}, 2)};
  };
  add_loss(
      works, "Ctc",
      [=](const HostArray& p, auto& /*y*/) {
        const auto [scores, targets, lengths] = operands(p.tensor());
        return CtcLoss{}(NDList{HostArray{scores}}, NDList{HostArray{targets}, HostArray{lengths}});
      },
      [=](const Tensor& p, auto& /*y*/) {
        const auto [scores, targets, lengths] = operands(p);
        return F::ctc_loss(scores.log_softmax(2).transpose(0, 1), targets,
                           torch::full_like(lengths, scores.size(1)), lengths);
      });
}

/// One batch and its figure. LibTorch has no evaluators, so the twins are the formulas.
void add_evaluators(Works& works) {
  const auto add = [&](const std::string& name, const auto& fresh, const auto& labels,
                       const auto& formula) {
    add_pair(
        works, "evaluator/" + name,
        [=](const HostArray& p, const HostArray& y) {
          auto evaluator = fresh;
          evaluator.update(p, HostArray{labels(y.tensor())});
          return HostArray{torch::scalar_tensor(1 + evaluator.value())};
        },
        [=](const Tensor& p, const Tensor& y) {
          return torch::scalar_tensor(1 + formula(p, labels(y)).template item<double>());
        });
  };
  add("Accuracy", Accuracy{}, classes_for,
      [](const Tensor& p, const Tensor& y) { return p.argmax(1).eq(y).to(at::kFloat).mean(); });
  add("TopKAccuracy", TopKAccuracy{5}, classes_for, [](const Tensor& p, const Tensor& y) {
    return std::get<1>(p.topk(5)).eq(y.unsqueeze(1)).any(1).to(at::kFloat).mean();
  });
  add("F1", F1Score{}, classes_for, [](const Tensor& p, const Tensor& y) {
    const Tensor chosen = p.argmax(1);
    const auto count = [&](const Tensor& classes) { return classes.bincount({}, p.size(1)); };
    return (2 * count(y.masked_select(chosen.eq(y))) / (count(chosen) + count(y))).nanmean();
  });
  add("RMSE", RootMeanSquaredError{}, std::identity{},
      [](const Tensor& p, const Tensor& y) { return (p - y).square().mean().sqrt(); });
}

}  // namespace

void add_parts(Works& works) {
  add_optimizer<optim::SGD>(works, "Sgd", with(Sgd{}), optim::SGDOptions{1e-3});
  add_optimizer<optim::SGD>(works, "Nag", with(Nag{}),
                            optim::SGDOptions{1e-3}.momentum(0.9).nesterov(true));
  add_optimizer<optim::Adam>(works, "Adam", with(Adam{}), optim::AdamOptions{});
  add_optimizer<optim::AdamW>(works, "AdamW", with(AdamW{}), optim::AdamWOptions{});
  add_optimizer<optim::Adagrad>(works, "Adagrad", with(Adagrad{}), optim::AdagradOptions{});
  add_optimizer<optim::RMSprop>(works, "RmsProp", with(RmsProp{}), optim::RMSpropOptions{});
  add_optimizer<PlainAdadelta>(works, "Adadelta", with(Adadelta{}), 0.9);
  add_optimizer<ClippedSgd>(works, "clip_norm", with(Sgd{}).clip_norm(1), true);
  add_optimizer<ClippedSgd>(works, "clip_value", with(Sgd{}).clip_value(1), false);
  add_losses(works);
  add_formula_losses(works);
  add_ctc(works);
  add_evaluators(works);
}

}  // namespace bench
