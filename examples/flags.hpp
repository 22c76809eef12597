#pragma once

// The command line that the training examples share.

#include <charconv>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <iomanip>
#include <iostream>
#include <map>
#include <optional>
#include <sconce/core/seed.hpp>
#include <sconce/core/with_device.hpp>
#include <sconce/data/mnist.hpp>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace example {

/// A flag that only one example has.
struct OwnFlag {
  std::string help;
  std::optional<std::string> value{};
};

struct Flags {
  std::string data = SAMPLE_DATA;
  std::int64_t epochs = 5;
  std::int64_t batch_size = 32;
  std::int64_t seed = 0;
  std::string device = "auto";
  std::string output = "output";
  /// An example that offers --resume sets this to false.
  std::optional<bool> resume{};
  /// If an example names its data here, such as FILE, that comes as a plain argument.
  std::string operand{};
  std::map<std::string, OwnFlag> own{};
  bool help = false;
};

inline void print_usage(std::string_view summary, const Flags& defaults) {
  std::cout << summary << "\n\n";
  for (const auto& [name, flag] : defaults.own)
    std::cout << "  " << std::left << std::setw(16) << name << ' ' << flag.help << '\n';
  std::cout << (defaults.operand.empty() ? "  --data DIR       MNIST or Fashion-MNIST as IDX files "
                                           "(default: the shipped sample)\n"
                                         : "")
            << "  --epochs N       passes over the training data (default: " << defaults.epochs
            << ")\n"
            << "  --batch-size N   records in each step (default: " << defaults.batch_size << ")\n"
            << "  --seed N         seeds the weights and the shuffling (default: " << defaults.seed
            << ")\n"
            << "  --device NAME    cpu, cuda, cuda:N, mps or auto (default: " << defaults.device
            << ")\n"
            << "  --output DIR     where the weights are saved (default: " << defaults.output
            << ")\n"
            << (defaults.resume
                    ? "  --resume         keep checkpoints in DIR/checkpoints, and go on "
                      "from the newest\n"
                    : "")
            << "  --help           this text\n";
}

inline std::int64_t parse_number(const std::string& flag, const std::string& value,
                                 std::int64_t least) {
  std::int64_t number = 0;
  const char* end = value.data() + value.size();
  const auto [stop, error] = std::from_chars(value.data(), end, number);
  if (error != std::errc{} || stop != end || number < least) {
    throw std::invalid_argument(flag + ": expected a whole number from " + std::to_string(least) +
                                " up, got \"" + value + '"');
  }
  return number;
}

inline Flags parse(std::span<char*> words, Flags flags) {
  bool needs_operand = !flags.operand.empty();
  for (auto word = words.begin(); word != words.end();) {
    const std::string whole = *word++;
    const std::string flag = whole.substr(0, whole.find('='));
    const auto value = [&]() -> std::string {
      if (flag != whole) return whole.substr(flag.size() + 1);
      if (word == words.end()) throw std::invalid_argument(flag + ": expected a value, got none");
      return *word++;
    };
    if (!whole.starts_with('-') && std::exchange(needs_operand, false)) {
      flags.data = whole;
    } else if (flags.own.contains(flag)) {
      flags.own[flag].value = value();
    } else if (flag == "--data" && flags.operand.empty()) {
      flags.data = value();
    } else if (flag == "--epochs") {
      flags.epochs = parse_number(flag, value(), 1);
    } else if (flag == "--batch-size") {
      flags.batch_size = parse_number(flag, value(), 1);
    } else if (flag == "--seed") {
      flags.seed = parse_number(flag, value(), 0);
    } else if (flag == "--device") {
      flags.device = value();
    } else if (flag == "--output") {
      flags.output = value();
    } else if (whole == "--resume" && flags.resume.has_value()) {
      flags.resume = true;
    } else if (flag == "--help" || flag == "-h") {
      flags.help = true;
    } else {
      throw std::invalid_argument("expected a flag that --help lists, got \"" + whole + '"');
    }
  }
  if (needs_operand && !flags.help)
    throw std::invalid_argument("expected " + flags.operand + ", got none; see --help");
  return flags;
}

/// The shuffled training batches and the test batches.
inline std::pair<sconce::FashionMnist, sconce::FashionMnist> load_data(const Flags& flags) {
  using sconce::FashionMnist;
  return {FashionMnist{{.root = flags.data, .batch_size = flags.batch_size, .shuffle = true}},
          FashionMnist{{.root = flags.data, .usage = sconce::Usage::test, .batch_size = 256}}};
}

/// A whole `main`: sets the seed, calls `train(flags, device)`, and reports any error in one line.
int run(int argc, char** argv, std::string_view summary, const Flags& defaults, const auto& train) {
  try {
    const Flags flags = parse({argv + 1, argv + argc}, defaults);
    if (flags.help) {
      print_usage(summary, defaults);
      return 0;
    }
    sconce::set_seed(flags.seed);
    sconce::with_device(flags.device, [&](auto device) {
      std::filesystem::create_directories(
          flags.output);  // A bad path should not cost a training run.
      train(flags, device);
    });
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}

}  // namespace example
