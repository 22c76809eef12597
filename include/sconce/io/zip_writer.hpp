#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <sconce/io/atomic_file.hpp>
#include <sconce/io/zip_reader.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace sconce::detail {

/// Numbers and their widths, least significant byte first.
inline std::string little_endian(std::initializer_list<std::pair<std::uint64_t, unsigned>> fields) {
  std::string bytes;
  for (const auto& [value, width] : fields) {
    for (unsigned i = 0; i < width; ++i) bytes += static_cast<char>(value >> 8 * i);
  }
  return bytes;
}

/// Writes a zip file atomically, uncompressed and always as Zip64, so that no size is a special
/// case.
class ZipWriter {
 public:
  explicit ZipWriter(const std::filesystem::path& path) : file_{path} {}

  /// An entry that holds `parts`, one after another. Its name has under 65,536 bytes of UTF-8.
  void add(const std::string& name, std::initializer_list<std::string_view> parts) {
    std::uint32_t crc = 0;
    std::uint64_t bytes = 0;
    for (const std::string_view part : parts) crc = crc_of(part, crc), bytes += part.size();
    constexpr std::uint64_t utf8_flag = 0x800;
    constexpr std::uint64_t first_day = 0x21;
    const std::string shared = little_endian({{version, 2},
                                              {utf8_flag, 2},
                                              {0, 4},
                                              {first_day, 2},
                                              {crc, 4},
                                              {elsewhere, 8},
                                              {name.size(), 2}});
    const std::string sizes = little_endian({{bytes, 8}, {bytes, 8}});
    listing_ += "PK\1\2" + little_endian({{version, 2}}) + shared +
                little_endian({{28, 2}, {0, 6}, {0, 4}, {elsewhere, 4}}) + name +
                little_endian({{1, 2}, {24, 2}}) + sizes + little_endian({{written_, 8}});
    ++entries_;
    write("PK\3\4" + shared + little_endian({{20, 2}}) + name + little_endian({{1, 2}, {16, 2}}) +
          sizes);
    for (const std::string_view part : parts) write(part);
  }

  void commit() {
    const std::uint64_t start = written_;
    write(listing_);
    // NumPy knows a zip file by its first bytes, which must then be the plain ending.
    if (entries_ > 0) {
      write("PK\6\6" +
            little_endian({{44, 8},
                           {version, 2},
                           {version, 2},
                           {0, 8},
                           {entries_, 8},
                           {entries_, 8},
                           {listing_.size(), 8},
                           {start, 8}}) +
            "PK\6\7" + little_endian({{0, 4}, {written_, 8}, {1, 4}}));
    }
    const std::uint64_t unknown = entries_ > 0 ? elsewhere : 0;
    write("PK\5\6" + little_endian({{0, 4}, {unknown, 4}, {unknown, 8}, {0, 2}}));
    file_.commit();
  }

 private:
  static constexpr std::uint64_t version = 45;
  /// Says that the value stands in a wider field.
  static constexpr std::uint64_t elsewhere = ~std::uint64_t{0};

  void write(std::string_view bytes) {
    file_.write(bytes);
    written_ += bytes.size();
  }

  AtomicFile file_;
  std::string listing_;
  std::uint64_t entries_ = 0;
  std::uint64_t written_ = 0;
};

}  // namespace sconce::detail
