// Times each work beside its twins, in alternating order, and prints medians and ratios.

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <benchmark/benchmark.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <iostream>
#include <limits>
#include <map>
#include <regex>
#include <span>

#include "contestant.hpp"

namespace bench {
namespace {

constexpr auto usage =
    R"(Usage: ./dev bench [PATTERN] [--data DIR] [--seed N] [--benchmark_repetitions=N]
  PATTERN     a regular expression; only works with a matching name are run
  --data DIR  Fashion-MNIST (default: /usr/share/datasets/fashion-mnist)
  --seed N    draws other shapes for the works named sweep (default: 1)
)";

/// Keeps each contestant's median seconds, by its number.
class Medians : public benchmark::BenchmarkReporter {
 public:
  std::map<std::size_t, double> seconds;

  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.aggregate_name != "median" && run.repetitions > 1) continue;
      seconds[std::stoul(run.run_name.function_name)] = run.GetAdjustedRealTime();
    }
  }
};

/// The first run warms a contestant up, and must give Sconce's result.
std::vector<Run> prepare_and_check(const Work& work, const std::vector<Contestant>& all) {
  std::vector<Run> runs;
  at::Tensor expected;
  for (const Contestant& contestant : all) {
    use_threads(contestant.threads);
    runs.push_back(contestant.prepare());
    at::manual_seed(4);
    const at::Tensor result = runs.back()().detach().to(at::kDouble, false, /*copy=*/true);
    if (!expected.defined()) expected = result;
    // A ReLU can leave nothing but zeros.
    const at::Tensor scale = expected.abs().max().clamp_min(1e-30);
    const auto gap = result.sub(expected).abs().max().div(scale).item<double>();
    if (result.sizes() != expected.sizes() || !(gap <= work.tolerance)) {
      throw std::runtime_error(work.name + ": the " + contestant.side + " result differs by " +
                               std::to_string(gap));
    }
  }
  return runs;
}

std::map<std::size_t, double> time_all(const Work& work, const std::vector<Contestant>& all) {
  const std::vector<Run> runs = prepare_and_check(work, all);
  for (std::size_t i = 0; i < all.size(); ++i) {
    benchmark::RegisterBenchmark(std::to_string(i),
                                 [&, i](benchmark::State& state) {
                                   use_threads(all[i].threads);
                                   for ([[maybe_unused]] const auto iteration : state)
                                     benchmark::DoNotOptimize(runs[i]());
                                 })
        ->UseRealTime()
        ->Unit(benchmark::kSecond);
  }
  Medians medians;
  benchmark::RunSpecifiedBenchmarks(&medians);
  benchmark::ClearRegisteredBenchmarks();
  return medians.seconds;
}

/// Runs in a process of its own, so that the peak is this contestant's alone.
void record_peak_memory(const Contestant& contestant) {
  use_threads(contestant.threads);
  const Run run = contestant.prepare();
  for (int repeat = 0; repeat < 2; ++repeat) run();
  std::ofstream{scratch_folder() / "peak"} << own_peak_megabytes();
}

double peak_megabytes(const Work& work, std::size_t contestant) {
  std::vector<std::string> words{"/proc/self/exe", '^' + work.name + '$',
                                 "--data",         data_folder(),
                                 "--peak-of",      std::to_string(contestant)};
  std::vector<char*> arguments(words.size() + 1);
  std::transform(words.begin(), words.end(), arguments.begin(),
                 [](std::string& w) { return w.data(); });
  pid_t child = 0;
  int status = 1;
  if (posix_spawn(&child, arguments[0], nullptr, nullptr, arguments.data(), environ) == 0)
    waitpid(child, &status, 0);
  double megabytes = 0;
  if (status != 0 || !(std::ifstream{scratch_folder() / "peak"} >> megabytes)) {
    throw std::runtime_error(work.name + ": could not measure memory");
  }
  return megabytes;
}

std::string duration(double seconds) {
  std::ostringstream out;
  out.precision(3);
  if (seconds >= 0.9995) {
    out << seconds << " s";
  } else if (seconds >= 0.9995e-3) {
    out << seconds * 1e3 << " ms";
  } else {
    out << seconds * 1e6 << " us";
  }
  return out.str();
}

void report(const Work& work) {
  const std::vector<Contestant> all = contestants(work);
  const auto seconds = time_all(work, all);
  std::map<std::string, std::size_t> best;
  for (const auto& [i, time] : seconds) {
    std::size_t& fastest = best.try_emplace(all[i].side, i).first->second;
    if (time < seconds.at(fastest)) fastest = i;
  }

  std::ostringstream row;
  row.precision(2);
  row << std::fixed << "| " << work.name << " | " << duration(seconds.at(0));
  for (const char* side : {"plain", "tuned"}) {
    row << " | ";
    if (!best.contains(side)) continue;
    const double time = seconds.at(best[side]);
    row << duration(time) << " (" << time / seconds.at(0) << "x)";
  }
  row.precision(0);
  row << " | ";
  if (work.measure_memory)
    row << peak_megabytes(work, 0) << " / " << peak_megabytes(work, best.at("tuned"));
  std::cout << row.str() << " |\n" << std::flush;
}

int run(std::span<char*> words) {
  std::map<std::string, std::string> flags{
      {"pattern", ""}, {"--data", "/usr/share/datasets/fashion-mnist"},
      {"--seed", "1"}, {"--peak-of", ""},
      {"--serve", ""}, {"--folder", ""}};
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (**word != '-') {
      flags["pattern"] = *word;
    } else if (flags.contains(*word) && word + 1 != words.end()) {
      flags[*word] = *(word + 1);
      ++word;
    } else {
      std::cerr << usage;
      return 2;
    }
  }
  use_data(flags["--data"]);
  Works works;
  for (const auto add : {add_training, add_inference, add_serving, add_loading, add_files,
                         add_layers, add_parts, add_arrays})
    add(works);
  add_sweep(works, std::stoul(flags["--seed"]));
  add_detection(works, flags["--folder"]);
  const std::regex pattern{flags["pattern"]};
  std::erase_if(works, [&](const Work& work) { return !std::regex_search(work.name, pattern); });
  if (works.empty()) throw std::runtime_error("no work matches \"" + flags["pattern"] + '"');

  if (!flags["--serve"].empty()) {
    serve(works.front(), flags["--serve"], flags["--folder"]);
    return 0;
  }
  if (!flags["--peak-of"].empty()) {
    record_peak_memory(contestants(works.front()).at(std::stoul(flags["--peak-of"])));
    return 0;
  }
  std::cout << at::get_num_threads() << " threads, " << at::get_cpu_capability()
            << ". In brackets: how many times as fast Sconce is.\n\n"
            << "| Work | Sconce | Plain LibTorch | Tuned LibTorch | Peak MB, Sconce / tuned |\n"
            << "|---|---|---|---|---|\n";
  for (const Work& work : works) report(work);
  return 0;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  // Defaults come first, so that the caller's flags replace them.
  std::vector<std::string> defaults{"--benchmark_repetitions=7", "--benchmark_min_time=0.1s",
                                    "--benchmark_enable_random_interleaving=true"};
  std::vector<char*> words{argv[0]};
  for (std::string& flag : defaults) words.push_back(flag.data());
  words.insert(words.end(), argv + 1, argv + argc);
  auto count = static_cast<int>(words.size());
  benchmark::Initialize(&count, words.data(), [] { std::cout << bench::usage; });
  return bench::run(std::span{words}.subspan(1, count - 1));
} catch (const std::exception& error) {
  std::cerr << "bench: " << error.what() << '\n';
  return 1;
}
