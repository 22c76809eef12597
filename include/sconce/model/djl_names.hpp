#pragma once

// DJL's files name no blocks, so their parameters are matched with a model's by order and role.

#include <ATen/ops/cat.h>

#include <algorithm>
#include <cstddef>
#include <map>
#include <sconce/io/read_file.hpp>
#include <sconce/io/stored_tensors.hpp>
#include <sconce/nn/parameter_table.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace sconce::detail::djl {

/// PyTorch's name for the parameter that DJL calls `name`.
inline std::string role_of(const std::string& name) {
  static const std::map<std::string_view, std::string> roles{{"gamma", "weight"},
                                                             {"beta", "bias"},
                                                             {"runningMean", "running_mean"},
                                                             {"runningVar", "running_var"},
                                                             {"embedding", "weight"}};
  if (const auto role = roles.find(name); role != roles.end()) return role->second;
  // A recurrent layer's: l_0_i2h_WEIGHT.
  const std::size_t gate = name.find("2h_");
  if (gate == std::string::npos || gate < 5) return name;
  return text(lower_ascii(name.substr(gate + 3)), '_', name[gate - 1], "h_l",
              name.substr(2, gate - 4), name[0] == 'r' ? "_reverse" : "");
}

/// Gives each array the name of the model's next parameter of that role. From the first that has
/// none, they keep their own, and so are reported.
inline NamedTensors named_for(const ParameterTable& table, const NamedTensors& stored) {
  std::vector<std::string> waiting =
      table.names([](const Parameter& p) { return p.type() != ParameterType::counter; });
  NamedTensors weights;
  auto next = stored.begin();
  while (next != stored.end() && !waiting.empty()) {
    const std::string block = waiting[0].substr(0, waiting[0].rfind('.') + 1);
    const auto take = [&](const std::string& role, const at::Tensor& values) {
      const auto found = std::find(waiting.begin(), waiting.end(), block + role);
      if (found == waiting.end()) return false;
      weights.emplace_back(*found, values);
      waiting.erase(found);
      return true;
    };
    // Attention has a Linear each for key, query and value.
    if (constexpr std::ptrdiff_t arrays = 6;
        waiting[0] == block + "in_proj_weight" && stored.end() - next >= arrays) {
      take("in_proj_weight", at::cat({next[2].second, next[0].second, next[4].second}));
      take("in_proj_bias", at::cat({next[3].second, next[1].second, next[5].second}));
      next += arrays;
    } else if (take(role_of(next->first.substr(next->first.find('.') + 1)), next->second)) {
      ++next;
    } else {
      break;
    }
  }
  for (; next != stored.end(); ++next) weights.emplace_back("DJL's " + next->first, next->second);
  return weights;
}

}  // namespace sconce::detail::djl
