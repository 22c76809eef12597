#pragma once

#include <map>
#include <sconce/model/network.hpp>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace sconce::detail {

/// Marks a file as a checkpoint in its metadata.
inline constexpr std::string_view checkpoint_key = "sconce_checkpoint";

using NamedTensors = std::vector<std::pair<std::string, at::Tensor>>;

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

/// Everything that keeps `weights` from fitting, or an empty string.
inline std::string misfits(const Network& network, const NamedTensors& weights) {
  const ParameterTable& table = network.parameters();
  // Tied parameters need values under only one of their names.
  std::map<const Parameter*, const NamedTensors::value_type*> given;
  std::vector<std::string> extra;
  std::vector<std::string> misshapen;
  for (const auto& weight : weights) {
    const auto& [name, values] = weight;
    if (table.find(name) == nullptr) {
      extra.push_back(name);
      continue;
    }
    const Parameter& parameter = ParameterTable::holder(*table.find(name));
    const auto [earlier, is_first] = given.emplace(&parameter, &weight);
    const bool type_fits =
        !values.is_complex() &&
        values.is_floating_point() == c10::isFloatingType(to_torch(parameter.data_type()));
    if (!type_fits || values.numel() == 0 || !parameter.shape().admits(values.sizes())) {
      misshapen.push_back(text(name, ": expected ", parameter.data_type(), ' ', parameter.shape(),
                               ", got ", describe(values)));
    } else if (!is_first && !values.equal(earlier->second->second)) {
      misshapen.push_back(text(name, ": expected the values of ", earlier->second->first,
                               ", to which it is tied, got others"));
    }
  }
  const auto missing =
      table.names([&](const Parameter& p) { return !given.contains(&ParameterTable::holder(p)); });

  std::string report;
  if (!missing.empty()) report += "; missing: " + listed(missing);
  if (!extra.empty()) report += "; not in the model: " + listed(extra);
  if (!misshapen.empty()) report += "; " + listed(misshapen, "; ");
  return report;
}

/// Sets every parameter from `weights`, which came from `source` and are not used again. If they
/// do not fit, it throws and changes nothing.
inline void set_weights(const Network& network, NamedTensors weights, const std::string& source) {
  const std::string refusal = text(source, " does not fit ", network.label());
  if (const std::string report = misfits(network, weights); !report.empty()) fail(refusal, report);

  const ParameterTable& table = network.parameters();
  table.fill_or_undo([&] {
    std::vector<std::pair<at::Tensor, at::Tensor>> overwrites;
    for (auto& [name, values] : weights) {
      const Parameter& parameter = ParameterTable::holder(*table.find(name));
      at::Tensor placed = values.to(network.device(), to_torch(parameter.data_type()), false,
                                    /*copy=*/values.is_inference());
      values.reset();
      if (parameter.initialized()) {
        overwrites.emplace_back(parameter.tensor(), std::move(placed));
      } else {
        ParameterTable::adopt(parameter, placed);
      }
    }
    try {
      network.check_sizes();
    } catch (const BlockError& error) {
      fail(refusal, "; ", error.what());
    }
    // Last, as it cannot be undone; in place, so that a Trainer and aliases follow.
    for (const auto& [target, values] : overwrites) {
      target.copy_(values);
      target.mutable_grad().reset();
    }
  });
}

}  // namespace sconce::detail
