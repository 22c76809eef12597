#pragma once

// The zip files that PyTorch and NumPy write. LibTorch's own reader takes only PyTorch's, and
// libarchive is optional and cannot read entries side by side.

#include <zlib.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <sconce/io/byte_reader.hpp>
#include <sconce/io/input_file.hpp>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace sconce::detail {

inline std::uint32_t crc_of(std::string_view bytes, std::uint32_t before = 0) {
  if (bytes.empty()) return before;
  return static_cast<std::uint32_t>(
      crc32_z(before, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

struct ZipEntry {
  std::string name;
  std::int64_t method = 0;
  std::int64_t crc = 0;
  std::int64_t packed_bytes = 0;
  std::int64_t bytes = 0;
  std::int64_t header_offset = 0;
};

/// Reads one entry from its start, and checks it once the last byte is read.
class ZipStream {
 public:
  ZipStream(const InputFile& file, const ZipEntry& entry) : file_{&file}, entry_{&entry} {
    constexpr std::int64_t fixed = 30;
    const std::string header = file.read(entry.header_offset, fixed);
    if (!header.starts_with("PK\3\4")) damaged("no header");
    ByteReader lengths{std::string_view{header}.substr(fixed - 4)};
    offset_ = entry.header_offset + fixed + lengths.number(2);
    offset_ += lengths.number(2);
    file.require(offset_, entry.packed_bytes);
    end_ = offset_ + entry.packed_bytes;
    // Deflate shrinks nothing by more than this, so no small file can ask for a huge allocation.
    constexpr std::int64_t best_ratio = 1032;
    if (entry.method == 0
            ? entry.bytes != entry.packed_bytes
            : entry.method != Z_DEFLATED || entry.bytes / best_ratio > entry.packed_bytes)
      damaged(text(entry.bytes, " bytes packed into ", entry.packed_bytes, " by method ",
                   entry.method));
    if (entry.method == Z_DEFLATED && inflateInit2(&inflater_, -MAX_WBITS) != Z_OK)
      throw std::bad_alloc{};
  }
  ZipStream(const ZipStream&) = delete;
  ZipStream& operator=(const ZipStream&) = delete;
  ~ZipStream() { inflateEnd(&inflater_); }

  [[nodiscard]] std::int64_t remaining() const { return entry_->bytes - done_; }

  void read(void* to, std::int64_t bytes) {
    if (bytes > remaining())
      fail("truncated: expected ", bytes, " more bytes in ", entry_->name, ", got ", remaining());
    for (char* next = static_cast<char*>(to); bytes > 0;) {
      const std::int64_t count = std::min(bytes, block_bytes);
      if (entry_->method == 0) {
        file_->read({next, offset_ + done_, count});
      } else {
        inflate_into(next, count);
      }
      crc_ = crc_of({next, static_cast<std::size_t>(count)}, crc_);
      next += count, done_ += count, bytes -= count;
    }
    // PyTorch writes 0 when it is told to save time.
    if (remaining() == 0 && entry_->crc != 0 && std::cmp_not_equal(entry_->crc, crc_))
      damaged("a wrong checksum");
  }

  std::string read(std::int64_t bytes) {
    std::string contents(static_cast<std::size_t>(std::min(bytes, remaining())), '\0');
    read(contents.data(), bytes);
    return contents;
  }

 private:
  static constexpr std::int64_t block_bytes = 1 << 18;  // Still in the cache for the checksum.

  [[noreturn]] void damaged(std::string_view sign) const {
    fail("expected a whole zip entry ", entry_->name, ", got ", sign);
  }

  void inflate_into(char* to, std::int64_t bytes) {
    inflater_.next_out = reinterpret_cast<Bytef*>(to);
    inflater_.avail_out = static_cast<uInt>(bytes);
    while (inflater_.avail_out > 0) {
      if (inflater_.avail_in == 0) {
        packed_ = file_->read(offset_, std::min(block_bytes, end_ - offset_));
        offset_ += std::ssize(packed_);
        inflater_.next_in = reinterpret_cast<Bytef*>(packed_.data());
        inflater_.avail_in = static_cast<uInt>(packed_.size());
      }
      const int status = inflate(&inflater_, Z_NO_FLUSH);
      if (status != Z_OK && (status != Z_STREAM_END || inflater_.avail_out > 0))
        damaged("data that does not inflate");
    }
  }

  const InputFile* file_;
  const ZipEntry* entry_;
  std::int64_t offset_ = 0;
  std::int64_t end_ = 0;
  std::int64_t done_ = 0;
  std::uint32_t crc_ = 0;
  z_stream inflater_{};
  std::string packed_;
};

/// A zip file's list of entries. The file must outlive it.
class ZipReader {
 public:
  explicit ZipReader(const InputFile& file) : file_{&file} {
    const std::string listing = read_listing();
    std::int64_t unclaimed = file.size();
    for (ByteReader reader{listing}; !reader.rest().empty();) {
      const ZipEntry& entry = entries_.emplace_back(next_entry(reader));
      if (!places_.emplace(entry.name, entries_.size() - 1).second)
        fail("expected each name once, got \"", entry.name, "\" twice");
      if (entry.bytes < 0 || entry.packed_bytes < 0 || entry.packed_bytes > unclaimed)
        fail("expected entries that fit into the file's ", file.size(), " bytes, got more with ",
             entry.name);
      unclaimed -= entry.packed_bytes;
    }
  }

  [[nodiscard]] const std::vector<ZipEntry>& entries() const { return entries_; }

  /// PyTorch puts every entry into one folder, of any name.
  [[nodiscard]] std::string in_root(std::string_view name) const {
    return entries_.empty()
               ? ""
               : text(entries_[0].name.substr(0, entries_[0].name.find('/') + 1), name);
  }

  [[nodiscard]] bool contains(const std::string& name) const { return places_.contains(name); }

  [[nodiscard]] const ZipEntry& at(const std::string& name) const {
    if (!contains(name)) fail("expected the entry ", name, ", got none");
    return entries_[places_.at(name)];
  }

  [[nodiscard]] ZipStream open(const ZipEntry& entry) const { return {*file_, entry}; }

  /// A whole entry that describes the others.
  [[nodiscard]] std::string contents(const std::string& name) const {
    const ZipEntry& entry = at(name);
    if (entry.bytes > most_description_bytes)
      fail("expected at most ", most_description_bytes, " bytes in ", name, ", got ", entry.bytes);
    return open(entry).read(entry.bytes);
  }

  static constexpr std::int64_t most_description_bytes = 100'000'000;

 private:
  [[nodiscard]] std::string read_listing() const {
    constexpr std::int64_t longest_ending = 65'535 + 22 + 20;
    const std::int64_t tail_bytes = std::min(longest_ending, file_->size());
    const std::string tail = file_->read(file_->size() - tail_bytes, tail_bytes);
    const std::size_t end = tail.rfind("PK\5\6");
    if (end == std::string::npos)
      fail("truncated: expected a zip archive's list of entries, got none");
    std::string record = tail.substr(end);
    // Zip64 has wider fields, in a record of its own.
    const bool is_wide = end >= 20 && tail.compare(end - 20, 4, "PK\6\7") == 0;
    if (is_wide)
      record = file_->read(ByteReader{std::string_view{tail}.substr(end - 12)}.number(8), 56);
    ByteReader fields{record};
    fields.take(is_wide ? 40 : 12);
    const std::int64_t bytes = fields.number(is_wide ? 8 : 4);
    if (bytes > most_description_bytes)
      fail("expected a list of entries of at most ", most_description_bytes, " bytes, got ", bytes);
    return file_->read(fields.number(is_wide ? 8 : 4), bytes);
  }

  static ZipEntry next_entry(ByteReader& reader) {
    if (!reader.take(10).starts_with("PK\1\2"))
      fail("expected a zip archive's list of entries, got a damaged one");
    ZipEntry entry;
    entry.method = reader.number(2);
    reader.take(4);
    for (std::int64_t* field : {&entry.crc, &entry.packed_bytes, &entry.bytes})
      *field = reader.number(4);
    const std::int64_t name_bytes = reader.number(2);
    const std::int64_t extra_bytes = reader.number(2);
    const std::int64_t comment_bytes = reader.number(2);
    reader.take(8);
    entry.header_offset = reader.number(4);
    entry.name = reader.take(name_bytes);
    for (ByteReader extras{reader.take(extra_bytes)}; extras.rest().size() >= 4;) {
      const bool is_zip64 = extras.number(2) == 1;
      ByteReader wide{extras.counted(2)};
      for (std::int64_t* field : {&entry.bytes, &entry.packed_bytes, &entry.header_offset}) {
        if (is_zip64 && *field == std::int64_t{0xFFFF'FFFF}) *field = wide.number(8);
      }
    }
    reader.take(comment_bytes);
    return entry;
  }

  const InputFile* file_;
  std::vector<ZipEntry> entries_;
  std::unordered_map<std::string, std::size_t> places_;
};

}  // namespace sconce::detail
