#pragma once

// DJL's .params files. They hold no block's type, and only a type would tell the length of what
// stands between two parameters. That is all small numbers, so the next parameter is searched for.

#include <array>
#include <cstdint>
#include <sconce/io/byte_reader.hpp>
#include <sconce/io/input_file.hpp>
#include <sconce/io/stored_tensors.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace sconce::detail::djl {

inline constexpr std::string_view magic = "DJL@";

inline constexpr std::array<TypeName, 10> type_names{{
    {"FLOAT32", c10::kFloat},
    {"FLOAT64", c10::kDouble},
    {"FLOAT16", c10::kHalf},
    {"BFLOAT16", c10::kBFloat16},
    {"INT64", c10::kLong},
    {"INT32", c10::kInt},
    {"INT16", c10::kShort},
    {"INT8", c10::kChar},
    {"UINT8", c10::kByte},
    {"BOOLEAN", c10::kBool},
}};

inline std::vector<std::int64_t> read_shape(ByteReader& input) {
  ByteReader numbers{input.take(8 * input.number(4)), std::endian::big};
  std::vector<std::int64_t> sizes;
  while (!numbers.rest().empty()) sizes.push_back(numbers.number(8));
  input.take(2 * input.number(4));  // The axes' letters.
  return sizes;
}

/// Steps over the model's name, inputs and properties, whose text could be anything.
inline void skip_preamble(ByteReader& input) {
  input.take(std::ssize(magic));
  if (const std::int64_t version = input.number(4); version != 1)
    fail("expected DJL's format 1, got ", version);
  input.counted(2), input.counted(2);
  for (std::int64_t inputs = input.number(4); inputs > 0; --inputs)
    input.counted(2), read_shape(input);
  for (std::int64_t properties = input.number(4); properties > 0; --properties)
    input.counted(2), input.counted(2);
}

/// The parameters in their order, each named by its number and DJL's name for it: "0.weight".
inline NamedTensors read(const InputFile& file) {
  constexpr std::int64_t window_bytes = 1 << 20;
  constexpr std::string_view mark{"\0P\1", 3};
  NamedTensors tensors;
  std::string window;
  std::int64_t window_start = 0;
  for (std::int64_t offset = 0; offset < file.size();) {
    if (std::ssize(window) < file.size() - window_start &&
        offset > window_start + std::ssize(window) - window_bytes / 2)
      window = file.read(window_start = offset, std::min(window_bytes, file.size() - offset));
    ByteReader input{std::string_view{window}.substr(offset - window_start), std::endian::big};
    const auto position = [&] {
      return window_start + std::ssize(window) - std::ssize(input.rest());
    };
    if (offset == 0) skip_preamble(input);
    const std::size_t gap = input.rest().find(mark);
    if (gap == std::string_view::npos) break;
    input.take(static_cast<std::int64_t>(gap + mark.size()));
    offset = position();
    // A size can look like the mark, but not like the name and the word that follow it.
    const std::string_view after = input.rest();
    if (after.size() < 2 || after[0] != 0 ||
        !after.substr(std::min<std::size_t>(2 + static_cast<std::uint8_t>(after[1]), after.size()))
             .starts_with(std::string_view{"\0\4NDAR", 6}))
      continue;

    const std::string name = text(tensors.size(), '.', input.counted(2));
    input.counted(2);
    const std::int64_t version = input.number(4);
    if (version < 1 || version > 3)
      fail("expected an array of format 1 to 3 for \"", name, "\", got ", version);
    if (version > 1 && input.number(1) != 0) input.counted(2);
    if (input.counted(2) != "DENSE")
      fail("expected a dense array for \"", name, "\", got a sparse one");
    const c10::ScalarType type = type_named(type_names, input.counted(2), name);
    const std::vector<std::int64_t> shape = read_shape(input);
    const bool is_big = version > 2 && input.take(1) == ">";
    const std::int64_t bytes = checked_bytes(shape, type, name);
    if (const std::int64_t stored = input.number(4); stored != bytes)
      fail("expected ", bytes, " bytes for \"", name, "\", got ", stored);
    file.require(position(), bytes);
    const at::Tensor& values = tensors.emplace_back(name, empty_to_fill(shape, type)).second;
    file.read_all({{values.mutable_data_ptr(), position(), bytes}});
    settle_bytes(values, is_big ? std::endian::big : std::endian::little);
    offset = position() + bytes;
  }
  return tensors;
}

}  // namespace sconce::detail::djl
