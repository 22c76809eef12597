#pragma once

#include <cstddef>
#include <optional>
#include <sconce/model/model.hpp>
#include <sconce/training/loss.hpp>
#include <utility>
#include <vector>

namespace sconce {

/// How one term enters a `CompositeLoss`.
struct TermOptions {
  double weight = 1;
  /// Gives the term only this output and the label at the same place, instead of all.
  std::optional<std::size_t> output{};
};

/// A weighted sum of losses: `CompositeLoss{}.add(L1Loss{}).add(HingeLoss{}, {.weight = 0.1})`.
class CompositeLoss {
 public:
  template <Loss L>
  CompositeLoss& add(L loss, TermOptions options = {}) {
    detail::OptionCheck{"CompositeLoss"}.non_negative("weight", options.weight);
    terms_.emplace_back(detail::erase_loss(std::move(loss)), options);
    return *this;
  }

  template <Device D>
  NDArray<D> operator()(const NDList<D>& predictions, const NDList<D>& labels) const {
    return NDArray<D>{compute(detail::untagged<D>(predictions), detail::untagged<D>(labels))};
  }

 private:
  [[nodiscard]] at::Tensor compute(const detail::Tensors& predictions,
                                   const detail::Tensors& labels) const {
    if (terms_.empty()) detail::reject("CompositeLoss: expected a term, got none");
    at::Tensor total;
    for (const auto& [loss, options] : terms_) {
      const auto output = options.output;
      if (output && *output >= std::min(predictions.size(), labels.size())) {
        detail::reject("CompositeLoss: expected an output and a label at index ", *output, ", got ",
                       predictions.size(), " outputs and ", labels.size(), " labels");
      }
      const at::Tensor term =
          output ? loss({predictions[*output]}, {labels[*output]}) : loss(predictions, labels);
      if (total.defined()) {
        total = total.add(term, options.weight);
      } else {
        total = options.weight == 1 ? term : term.mul(options.weight);
      }
    }
    return total;
  }

  std::vector<std::pair<detail::AnyLoss, TermOptions>> terms_;
};

/// `l1` times the sum of |w| plus `l2` times the sum of w^2, over the parameters that pass
/// `filter`.
struct PenaltyOptions {
  double l1 = 0;
  double l2 = 0;
  ParameterFilter filter = ParameterType::weight;
};

/// A loss on a model's own weights, as a term of a `CompositeLoss`. It is DJL's L1WeightDecay,
/// L2WeightDecay and ElasticNetWeightDecay.
class WeightPenalty {
 public:
  template <Device D>
  WeightPenalty(const Model<D>& model, PenaltyOptions options)
      : network_{model.network()}, options_{std::move(options)} {
    const detail::OptionCheck check{"WeightPenalty"};
    check.non_negative("l1", options_.l1);
    check.non_negative("l2", options_.l2);
    network_->parameters().check("WeightPenalty", options_.filter);
  }

  template <Device D>
  NDArray<D> operator()(const NDList<D>& /*predictions*/, const NDList<D>& /*labels*/) const {
    return NDArray<D>{compute()};
  }

 private:
  [[nodiscard]] at::Tensor compute() const {
    at::Tensor total = at::zeros({}, network_->device());
    for (const Parameter& parameter : network_->parameters().list()) {
      if (!parameter.learned() || !options_.filter(parameter)) continue;
      if (options_.l1 > 0) total = total.add(parameter.tensor().abs().sum(), options_.l1);
      if (options_.l2 > 0) total = total.add(parameter.tensor().square().sum(), options_.l2);
    }
    return total;
  }

  std::shared_ptr<const detail::Network> network_;
  PenaltyOptions options_;
};

}  // namespace sconce
