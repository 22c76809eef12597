#pragma once

#include <c10/util/Type.h>

#include <concepts>
#include <cstddef>
#include <optional>
#include <sconce/core/block_label.hpp>
#include <sconce/nn/block.hpp>
#include <sconce/plan/run.hpp>
#include <stdexcept>
#include <string>
#include <tuple>

namespace sconce::detail {

/// Rethrows the exception in flight so that it names a block, unless it does already.
[[noreturn, gnu::cold]] inline void rethrow_in(const BlockLabel& label, const Tensors& inputs) {
  try {
    throw;
  } catch (const BlockError&) {
    throw;
  } catch (const std::invalid_argument& error) {
    reject_in(label, error.what());
  } catch (const c10::Error& error) {
    if (is_device_fault(error)) explain(error, text(label), inputs);
    reject_in(label, error.what_without_backtrace(), "; got ", describe(inputs));
  }
}

/// Where a block stands: as child `index` or `name` of `parent`, or as the root of the model
/// `parent`.
struct Position {
  const BlockLabel* parent;
  std::optional<std::size_t> index{};
  std::string_view name{};

  [[nodiscard]] bool is_root() const { return !index && name.empty(); }
  [[nodiscard]] BlockLabel label() const {
    if (is_root()) return *parent;
    return {"Block", child_path(parent->path, index ? std::to_string(*index) : name)};
  }
};

/// Calls `function(child, index)` for each of a tuple of children.
void each_child(auto& children, const auto& function) {
  std::size_t index = 0;
  std::apply([&](auto&... child) { (function(child, index++), ...); }, children);
}

/// A class's name without its namespaces and template arguments.
inline std::string short_name(const std::type_info& type) {
  const std::string full = c10::demangle(type.name());
  if (full.find("{lambda") != std::string::npos || full.find('$') != std::string::npos ||
      full.ends_with(')'))
    return "Function";
  const std::string qualified = full.substr(0, full.find('<'));
  return qualified.substr(qualified.rfind(':') + 1);
}

/// A block that describes itself to the plan. The exact type must match, because a class derived
/// from it may have a `forward` of its own.
template <class B>
concept Lowerable = std::same_as<typename B::LoweredType, B>;

/// Appends what `block` does to `operations`.
template <Device D, Block<D> B>
void lower(const B& block, Position position, const Pass& pass, plan::Operations& operations) {
  if constexpr (Lowerable<B>) {
    // The dry run has no weights to describe yet.
    if (!pass.initializing()) return block.template lower<D>(pass, operations);
  }
  const auto plain = [&block, position, &pass](const Tensors& inputs) {
    try {
      const auto compute = [&] { return forward<D>(block, inputs, pass); };
      if (pass.trace == nullptr || position.is_root() || std::derived_from<B, Labelled>)
        return compute();
      return pass.trace->record({short_name(typeid(B)), position.label().path}, compute);
    } catch (const std::exception&) {
      rethrow_in(position.label(), inputs);
    }
  };
  std::string name;
  if constexpr (std::derived_from<B, Labelled>) {
    name = pass.logged(label_of(block));
  } else if (pass.runtime.log != nullptr) {
    name = text(BlockLabel{short_name(typeid(B)), position.is_root() ? "" : position.label().path});
  }
  operations.push_back({plan::Opaque{}, plain, nullptr, std::move(name)});
}

/// The `forward` of a block that lowers itself: one plan for all its children.
template <Device D, Arrays Input>
Input run_lowered(const auto& container, const BlockLabel& label, const Input& input,
                  const Pass& pass) {
  plan::Operations operations;
  container.template lower<D>(pass, operations);
  return tagged<Input>(plan::run(operations, untagged<D>(input), pass.runtime), label);
}

}  // namespace sconce::detail
