#pragma once

#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <map>
#include <numeric>
#include <sconce/core/shape.hpp>
#include <sconce/io/atomic_file.hpp>
#include <sconce/io/safetensors_header.hpp>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace sconce::detail::safetensors {

static_assert(std::endian::native == std::endian::little, "sconce: needs a little-endian machine");

/// The format's own limit.
inline constexpr std::uint64_t most_header_bytes = 100'000'000;

struct Contents {
  std::vector<std::pair<std::string, at::Tensor>> tensors;
  std::map<std::string, std::string> metadata{};
};

inline void read_bytes(std::FILE* file, void* to, std::size_t bytes) {
  if (bytes > 0 && std::fread(to, 1, bytes, file) != bytes) {
    fail("cannot read: ", std::ferror(file) != 0 ? last_system_error() : "it shrank while open");
  }
}

/// Says what a file that is not in this format seems to be.
inline std::string_view recognize(std::string_view start) {
  if (start.starts_with("PK\3\4")) return "a zip archive, such as torch.save writes";
  if (start.starts_with("version ")) return "a Git LFS pointer; fetch the file with git lfs pull";
  if (start.starts_with("DJL@")) return "a DJL .params file";
  return start.starts_with("<") ? "an HTML page" : "something else";
}

/// Returns the header, and leaves in `remaining` the bytes after it.
inline Header read_header(std::FILE* file, std::uint64_t& remaining) {
  std::array<char, 8> start{};
  if (remaining < start.size()) fail("expected a safetensors file, got only ", remaining, " bytes");
  read_bytes(file, start.data(), start.size());
  remaining -= start.size();
  const auto length = std::bit_cast<std::uint64_t>(start);
  if (length > most_header_bytes) {
    fail("expected a safetensors file with a header of at most ", most_header_bytes, " bytes, got ",
         recognize({start.data(), start.size()}));
  }
  if (length > remaining)
    fail("truncated: expected a header of ", length, " bytes, got ", remaining);
  std::string json(length, ' ');
  read_bytes(file, json.data(), json.size());
  remaining -= length;
  return HeaderReader::read(json);
}

struct Layout {
  c10::ScalarType type;
  std::vector<std::int64_t> shape;
  std::int64_t begin, end;
};

inline Layout checked_layout(const Entry& entry) {
  constexpr std::size_t most_axes = 64;
  if (!entry.shape || entry.shape->size() > most_axes || entry.offsets.size() != 2) {
    fail("expected a shape of at most ", most_axes, " axes and two data_offsets for \"", entry.name,
         '"');
  }
  const auto* const known = std::find_if(type_names.begin(), type_names.end(),
                                         [&](const TypeName& t) { return t.name == entry.type; });
  if (known == type_names.end()) {
    fail("expected a known dtype for \"", entry.name, "\", got \"", entry.type, '"');
  }
  auto bytes = static_cast<std::int64_t>(c10::elementSize(known->type));
  std::int64_t extent = bytes;  // Sizes beside a zero must not overflow the strides either.
  for (const std::int64_t size : *entry.shape) {
    if (__builtin_mul_overflow(extent, std::max<std::int64_t>(size, 1), &extent)) {
      fail("expected fewer than 2^63 bytes for \"", entry.name, "\", got shape ",
           Shape{*entry.shape});
    }
    bytes *= size;
  }
  if (entry.offsets[1] - entry.offsets[0] != bytes) {
    fail("expected ", bytes, " bytes for \"", entry.name, "\" (", entry.type, ' ',
         Shape{*entry.shape}, "), got ", entry.offsets[1] - entry.offsets[0]);
  }
  return {known->type, *entry.shape, entry.offsets[0], entry.offsets[1]};
}

/// The tensors' data must fill `data_bytes` with no gap or overlap.
inline void check_coverage(const Header& header, const std::vector<Layout>& layouts,
                           std::uint64_t data_bytes) {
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
  if (std::cmp_not_equal(end, data_bytes)) {
    fail(std::cmp_greater(end, data_bytes) ? "truncated: " : "", "expected ", end,
         " bytes of tensor data, got ", data_bytes);
  }
}

/// Fills `tensors` from their places after `start`. Faulting fresh pages in is most of the cost, so
/// large files are read on all threads.
inline void read_data(std::FILE* file, std::int64_t start, const std::vector<Layout>& layouts,
                      const Contents& contents) {
  struct Piece {
    char* to;
    std::int64_t offset, bytes;
  };
  constexpr std::int64_t piece_bytes = 2 << 20;
  std::vector<Piece> pieces;
  std::int64_t total = 0;
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    auto* data = static_cast<char*>(contents.tensors[i].second.mutable_data_ptr());
    const std::int64_t bytes = layouts[i].end - layouts[i].begin;
    for (std::int64_t done = 0; done < bytes; done += piece_bytes)
      pieces.push_back(
          {data + done, start + layouts[i].begin + done, std::min(piece_bytes, bytes - done)});
    total += bytes;
  }
  std::atomic<std::size_t> next = 0;
  at::parallel_for(
      0, total / piece_bytes + 1, 1, [&](std::int64_t /*begin*/, std::int64_t /*end*/) {
        for (std::size_t i = next++; i < pieces.size(); i = next++) {
          for (Piece rest = pieces[i]; rest.bytes > 0;) {
            const std::int64_t got =
                system::read_at(file, rest.to, static_cast<std::size_t>(rest.bytes), rest.offset);
            if (got <= 0)
              fail("cannot read: ", got < 0 ? last_system_error() : "it shrank while open");
            rest = {rest.to + got, rest.offset + got, rest.bytes - got};
          }
        }
      });
}

/// The tensors in the header's order. Nothing is allocated for them until all of it is checked.
inline Contents read(const std::filesystem::path& path) try {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) {
    fail("expected a safetensors file, got ", error ? error.message() : "a directory or a device");
  }
  const File file{std::fopen(path.c_str(), "rb")};
  // The size comes from the open file, as another process may be replacing the path.
  if (!file || std::fseek(file.get(), 0, SEEK_END) != 0) fail("cannot read: ", last_system_error());
  auto remaining = static_cast<std::uint64_t>(std::ftell(file.get()));
  if (std::fseek(file.get(), 0, SEEK_SET) != 0) fail("cannot read: ", last_system_error());

  Header header = read_header(file.get(), remaining);
  std::vector<Layout> layouts;
  layouts.reserve(header.entries.size());
  for (const Entry& entry : header.entries) layouts.push_back(checked_layout(entry));

  Contents contents{.tensors = {}, .metadata = std::move(header.metadata)};
  check_coverage(header, layouts, remaining);
  for (std::size_t i = 0; i < layouts.size(); ++i)
    contents.tensors.emplace_back(std::move(header.entries[i].name),
                                  at::empty(layouts[i].shape, layouts[i].type));
  read_data(file.get(), std::ftell(file.get()), layouts, contents);
  for (auto& [name, tensor] : contents.tensors) {
    // Any byte but 0 and 1 would be undefined behaviour as a bool.
    if (tensor.scalar_type() == c10::kBool) tensor = tensor.view(c10::kByte).ne(0);
  }
  return contents;
} catch (const std::runtime_error& error) {
  fail(path.string(), ": ", error.what());
}

}  // namespace sconce::detail::safetensors
