#pragma once

#include <ATen/Parallel.h>

#include <fstream>
#include <string>
#include <vector>

#include "work.hpp"

namespace bench {

struct Contestant {
  std::string side;
  Prepare prepare;
  int threads;
};

inline std::vector<Contestant> contestants(const Work& work) {
  static const int all_threads = at::get_num_threads();
  std::vector<Contestant> all{{"sconce", work.sconce, all_threads}};
  if (work.plain) all.push_back({"plain", work.plain, all_threads});
  for (const Prepare& prepare : work.tuned) {
    all.push_back({"tuned", prepare, all_threads});
    if (all_threads > 1) all.push_back({"tuned", prepare, 1});
  }
  return all;
}

inline void use_threads(int threads) {
  if (at::get_num_threads() != threads) at::set_num_threads(threads);
}

/// This process's peak. Not `getrusage`, which also counts the program that started this one.
inline double own_peak_megabytes() {
  std::ifstream status{"/proc/self/status"};
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024 / 1e6;
}

/// Answers beside_engines.py. With "list" for `number`, it writes the work's materials to `folder`,
/// and lists the contestants. Otherwise it is that contestant.
void serve(const Work& work, const std::string& number, const std::filesystem::path& folder);

}  // namespace bench
