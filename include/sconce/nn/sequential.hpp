#pragma once

#include <cstddef>
#include <sconce/nn/any_block.hpp>
#include <sconce/nn/block.hpp>
#include <sconce/nn/lowering.hpp>
#include <sconce/plan/run.hpp>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace sconce {

/// Blocks run one after another, fixed at compile time. They are named 0, 1, 2, ...
template <class... Blocks>
class Sequential : public detail::Labelled {
 public:
  using LoweredType = Sequential;
  static constexpr bool takes_lists = true;

  explicit Sequential(Blocks... blocks) : Labelled{"Sequential"}, blocks_{std::move(blocks)...} {
    (detail::require_block<detail::BlockSomewhere<Blocks>>(), ...);
  }

  /// Gives an `NDArray` for an `NDArray`, and an `NDList` for an `NDList`.
  template <Arrays Input, Device D>
    requires(Block<Blocks, D> && ...)
  Input forward(const Input& input, Context<D>& context) const {
    return detail::run_lowered<D>(*this, label(), input, context.pass());
  }

  void visit(Visitor& visitor) {
    detail::each_child(
        blocks_, [&](auto& block, std::size_t index) { visitor(std::to_string(index), block); });
  }

  template <Device D>
  void lower(const detail::Pass& pass, plan::Operations& operations) const {
    detail::each_child(blocks_, [&](const auto& block, std::size_t index) {
      detail::lower<D>(block, {&label(), index}, pass, operations);
    });
  }

 private:
  std::tuple<Blocks...> blocks_;
};

/// Blocks run one after another, chosen at run time. Its names and files are those of `Sequential`.
class SequentialBlock : public detail::Labelled {
 public:
  using LoweredType = SequentialBlock;
  static constexpr bool takes_lists = true;

  SequentialBlock() : Labelled{"SequentialBlock"} {}

  /// Appends a copy of `block`.
  template <class B>
  SequentialBlock& add(B block) {
    detail::require_block<detail::BlockSomewhere<B>>();
    blocks_.emplace_back(std::move(block), detail::EveryDevice{});
    return *this;
  }

  [[nodiscard]] std::size_t size() const { return blocks_.size(); }

  /// Gives an `NDArray` for an `NDArray`, and an `NDList` for an `NDList`.
  template <Arrays Input, Device D>
  Input forward(const Input& input, Context<D>& context) const {
    return detail::run_lowered<D>(*this, label(), input, context.pass());
  }

  void visit(Visitor& visitor) { visitor("", blocks_); }

  template <Device D>
  void lower(const detail::Pass& pass, plan::Operations& operations) const {
    for (std::size_t index = 0; index < size(); ++index) {
      blocks_[index].lower({&label(), index}, pass, operations);
    }
  }

 private:
  std::vector<detail::AnyBlock> blocks_;
};

}  // namespace sconce
