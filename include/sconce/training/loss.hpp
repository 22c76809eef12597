#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <sconce/training/scoring.hpp>
#include <utility>

namespace sconce {

/// A function of `(predictions, labels)`, both `NDArray`s or both `NDList`s, that gives the mean
/// loss of the batch as an array of one element.
template <class L>
concept Loss = std::copy_constructible<L> && detail::Scores<L>;

namespace detail {

using AnyLoss = std::function<at::Tensor(const Tensors& predictions, const Tensors& labels)>;

template <Loss L>
AnyLoss erase_loss(L loss) {
  return [loss = std::move(loss)](const Tensors& predictions, const Tensors& labels) {
    return score("The loss", loss, predictions, labels);
  };
}

/// How much a batch's loss counts among others: by its records, unless its mean divides by
/// something else, such as the labels that are not ignored.
struct Share {
  std::int64_t records = 1;
  std::optional<double> divisor{};

  [[nodiscard]] double weight() const { return divisor.value_or(static_cast<double>(records)); }
};

using LossDivisor = std::function<std::optional<double>(const Tensors&, const Tensors&)>;

template <Loss L>
LossDivisor divisor_of(const L& loss) {
  if constexpr (requires(at::Tensor tensor) { loss.divisor(tensor, tensor); }) {
    return [loss](const Tensors& predictions, const Tensors& labels) {
      return loss.divisor(predictions.front(), labels.front());
    };
  } else {
    return [](const Tensors& /*predictions*/, const Tensors& /*labels*/) { return std::nullopt; };
  }
}

/// The base of library losses, whose logic is `Derived::compute(predictions, labels)` on tensors.
template <class Derived>
class LossFunction {
 public:
  template <Device D, Device Labels>
  NDArray<D> operator()(const NDArray<D>& predictions, const NDArray<Labels>& labels) const {
    const auto& self = static_cast<const Derived&>(*this);
    return NDArray<D>{call<D>(
        Derived::name, [&](auto& p, auto& y) { return self.compute(p, y); }, predictions, labels)};
  }
};

}  // namespace detail
}  // namespace sconce
