#pragma once

#include <cstddef>
#include <cstdint>
#include <sconce/nn/layer.hpp>
#include <sconce/plan/join.hpp>
#include <sconce/plan/run.hpp>
#include <string>
#include <tuple>
#include <utility>

namespace sconce {

/// Gives its inputs back.
class Identity : public detail::ListLayer<Identity> {
 public:
  using LoweredType = Identity;

  Identity() : ListLayer{"Identity"} {}

  template <Device D>
  void lower(const detail::Pass& /*pass*/, plan::Operations& /*operations*/) const {}

 private:
  friend ListLayer;
  static detail::Tensors compute(const detail::Tensors& inputs, const detail::Pass& /*pass*/) {
    return inputs;
  }
};

/// Joins its inputs along `axis`.
class Concat : public detail::ListLayer<Concat> {
 public:
  explicit Concat(std::int64_t axis) : ListLayer{"Concat"}, axis_{axis} {}

 private:
  friend ListLayer;
  [[nodiscard]] detail::Tensors compute(const detail::Tensors& inputs,
                                        const detail::Pass& pass) const {
    return {plan::join(inputs, axis_, pass.runtime)};
  }
  std::int64_t axis_;
};

namespace detail {

inline at::Tensor sum_of_equals(const BlockLabel& label, const Tensors& terms) {
  const auto differs = [&](const at::Tensor& term) {
    return term.sizes() != terms.front().sizes();
  };
  if (terms.empty() || std::any_of(terms.begin(), terms.end(), differs)) {
    reject_in(label, "expected arrays of one shape to add, got ", describe(terms));
  }
  at::Tensor sum = terms.front();
  for (std::size_t i = 1; i < terms.size(); ++i) sum = sum.add(terms[i]);
  return sum;
}

/// Runs one child of a container, with a plan of its own.
template <Device D>
Tensors run_branch(const auto& block, Position position, const Tensors& inputs, const Pass& pass) {
  plan::Operations operations;
  lower<D>(block, position, pass, operations);
  return plan::run(operations, inputs, pass.runtime);
}

/// Appends the sum of two branches, each of which is a function that appends its operations.
void lower_residual(const BlockLabel& label, plan::Operations& operations, const auto& body,
                    const auto& shortcut) {
  operations.push_back({plan::Fork{}});
  body();
  operations.push_back({plan::Exchange{}});
  const std::size_t before = operations.size();
  shortcut();
  // With nothing between them, the body's last step can take the addition in.
  const bool is_direct = operations.size() == before;
  if (is_direct) operations.pop_back();
  const auto add = [&label, is_direct](Tensors terms) {
    if (terms.size() != 2) reject_in(label, "expected two arrays to add, got ", describe(terms));
    if (!is_direct) std::swap(terms[0], terms[1]);
    return Tensors{sum_of_equals(label, terms)};
  };
  operations.push_back({plan::Add{}, add, nullptr, "Add"});
}

}  // namespace detail

/// Adds its inputs, which must have one shape.
class Sum : public detail::ListLayer<Sum> {
 public:
  Sum() : ListLayer{"Sum"} {}

 private:
  friend ListLayer;
  [[nodiscard]] detail::Tensors compute(const detail::Tensors& inputs,
                                        const detail::Pass& /*pass*/) const {
    return {detail::sum_of_equals(label(), inputs)};
  }
};

/// `body(x) + shortcut(x)`, whose shapes must be equal. The children are named body and shortcut.
template <class Body, class Shortcut = Identity>
class Residual : public detail::Labelled {
 public:
  using LoweredType = Residual;

  explicit Residual(Body body, Shortcut shortcut = {})
      : Labelled{"Residual"}, body_{std::move(body)}, shortcut_{std::move(shortcut)} {
    detail::require_block<detail::BlockSomewhere<Body> && detail::BlockSomewhere<Shortcut>>();
  }

  template <Device D, Device Weights>
    requires Block<Body, D> && Block<Shortcut, D>
  NDArray<D> forward(const NDArray<D>& input, Context<Weights>& context) const {
    return detail::run_lowered<Weights>(*this, label(), input, context.pass());
  }

  template <Device D>
  void lower(const detail::Pass& pass, plan::Operations& operations) const {
    detail::lower_residual(
        label(), operations,
        [&] { detail::lower<D>(body_, {.parent = &label(), .name = "body"}, pass, operations); },
        [&] {
          detail::lower<D>(shortcut_, {.parent = &label(), .name = "shortcut"}, pass, operations);
        });
  }

  void visit(Visitor& visitor) {
    visitor("body", body_);
    visitor("shortcut", shortcut_);
  }

 private:
  Body body_;
  Shortcut shortcut_;
};

/// Gives its input to every branch, and all their outputs to `join`: `Concat`, `Sum`, `Identity` or
/// any block of a list. The branches are named 0, 1, 2, ...
template <class Join, class... Branches>
class Parallel : public detail::Labelled {
 public:
  static constexpr bool takes_lists = true;

  explicit Parallel(Join join, Branches... branches)
      : Labelled{"Parallel"}, join_{std::move(join)}, branches_{std::move(branches)...} {
    detail::require_block<(detail::BlockSomewhere<Join> && ... &&
                           detail::BlockSomewhere<Branches>)>();
  }

  template <Arrays Input, Device D>
    requires(Block<Join, D> && ... && Block<Branches, D>)
  Input forward(const Input& input, Context<D>& context) const {
    const detail::Tensors inputs = detail::untagged<D>(input);
    detail::Tensors outputs;
    detail::each_child(branches_, [&](const auto& branch, std::size_t index) {
      outputs.append(detail::run_branch<D>(branch, {&label(), index}, inputs, context.pass()));
    });
    return detail::tagged<Input>(
        detail::run_branch<D>(join_, {.parent = &label(), .name = "join"}, outputs, context.pass()),
        label());
  }

  void visit(Visitor& visitor) {
    detail::each_child(branches_, [&](auto& branch, std::size_t index) {
      visitor(std::to_string(index), branch);
    });
    visitor("join", join_);
  }

 private:
  Join join_;
  std::tuple<Branches...> branches_;
};

}  // namespace sconce
