#pragma once

#include <array>
#include <cstddef>
#include <sconce/plan/update.hpp>
#include <sconce/training/optimizer.hpp>
#include <span>
#include <string_view>
#include <utility>

namespace sconce::detail {

/// Updates all `parameters` in one pass. `rule_for(count)` gives the rule of a parameter's
/// `count`th update, and `state_names` are PyTorch's names for the rule's state.
template <class RuleFor, class Rule = std::invoke_result_t<RuleFor, double>>
void apply_rule(std::span<const ParameterUpdate> parameters,
                const std::array<std::string_view, Rule::states>& state_names,
                const RuleFor& rule_for) {
  plan::FusedUpdate<Rule> update{parameters.size()};
  Rule rule{};
  std::int64_t count = 0;
  for (const ParameterUpdate& parameter : parameters) {
    if (std::exchange(count, parameter.count()) != parameter.count())
      rule = rule_for(static_cast<double>(count));
    typename plan::FusedUpdate<Rule>::State state;
    for (std::size_t i = 0; i != state.size(); ++i) state[i] = parameter.state(state_names[i]);
    update.add(rule, parameter.weight(), parameter.gradient(), state);
  }
  update.run();
}

/// Options are doubles, and the rules work in float32.
constexpr float single(double value) { return static_cast<float>(value); }

/// Checks the options that all optimizers but `Sgd` have.
OptionCheck check_adaptive(std::string_view who, const auto& options) {
  const OptionCheck check{who};
  options.learning_rate.check(check);
  check.positive("epsilon", options.epsilon);
  check.non_negative("weight_decay", options.weight_decay);
  return check;
}

}  // namespace sconce::detail
