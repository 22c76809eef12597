#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>
#include <c10/core/CPUAllocator.h>

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

namespace sconce::detail {

/// A contiguous CPU tensor that owns `bytes` of `memory`.
inline at::Tensor tensor_around(c10::DataPtr memory, std::size_t bytes, c10::IntArrayRef sizes,
                                c10::ScalarType type) {
  c10::Storage storage{c10::Storage::use_byte_size_t{}, bytes, std::move(memory),
                       c10::GetCPUAllocator(), /*resizable=*/true};
  at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(
      std::move(storage), c10::DispatchKeySet{c10::DispatchKey::CPU},
      c10::scalarTypeToTypeMeta(type));
  tensor.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
  return tensor;
}

/// Recycles the memory of CPU tensors that are made again every step, because fresh pages cost
/// more than the arithmetic on them. A buffer returns when its last tensor dies, so a tensor that
/// someone keeps is never overwritten. Copies share one pool, which any thread may use.
class BufferPool {
 public:
  /// An uninitialized contiguous tensor.
  [[nodiscard]] at::Tensor empty(c10::IntArrayRef sizes, c10::ScalarType type = c10::kFloat) const {
    const std::size_t bytes =
        at::detail::computeStorageNbytesContiguous(sizes, c10::elementSize(type));
    if (bytes < smallest_pooled) return at::detail::empty_cpu(sizes, type);

    auto lease = std::make_unique<Lease>(Lease{shelf_, take(bytes)});
    void* data = lease->buffer.mapped().get();
    return tensor_around({data, lease.release(), &give_back, c10::kCPU}, bytes, sizes, type);
  }

  /// The memory held for reuse.
  [[nodiscard]] std::size_t idle_bytes() const {
    const std::scoped_lock lock{shelf_->mutex};
    return shelf_->idle_bytes;
  }

 private:
  using Buffers = std::multimap<std::size_t, c10::DataPtr>;
  struct Shelf {
    std::mutex mutex;
    Buffers idle;
    std::size_t idle_bytes = 0;
  };
  struct Lease {
    std::weak_ptr<Shelf> shelf;
    Buffers::node_type buffer;
  };

  static constexpr std::size_t smallest_pooled = std::size_t{32} * 1024;
  // Lets a short last batch use a full one's buffer, without a small tensor pinning a huge one.
  static constexpr std::size_t most_slack = 2;

  [[nodiscard]] Buffers::node_type take(std::size_t bytes) const {
    {
      const std::scoped_lock lock{shelf_->mutex};
      const auto fit = shelf_->idle.lower_bound(bytes);
      if (fit != shelf_->idle.end() && fit->first / most_slack <= bytes) {
        shelf_->idle_bytes -= fit->first;
        return shelf_->idle.extract(fit);
      }
      // Without this, inputs that keep growing would leave every outgrown buffer behind.
      for (auto outgrown = shelf_->idle.begin(); outgrown != fit;) {
        shelf_->idle_bytes -= outgrown->first;
        outgrown = shelf_->idle.erase(outgrown);
      }
    }
    Buffers fresh;
    return fresh.extract(fresh.emplace(bytes, c10::GetCPUAllocator()->allocate(bytes)));
  }

  static void give_back(void* context) {
    const std::unique_ptr<Lease> lease{static_cast<Lease*>(context)};
    if (const auto shelf = lease->shelf.lock()) {
      const std::scoped_lock lock{shelf->mutex};
      shelf->idle_bytes += lease->buffer.key();
      // First among its size, so that it is taken again while it is in the cache.
      const auto place = shelf->idle.lower_bound(lease->buffer.key());
      shelf->idle.insert(place, std::move(lease->buffer));
    }
  }

  std::shared_ptr<Shelf> shelf_ = std::make_shared<Shelf>();
};

}  // namespace sconce::detail
