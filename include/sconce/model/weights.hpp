#pragma once

#include <map>
#include <sconce/model/network.hpp>
#include <sconce/model/weight_names.hpp>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace sconce::detail {

/// Marks a file as a checkpoint in its metadata.
inline constexpr std::string_view checkpoint_key = "sconce_checkpoint";

/// Aliases of every parameter's values, under PyTorch's names.
inline NamedTensors weights_of(const Network& network) {
  network.require_initialized("save");
  NamedTensors weights;
  for (const Parameter& parameter : network.parameters().named()) {
    weights.emplace_back(parameter.name(), parameter.tensor().detach());
  }
  return weights;
}

/// Sets a model's properties apart from the rest of a file's metadata.
inline constexpr std::string_view property_prefix = "sconce.";

inline std::map<std::string, std::string> as_metadata(const Properties& properties) {
  std::map<std::string, std::string> metadata;
  for (const auto& [key, value] : properties) metadata[text(property_prefix, key)] = value;
  return metadata;
}

inline Properties properties_in(const std::map<std::string, std::string>& metadata) {
  Properties properties;
  for (const auto& [key, value] : metadata) {
    if (key.starts_with(property_prefix)) properties[key.substr(property_prefix.size())] = value;
  }
  return properties;
}

/// Removes from `weights` what `options` leave out, and says what keeps the rest from fitting.
class WeightMatch {
 public:
  LoadReport report;
  /// Empty if they fit.
  std::string misfits;

  WeightMatch(const ParameterTable& table, NamedTensors& weights, const LoadOptions& options) {
    for (const std::string& prefix : options.skip) {
      const auto is_under = [&](const std::string& name) {
        return after_prefix(name, prefix).has_value();
      };
      if (std::none_of(weights.begin(), weights.end(),
                       [&](const auto& weight) { return is_under(weight.first); }))
        table.check("skip", prefix.substr(0, prefix.find_last_not_of('.') + 1));
    }
    const std::set<std::string> entries = first_parts(weights);
    std::erase_if(weights, [&](const auto& weight) {
      const bool is_unused =
          table.find(weight.first) == nullptr || has_prefix(weight.first, options.skip);
      if (is_unused) report.unused.push_back(weight.first);
      return is_unused;
    });
    for (const auto& weight : weights)
      check(ParameterTable::holder(*table.find(weight.first)), weight);
    // Only PyTorch since 0.4 counts a BatchNorm's batches, and nothing reads the count.
    report.missing = table.names([&](const Parameter& p) {
      return !given_.contains(&ParameterTable::holder(p)) && p.type() != ParameterType::counter;
    });

    const bool nothing_fits = weights.empty() && !report.missing.empty();
    for (auto [heading, names] :
         {std::pair{"; missing: ", report.missing}, {"; not in the model: ", report.unused}}) {
      std::erase_if(names, [&](const std::string& name) { return has_prefix(name, options.skip); });
      if (!names.empty() && (!options.partial || nothing_fits)) misfits += heading + listed(names);
    }
    if (!misshapen_.empty()) misfits += "; " + listed(misshapen_, "; ");
    if (nothing_fits && !misfits.empty() && !entries.empty())
      misfits += "; the file's names start with " + listed(entries) + ", so set entry or rename";
  }

 private:
  void check(const Parameter& parameter, const NamedTensors::value_type& weight) {
    const auto& [name, values] = weight;
    const auto [earlier, is_first] = given_.emplace(&parameter, &weight);
    const bool type_fits =
        !values.is_complex() &&
        values.is_floating_point() == c10::isFloatingType(to_torch(parameter.data_type()));
    if (!type_fits || values.numel() == 0 || !parameter.shape().admits(values.sizes())) {
      misshapen_.push_back(text(name, ": expected ", parameter.data_type(), ' ', parameter.shape(),
                                ", got ", describe(values)));
    } else if (!is_first && !values.equal(earlier->second->second)) {
      misshapen_.push_back(text(name, ": expected the values of ", earlier->second->first,
                                ", to which it is tied, got others"));
    }
  }

  // Tied parameters need values under only one of their names.
  std::map<const Parameter*, const NamedTensors::value_type*> given_;
  std::vector<std::string> misshapen_;
};

/// Whether a parameter may keep `values` as they are: dense, and with memory that is theirs alone.
inline bool is_adoptable(const at::Tensor& values) {
  const std::size_t holders = values.is_view() ? 2 : 1;  // A view keeps its base.
  return !values.is_inference() && !values.is_neg() && values.is_contiguous() &&
         values.storage().use_count() == holders && values.storage().nbytes() == values.nbytes();
}

/// Sets the parameters from `weights`, which came from `source` and are not used again. If they
/// do not fit, it throws and changes nothing.
inline LoadReport set_weights(const Network& network, NamedTensors weights,
                              const std::string& source, const LoadOptions& options = {}) {
  const std::string refusal = text(source, " does not fit ", network.label());
  const ParameterTable& table = network.parameters();
  const WeightMatch match{table, weights, options};
  if (!match.misfits.empty()) fail(refusal, match.misfits);

  table.fill_or_undo([&] {
    std::vector<std::pair<at::Tensor, at::Tensor>> overwrites;
    for (auto& [name, values] : weights) {
      const Parameter& parameter = ParameterTable::holder(*table.find(name));
      const bool copy = !parameter.initialized() && !is_adoptable(values);
      at::Tensor placed = std::exchange(values, {})
                              .to(network.device(), to_torch(parameter.data_type()), false, copy,
                                  c10::MemoryFormat::Contiguous);
      if (parameter.initialized()) {
        overwrites.emplace_back(parameter.tensor(), std::move(placed));
      } else {
        // Neither a view nor one whose shape is fixed, as `detach` would give.
        ParameterTable::adopt(parameter, placed.new_empty({0}).set_(placed));
      }
    }
    for (const Parameter& parameter : table.list()) {
      if (parameter.type() == ParameterType::counter && !parameter.initialized())
        ParameterTable::adopt(parameter,
                              at::zeros({}, at::TensorOptions{at::kLong}.device(network.device())));
    }
    try {
      if (network.initialized()) network.check_sizes();
    } catch (const BlockError& error) {
      fail(refusal, "; ", error.what());
    }
    // Last, as it cannot be undone; in place, so that a Trainer and aliases follow.
    for (const auto& [target, values] : overwrites) {
      target.copy_(values);
      target.mutable_grad().reset();
    }
  });
  return match.report;
}

}  // namespace sconce::detail
