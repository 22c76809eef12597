#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <sconce/io/byte_reader.hpp>
#include <sconce/io/input_file.hpp>
#include <sconce/io/safetensors_header.hpp>
#include <string>
#include <utility>
#include <vector>

namespace sconce::detail::safetensors {

/// The format's own limit.
inline constexpr std::int64_t most_header_bytes = 100'000'000;

struct Layout {
  c10::ScalarType type;
  std::vector<std::int64_t> shape;
  std::int64_t begin, end;
};

inline Layout checked_layout(const Entry& entry) {
  if (!entry.shape || entry.offsets.size() != 2)
    fail("expected a shape and two data_offsets for \"", entry.name, "\", got others");
  const c10::ScalarType type = type_named(type_names, entry.type, entry.name);
  const std::int64_t bytes = checked_bytes(*entry.shape, type, entry.name);
  if (entry.offsets[1] - entry.offsets[0] != bytes) {
    fail("expected ", bytes, " bytes for \"", entry.name, "\" (", entry.type, ' ',
         Shape{*entry.shape}, "), got ", entry.offsets[1] - entry.offsets[0]);
  }
  return {type, *entry.shape, entry.offsets[0], entry.offsets[1]};
}

/// The tensors' data must fill `data_bytes` with no gap or overlap.
inline void check_coverage(const Header& header, const std::vector<Layout>& layouts,
                           std::int64_t data_bytes) {
  std::vector<std::size_t> order(layouts.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    return std::pair{layouts[a].begin, layouts[a].end} <
           std::pair{layouts[b].begin, layouts[b].end};
  });
  std::int64_t end = 0;
  for (const std::size_t i : order) {
    if (layouts[i].begin != end) {
      fail("expected \"", header.entries[i].name, "\" at offset ", end, ", got ", layouts[i].begin);
    }
    end = layouts[i].end;
  }
  if (end != data_bytes) {
    fail(end > data_bytes ? "truncated: " : "", "expected ", end, " bytes of tensor data, got ",
         data_bytes);
  }
}

/// The tensors in the header's order. Nothing is allocated for them until all of it is checked. If
/// `mapped` holds the file's bytes, they are views of it where their alignment allows.
inline StoredTensors read(const InputFile& file, const at::Tensor& mapped = {}) {
  const std::int64_t length = ByteReader{file.read(0, 8)}.number(8);
  if (length < 0 || length > most_header_bytes)
    fail("expected safetensors with a header of at most ", most_header_bytes, " bytes, got ",
         static_cast<std::uint64_t>(length));
  Header header = HeaderReader::read(file.read(8, length));
  const std::int64_t start = 8 + length;
  std::vector<Layout> layouts;
  layouts.reserve(header.entries.size());
  for (const Entry& entry : header.entries) layouts.push_back(checked_layout(entry));
  check_coverage(header, layouts, file.size() - start);

  StoredTensors contents{.metadata = std::move(header.metadata)};
  std::vector<InputFile::Piece> pieces;
  for (const auto& [type, shape, begin, end] : layouts) {
    const bool is_view = mapped.defined() && end > begin &&
                         (start + begin) % static_cast<std::int64_t>(c10::elementSize(type)) == 0;
    const at::Tensor values =
        is_view ? mapped.narrow(0, start + begin, end - begin).view(type).view(shape)
                : empty_to_fill(shape, type);
    if (!is_view) pieces.push_back({values.mutable_data_ptr(), start + begin, end - begin});
    contents.tensors.emplace_back(std::move(header.entries[contents.tensors.size()].name), values);
  }
  file.read_all(pieces);
  for (const auto& [name, values] : contents.tensors) settle_bytes(values);
  return contents;
}

}  // namespace sconce::detail::safetensors
