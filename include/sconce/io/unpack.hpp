#pragma once

#include <archive.h>
#include <archive_entry.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <sconce/io/cache.hpp>
#include <string>
#include <vector>

namespace sconce::detail {

/// Unpacks a tar or zip archive. It writes only plain files and folders, and so nothing can lead
/// out of its folder.
class Unpacker {
 public:
  /// Whatever is at `folder` is replaced. On failure nothing is left there.
  static void unpack(const std::filesystem::path& file, const std::filesystem::path& folder,
                     std::int64_t most_bytes) try {
    std::filesystem::remove_all(folder);
    std::filesystem::create_directories(folder);
    Unpacker{file, most_bytes}.write_all(folder);
  } catch (const std::runtime_error& error) {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
    fail("cannot unpack: ", error.what());
  }

 private:
  static constexpr std::int64_t most_entries = 10'000'000;

  Unpacker(const std::filesystem::path& file, std::int64_t most_bytes) : most_bytes_{most_bytes} {
    // Not every filter: libarchive runs other programs for some.
    for (const auto support : {archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
                               archive_read_support_filter_xz, archive_read_support_filter_zstd,
                               archive_read_support_format_tar, archive_read_support_format_zip})
      support(reader_.get());
    checked(archive_read_open_filename(reader_.get(), file.c_str(), block_.size()));
  }

  template <class Status>
  Status checked(Status status) const {
    if (status >= ARCHIVE_OK) return status;
    const char* cause = archive_error_string(reader_.get());
    fail("expected a whole tar or zip archive, got: ", cause != nullptr ? cause : "a damaged one");
  }

  void write_all(const std::filesystem::path& folder) {
    archive_entry* entry = nullptr;
    for (std::int64_t count = 1;
         checked(archive_read_next_header(reader_.get(), &entry)) != ARCHIVE_EOF; ++count) {
      if (count > most_entries) fail("expected at most ", most_entries, " entries, got more");
      const char* stored = archive_entry_pathname(entry);
      const std::filesystem::path name = stored != nullptr ? stored : "";
      if (name.empty() || !stays_inside(name))
        fail("expected entries inside the archive's folder, got ", name);
      if (archive_entry_filetype(entry) == AE_IFDIR) {
        std::filesystem::create_directories(folder / name);
      } else if (archive_entry_filetype(entry) == AE_IFREG &&
                 archive_entry_hardlink(entry) == nullptr) {
        write_entry(folder / name);
      } else {
        fail("expected only files and folders, got the link or device ", name);
      }
    }
    system::flush_file_system(folder.c_str());
  }

  void write_entry(const std::filesystem::path& path) {
    std::filesystem::create_directories(path.parent_path());
    const File file{std::fopen(path.c_str(), "wbe")};
    bool written = file != nullptr;
    while (written) {
      const auto bytes = static_cast<std::size_t>(
          checked(archive_read_data(reader_.get(), block_.data(), block_.size())));
      if (bytes == 0) break;
      total_ += static_cast<std::int64_t>(bytes);
      if (total_ > most_bytes_) fail("expected at most ", most_bytes_, " bytes, got more");
      written = std::fwrite(block_.data(), 1, bytes, file.get()) == bytes;
    }
    if (!written || std::fflush(file.get()) != 0)
      fail(path.string(), ": cannot write: ", last_system_error());
  }

  system::Utf8Locale locale_;  // In the C locale, libarchive refuses names that are not ASCII.
  std::unique_ptr<archive, decltype(&archive_read_free)> reader_{archive_read_new(),
                                                                 &archive_read_free};
  std::vector<char> block_ = std::vector<char>(1U << 18);
  std::int64_t most_bytes_;
  std::int64_t total_ = 0;
};

}  // namespace sconce::detail
