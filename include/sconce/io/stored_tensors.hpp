#pragma once

// What the readers and writers of every format of arrays share.

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <sconce/core/buffer_pool.hpp>
#include <sconce/core/system.hpp>
#include <sconce/core/tensors.hpp>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sconce::detail {

using NamedTensors = std::vector<std::pair<std::string, at::Tensor>>;

struct StoredTensors {
  NamedTensors tensors{};
  std::map<std::string, std::string> metadata{};
};

/// What a format calls a type.
struct TypeName {
  std::string_view name;
  c10::ScalarType type;
};

inline c10::ScalarType type_named(c10::ArrayRef<TypeName> known, std::string_view name,
                                  std::string_view array) {
  const auto* found =
      std::find_if(known.begin(), known.end(), [&](const TypeName& t) { return t.name == name; });
  if (found == known.end())
    fail("expected a known dtype for \"", array, "\", got \"", name.substr(0, 100), '"');
  return found->type;
}

inline std::string_view name_of_type(c10::ArrayRef<TypeName> known, std::string_view format,
                                     const std::string& array, const at::Tensor& tensor) {
  const auto* found = std::find_if(known.begin(), known.end(), [&](const TypeName& t) {
    return t.type == tensor.scalar_type();
  });
  if (found == known.end())
    reject("save_tensors: expected a type that ", format, " has for \"", array, "\", got ",
           describe(tensor));
  return found->name;
}

inline constexpr std::size_t most_axes = 64;

/// The bytes of a dense array whose shape came from a file.
inline std::int64_t checked_bytes(c10::IntArrayRef shape, c10::ScalarType type,
                                  std::string_view array) {
  if (shape.size() > most_axes)
    fail("expected at most ", most_axes, " axes for \"", array, "\", got ", shape.size());
  auto bytes = static_cast<std::int64_t>(c10::elementSize(type));
  std::int64_t extent = bytes;  // Sizes beside a zero must not overflow the strides either.
  for (const std::int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(extent, std::max<std::int64_t>(size, 1), &extent))
      fail("expected from 0 to 2^63 bytes for \"", array, "\", got shape (", listed(shape), ')');
    bytes *= size;
  }
  return bytes;
}

/// Room for a file's array. Faulting small pages in would cost several times what reading does.
inline at::Tensor empty_to_fill(c10::IntArrayRef shape, c10::ScalarType type) {
  const std::size_t bytes =
      at::detail::computeStorageNbytesContiguous(shape, c10::elementSize(type));
  void* memory = bytes < system::huge_page_bytes ? nullptr : system::allocate_huge(bytes);
  if (memory == nullptr) return at::empty(shape, type);
  return tensor_around({memory, memory, &std::free, c10::kCPU}, bytes, shape, type);
}

/// Makes the bytes that were read into a dense tensor its values.
inline void settle_bytes(const at::Tensor& tensor, std::endian order = std::endian::little) {
  auto* const first = static_cast<std::uint8_t*>(tensor.mutable_data_ptr());
  auto* const last = first + tensor.nbytes();
  // Any byte but 0 and 1 would be undefined behaviour as a bool.
  if (tensor.scalar_type() == c10::kBool)
    std::replace_if(first, last, [](std::uint8_t byte) { return byte > 1; }, 1);
  if (order == std::endian::native) return;
  const std::int64_t width = tensor.element_size() / (tensor.is_complex() ? 2 : 1);
  for (auto* number = first; number != last; number += width) std::reverse(number, number + width);
}

inline void check_storable(const NamedTensors& tensors) {
  std::set<std::string_view> names;
  for (const auto& [name, tensor] : tensors) {
    if (!names.insert(name).second)
      reject("save_tensors: expected distinct names, got \"", name, "\" again");
    if (!tensor.defined() || tensor.layout() != c10::kStrided || tensor.is_meta())
      reject("save_tensors: expected a dense array with values for \"", name, "\", got ",
             describe(tensor));
  }
}

/// The values as a file holds them: on the host, row after row.
inline at::Tensor storable(const at::Tensor& tensor) {
  return tensor.detach().cpu().resolve_conj().resolve_neg().contiguous();
}

inline std::string_view bytes_of(const at::Tensor& dense) {
  return {static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()};
}

}  // namespace sconce::detail
