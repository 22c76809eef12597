#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>

#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>

namespace sconce {
namespace detail {

/// A seed that looks unrelated to those of every other `seed` and `stream`: SplitMix64's step.
constexpr std::uint64_t mixed_seed(std::uint64_t seed, std::uint64_t stream) {
  std::uint64_t bits = seed + (stream + 1) * 0x9E37'79B9'7F4A'7C15;
  bits = (bits ^ bits >> 30U) * 0xBF58'476D'1CE4'E5B9;
  bits = (bits ^ bits >> 27U) * 0x94D0'49BB'1331'11EB;
  return bits ^ bits >> 31U;
}

inline at::Generator seeded_generator(std::uint64_t seed) {
  return at::detail::createCPUGenerator(seed);
}

/// Gives this thread its own random numbers while it lives, so that they do not depend on what
/// other threads draw.
class RandomScope {
 public:
  explicit RandomScope(std::uint64_t seed) : seed_{seed}, outer_{std::exchange(current(), this)} {}
  RandomScope(const RandomScope&) = delete;
  RandomScope& operator=(const RandomScope&) = delete;
  ~RandomScope() { current() = outer_; }

  static RandomScope*& current() {
    thread_local RandomScope* innermost = nullptr;
    return innermost;
  }

  /// Made on first use, as most records draw nothing.
  const at::Generator& random_generator() {
    if (!generator_) generator_ = seeded_generator(seed_);
    return *generator_;
  }

 private:
  std::uint64_t seed_;
  RandomScope* outer_;
  std::optional<at::Generator> generator_;
};

}  // namespace detail

/// Seeds LibTorch's generators on every device, and so initial weights, shuffling and dropout.
inline void set_seed(std::uint64_t seed) { at::manual_seed(seed); }

/// What to pass to LibTorch's random functions: inside a `DataLoader` the current record's own
/// generator, and elsewhere none, which means the usual one. Sconce's own functions do this.
inline std::optional<at::Generator> random_generator(c10::Device device = c10::kCPU) {
  detail::RandomScope* scope = detail::RandomScope::current();
  if (scope == nullptr || !device.is_cpu()) return std::nullopt;
  return scope->random_generator();
}

namespace detail {

inline std::uint64_t draw_bits() {
  at::Generator source = random_generator().value_or(at::detail::getDefaultCPUGenerator());
  const std::scoped_lock lock{source.mutex()};
  return source.get<at::CPUGeneratorImpl>()->random64();
}

/// From [low, high).
inline double draw_uniform(double low = 0, double high = 1) {
  return low + (high - low) * static_cast<double>(draw_bits() >> 11U) * 0x1p-53;
}

/// From [0, count).
inline std::int64_t draw_below(std::int64_t count) {
  return static_cast<std::int64_t>(draw_bits() % static_cast<std::uint64_t>(count));
}

}  // namespace detail
}  // namespace sconce
