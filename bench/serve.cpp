// One contestant in a process of its own; engines/contest.py describes what it says.

#include <ATen/Context.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <sconce/io/tensor_files.hpp>

#include "contestant.hpp"

namespace bench {
namespace {

double seconds_of(const auto& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
}

void save(const std::filesystem::path& file, const std::vector<at::Tensor>& tensors) {
  sconce::NamedArrays arrays;
  for (const at::Tensor& tensor : tensors)
    arrays.emplace_back(std::to_string(arrays.size()),
                        sconce::NDArray<sconce::Cpu>{tensor.detach()});
  sconce::save_tensors(file, arrays);
}

}  // namespace

void serve(const Work& work, const std::string& number, const std::filesystem::path& folder) {
  if (number == "list") {
    if (work.materials) save(folder / "materials.npz", work.materials());
    for (const Contestant& contestant : contestants(work))
      std::cout << "> " << contestant.side << '\n';
    return;
  }
  const Contestant contestant = contestants(work).at(std::stoul(number));
  use_threads(contestant.threads);
  const Run run = contestant.prepare();
  at::manual_seed(4);
  save(folder / "result.npy", {run()});
  std::cout << "> ready\n" << std::flush;
  for (double wanted = 0; std::cin >> wanted;) {
    std::vector<double> times;
    double spent = 0;
    while (spent < wanted) spent += times.emplace_back(seconds_of(run));
    std::sort(times.begin(), times.end());
    std::cout << "> " << times[times.size() / 2] << ' ' << own_peak_megabytes() << '\n'
              << std::flush;
  }
}

}  // namespace bench
