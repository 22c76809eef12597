#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <sconce/core/buffer_pool.hpp>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace sconce::plan {

/// What was made from weights that never change, such as their packed form. Any thread may use it.
class Prepared {
 public:
  /// The addresses of what something is made from, and a number that it also depends on.
  using Identity = std::pair<std::array<const void*, 6>, double>;
  /// The number tells apart the forms that are made from the same weights.
  using Key = std::pair<Identity, std::int64_t>;

  /// What `make` gave on the first call with this key.
  template <class Make, class Made = std::invoke_result_t<Make>>
  const Made& once(const Key& key, const Make& make) {
    const std::scoped_lock lock{mutex_};
    std::shared_ptr<const void>& entry = entries_[key];
    if (entry == nullptr) entry = std::make_shared<const Made>(make());
    return *static_cast<const Made*>(entry.get());
  }

 private:
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<const void>> entries_;
};

/// The steps of one run, as text.
struct StepLog {
  std::vector<std::string> lines{};
  std::size_t depth = 0;
};

class Int8Convolutions;

/// What steps use, besides their operations.
struct Runtime {
  detail::BufferPool pool{};
  /// Without it, each operation runs alone, on LibTorch's operators.
  bool fused = true;
  /// Only where the weights never change.
  Prepared* prepared = nullptr;
  Int8Convolutions* int8 = nullptr;
  StepLog* log = nullptr;
};

}  // namespace sconce::plan
