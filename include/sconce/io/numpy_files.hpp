#pragma once

// NumPy's .npy, and .npz, which is a zip archive of those.

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <numeric>
#include <sconce/io/json_text.hpp>
#include <sconce/io/read_file.hpp>
#include <sconce/io/stored_tensors.hpp>
#include <sconce/io/zip_writer.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sconce::detail::numpy {

inline constexpr std::string_view magic = "\x93NUMPY";
inline constexpr std::string_view extension = ".npy";

inline constexpr std::array<TypeName, 14> type_names{{
    {"f4", c10::kFloat},
    {"f8", c10::kDouble},
    {"f2", c10::kHalf},
    {"i8", c10::kLong},
    {"i4", c10::kInt},
    {"i2", c10::kShort},
    {"i1", c10::kChar},
    {"u8", c10::kUInt64},
    {"u4", c10::kUInt32},
    {"u2", c10::kUInt16},
    {"u1", c10::kByte},
    {"b1", c10::kBool},
    {"c8", c10::kComplexFloat},
    {"c16", c10::kComplexDouble},
}};

/// The Python dict that describes an array.
class Header {
 public:
  Header(std::string_view dict, std::string_view array) : dict_{dict}, array_{array} {}

  [[nodiscard]] bool is_fortran_order() const { return after("fortran_order").starts_with("True"); }
  [[nodiscard]] std::endian order() const {
    return descr().starts_with('>') ? std::endian::big : std::endian::little;
  }

  [[nodiscard]] c10::ScalarType type() const {
    std::string_view name = descr();
    if (name.find_first_of("<>|=") == 0) name.remove_prefix(1);
    if (name.find_first_of("OUSVMm") == 0)
      fail("expected numbers in \"", array_, "\", got objects, text, records or dates (", descr(),
           ')');
    return type_named(type_names, name, array_);
  }

  [[nodiscard]] std::vector<std::int64_t> shape() const {
    std::string_view rest = after("shape");
    if (!rest.starts_with('(')) malformed();
    std::vector<std::int64_t> sizes;
    // Python 2 ended long numbers with L.
    while (!(rest = rest.substr(std::min(rest.find_first_not_of("(, L"), rest.size())))
                .starts_with(')')) {
      const auto [stop, error] =
          std::from_chars(rest.data(), rest.data() + rest.size(), sizes.emplace_back());
      if (error != std::errc{}) malformed();
      rest.remove_prefix(stop - rest.data());
    }
    return sizes;
  }

 private:
  [[noreturn]] void malformed() const {
    fail("expected a descr, fortran_order and shape for \"", array_, "\", got ",
         lenient_json(trimmed(dict_).substr(0, 200)));
  }

  [[nodiscard]] std::string_view after(std::string_view key) const {
    const std::size_t colon = dict_.find(':', dict_.find(key));
    if (colon == std::string_view::npos) malformed();
    return trimmed(dict_.substr(colon + 1));
  }

  [[nodiscard]] std::string_view descr() const {
    const std::string_view rest = after("descr");
    if (rest.starts_with('[')) return "V";
    if (rest.find_first_of("'\"") != 0) malformed();
    return rest.substr(1, std::min<std::size_t>(rest.find(rest[0], 1) - 1, 16));
  }

  std::string_view dict_;
  std::string_view array_;
};

/// One array of `total` bytes with its header, which `read(to, bytes)` gives in order.
at::Tensor read_array(std::string_view name, std::int64_t total, const auto& read) {
  const auto take = [&](std::int64_t bytes) {
    constexpr std::int64_t longest = 1 << 20;
    if (bytes > std::min(total, longest))
      fail("truncated: expected ", bytes, " bytes of header for \"", name, "\", got ",
           std::min(total, longest));
    std::string taken(static_cast<std::size_t>(bytes), '\0');
    read(taken.data(), bytes);
    total -= bytes;
    return taken;
  };
  const std::string start = take(8);
  if (!start.starts_with(magic) || start[6] < 1 || start[6] > 3)
    fail("expected .npy of version 1 to 3 for \"", name, "\", got something else");
  const std::int64_t width = start[6] == 1 ? 2 : 4;
  const std::string dict = take(ByteReader{take(width)}.number(width));
  const Header header{dict, name};
  std::vector<std::int64_t> shape = header.shape();
  const std::int64_t bytes = checked_bytes(shape, header.type(), name);
  if (bytes != total)
    fail(bytes > total ? "truncated: " : "", "expected ", bytes, " bytes for \"", name, "\", got ",
         total);

  std::vector<std::int64_t> axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (header.is_fortran_order())
    std::reverse(shape.begin(), shape.end()), std::reverse(axes.begin(), axes.end());
  const at::Tensor values = empty_to_fill(shape, header.type());
  read(values.mutable_data_ptr(), bytes);
  settle_bytes(values, header.order());
  return values.permute(axes);
}

inline NamedTensors read_npy(const InputFile& file) {
  const std::string name = "arr_0";  // What NumPy calls an array that has no name.
  std::int64_t offset = 0;
  return {{name, read_array(name, file.size(), [&](void* to, std::int64_t bytes) {
             file.read_all({{to, std::exchange(offset, offset + bytes), bytes}});
           })}};
}

inline NamedTensors read_npz(const InputFile& file) {
  const ZipReader zip{file};
  NamedTensors arrays(zip.entries().size());
  for_each_transfer(arrays.size(), file.size(), [&](std::size_t i) {
    const ZipEntry& entry = zip.entries()[i];
    const std::string name = entry.name.substr(0, entry.name.size() - extension.size());
    ZipStream stream = zip.open(entry);
    arrays[i] = {name, read_array(name, entry.bytes,
                                  [&](void* to, std::int64_t bytes) { stream.read(to, bytes); })};
  });
  return arrays;
}

inline std::string header_of(const std::string& name, const at::Tensor& tensor) {
  std::string dict = text("{'descr': '", tensor.element_size() == 1 ? '|' : '<',
                          name_of_type(type_names, "NumPy", name, tensor),
                          "', 'fortran_order': False, 'shape': (");
  for (const std::int64_t size : tensor.sizes()) dict += text(size, ", ");
  dict += ")}";
  constexpr std::size_t before = 10;
  constexpr std::size_t alignment = 64;
  dict.resize((before + dict.size() + alignment) / alignment * alignment - before - 1, ' ');
  return text(magic, little_endian({{1, 2}, {dict.size() + 1, 2}}), dict, '\n');
}

inline void write_npy(const std::filesystem::path& path, const NamedTensors& tensors) {
  check_storable(tensors);
  if (tensors.size() != 1)
    reject("save_tensors: expected one array for ", path, ", got ", tensors.size(),
           "; .npz holds several");
  const auto& [name, tensor] = tensors.front();
  AtomicFile file{path};
  file.write(header_of(name, tensor));
  file.write(bytes_of(storable(tensor)));
  file.commit();
}

inline void write_npz(const std::filesystem::path& path, const NamedTensors& tensors) {
  check_storable(tensors);
  ZipWriter zip{path};
  for (const auto& [name, tensor] : tensors) {
    constexpr std::size_t longest = 65'000;
    const std::string quoted = json_text("save_tensors", name);
    if (name.size() > longest || name.find('\0') != std::string::npos)
      reject("save_tensors: expected a name of at most ", longest, " bytes, none of them 0, got ",
             quoted.substr(0, 100));
    zip.add(text(name, extension), {header_of(name, tensor), bytes_of(storable(tensor))});
  }
  zip.commit();
}

}  // namespace sconce::detail::numpy
