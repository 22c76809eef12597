#pragma once

#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <random>
#include <sconce/ndarray/creation.hpp>
#include <sconce/ndarray/ndlist.hpp>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

#include "pch/third_party.hpp"

/// A case that runs once for each device tag `D`. Without a GPU, that run is reported as skipped.
#define DEVICE_TEST(name) TEST_CASE_TEMPLATE(name, D, sconce::Cpu, sconce::Cuda)

/// Checks that `expression` throws an `Error` whose message holds each of the remaining arguments.
#define CHECK_ERROR(expression, Error, ...) \
  CHECK(testing::flaws<Error>([&] { static_cast<void>(expression); }, {__VA_ARGS__}) == "")
#define CHECK_REJECTS(expression, ...) CHECK_ERROR(expression, std::invalid_argument, __VA_ARGS__)
#define CHECK_FAILS(expression, ...) CHECK_ERROR(expression, std::runtime_error, __VA_ARGS__)

/// Checks shape, type and values. An optional third argument is the relative tolerance.
#define CHECK_CLOSE(...) CHECK(testing::difference(__VA_ARGS__) == "")

namespace testing {

using HostArray = sconce::NDArray<sconce::Cpu>;
using sconce::detail::text;

/// A user's tag: LibTorch's device that has shapes but no values, and refuses a stray CPU tensor.
struct Meta {
  static constexpr c10::DeviceType type = c10::kMeta;
};

template <class Error>
std::string flaws(const std::function<void()>& action,
                  std::initializer_list<std::string_view> parts) {
  try {
    action();
  } catch (const Error& error) {
    const std::string message = error.what();
    for (const std::string_view part : parts) {
      if (message.find(part) == std::string::npos)
        return "no '" + std::string{part} + "' in: " + message;
    }
    return message.find("frame #") == std::string::npos ? "" : "a backtrace in: " + message;
  }
  return "nothing was thrown";
}

inline at::Tensor on_host(const at::Tensor& tensor) { return tensor.detach().to_dense().cpu(); }
inline at::Tensor on_host(const sconce::Array auto& array) { return on_host(array.tensor()); }

/// Empty if they agree. The tolerance is relative to the largest expected value.
std::string difference(const auto& actual_array, const auto& expected_array,
                       double tolerance = 1e-5) {
  const at::Tensor actual = on_host(actual_array);
  const at::Tensor expected = on_host(expected_array);
  using sconce::detail::describe;
  if (describe(actual) != describe(expected))
    return describe(actual) + " is not " + describe(expected);
  if (actual.numel() == 0) return "";
  const bool exact = !actual.is_floating_point() && !actual.is_complex();
  const double scale = exact ? 0 : expected.abs().nan_to_num(0, 0, 0).max().item<double>();
  if (exact ? actual.equal(expected)
            : torch::allclose(actual, expected, 0, tolerance * scale, true))
    return "";
  return sconce::detail::text(HostArray{actual}, "\nis not\n", HostArray{expected});
}

template <sconce::Device D = sconce::Cpu>
sconce::NDArray<D> wrap(const at::Tensor& tensor) {
  return HostArray{tensor}.to(D{});
}

inline at::Tensor random_labels(std::int64_t classes, at::IntArrayRef sizes) {
  return torch::randint(classes, sizes, torch::kLong);
}

inline std::int64_t pick(std::int64_t least, std::int64_t most) {
  return torch::randint(least, most + 1, {1}).item<std::int64_t>();
}

/// The same values, laid out with gaps and with the axes in reverse order.
inline at::Tensor strided(const at::Tensor& tensor) {
  std::vector<std::int64_t> reversed(tensor.dim());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  const at::Tensor turned = tensor.permute(reversed);
  return torch::stack({turned, turned}, -1).select(-1, 0).permute(reversed);
}

inline std::string read_file(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream{path, std::ios::binary}.rdbuf();
  return bytes.str();
}

inline void write_file(const std::filesystem::path& path, std::string_view bytes) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream{path, std::ios::binary} << bytes;
}

/// A fresh folder, removed at the end of its scope.
class Folder {
 public:
  Folder() { std::filesystem::create_directories(path); }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::filesystem::path operator/(std::string_view name) const { return path / name; }
  [[nodiscard]] std::ptrdiff_t entries() const {
    return std::distance(std::filesystem::directory_iterator{path}, {});
  }

  const std::filesystem::path path = std::filesystem::temp_directory_path() /
                                     ("sconce test é " + std::to_string(std::random_device{}()));
};

/// Makes writes fail past the first 100 kB of any file, for its scope.
class FullDisk {
 public:
  FullDisk() {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit small{.rlim_cur = 100'000, .rlim_max = before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
  }
  FullDisk(const FullDisk&) = delete;
  FullDisk& operator=(const FullDisk&) = delete;
  ~FullDisk() {
    setrlimit(RLIMIT_FSIZE, &before_);
    static_cast<void>(std::signal(SIGXFSZ, handler_));
  }

 private:
  rlimit before_{};
  void (*handler_)(int) = std::signal(SIGXFSZ, SIG_IGN);
};

/// Sets the number of threads for its scope.
class Threads {
 public:
  explicit Threads(int count) { at::set_num_threads(count); }
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;
  ~Threads() { at::set_num_threads(before_); }

 private:
  int before_ = at::get_num_threads();
};

}  // namespace testing
