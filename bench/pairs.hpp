#pragma once

#include <torch/torch.h>

#include <sconce/sconce.hpp>
#include <string>

#include "work.hpp"

namespace bench {

using HostArray = sconce::NDArray<sconce::Cpu>;

/// Times `ours(a, b)` beside `theirs(a, b)` on square matrices of values in (0, 1).
void add_pair(Works& works, const std::string& name, const auto& ours, const auto& theirs) {
  for (const std::int64_t side : {16, 1000}) {
    const auto operands = [=] {
      sconce::set_seed(3);
      return std::pair{torch::rand({side, side}), torch::rand({side, side}).clamp_min(1e-6)};
    };
    works.push_back({.name = name + (side == 16 ? "/small" : "/large"),
                     .sconce = [=]() -> Run {
                       return [=, a = HostArray{operands().first},
                               b = HostArray{operands().second}] { return ours(a, b).tensor(); };
                     },
                     .plain = [=]() -> Run {
                       return [=, both = operands()] { return theirs(both.first, both.second); };
                     }});
  }
}

}  // namespace bench
