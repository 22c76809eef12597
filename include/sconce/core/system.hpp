#pragma once

// Every call to the operating system that the standard library lacks stands here.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <clocale>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>

namespace sconce::detail::system {

/// The width of the terminal behind `stream`, or nothing for a pipe or a file.
inline std::optional<int> terminal_columns(std::FILE* stream) {
  if (::isatty(::fileno(stream)) == 0) return std::nullopt;
  constexpr int usual_width = 80;
  ::winsize size{};
  const bool known = ::ioctl(::fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return known ? size.ws_col : usual_width;
}

/// Waits until what was written to `file` is on the disk. On failure `errno` says why.
inline bool flush_to_disk(std::FILE* file) {
  return std::fflush(file) == 0 && ::fsync(::fileno(file)) == 0;
}

/// Reads at `offset` without moving the file's position, so threads may share it. Returns the count
/// of bytes, which is short at the file's end, or -1.
inline std::int64_t read_at(std::FILE* file, void* to, std::size_t bytes, std::int64_t offset) {
  return ::pread(::fileno(file), to, bytes, offset);
}

inline constexpr std::size_t huge_page_bytes = 2U << 20;

/// Memory for `std::free` that the system is asked to back with huge pages, or null.
inline void* allocate_huge(std::size_t bytes) {
  void* memory = nullptr;
  if (::posix_memalign(&memory, huge_page_bytes, bytes) != 0) return nullptr;
#if defined(MADV_HUGEPAGE)
  ::madvise(memory, bytes / huge_page_bytes * huge_page_bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

/// Makes a rename inside `directory` survive a power cut, on file systems that can.
inline void flush_directory(const char* directory) {
  const int descriptor = ::open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  ::fsync(descriptor);
  ::close(descriptor);
}

/// Waits until all that was written to the file system of `directory` is on the disk.
inline void flush_file_system([[maybe_unused]] const char* directory) {
#if defined(__linux__)
  const int descriptor = ::open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return;
  ::syncfs(descriptor);
  ::close(descriptor);
#else
  ::sync();
#endif
}

/// The value of an environment variable, unless it is unset or empty.
inline std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): Sconce never sets one.
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

/// Waits until no other process or thread holds `file`, and holds it until it is closed.
inline bool lock_file(std::FILE* file) {
  while (::flock(::fileno(file), LOCK_EX) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

/// Has the C library take text as UTF-8 on this thread while it lives.
class Utf8Locale {
 public:
  Utf8Locale() = default;
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() { ::uselocale(before_); }

 private:
  static ::locale_t shared() {
    static ::locale_t utf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return utf8;
  }

  ::locale_t before_ = ::uselocale(shared());
};

/// The newest CUDA that the installed driver runs, as 1000 * major + 10 * minor.
inline std::optional<int> cuda_driver_version() {
  // The handle stays open: unloading the driver under LibTorch is not safe.
  void* driver = ::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (driver == nullptr) return std::nullopt;
  const auto query = reinterpret_cast<int (*)(int*)>(::dlsym(driver, "cuDriverGetVersion"));
  int version = 0;
  if (query == nullptr || query(&version) != 0 || version == 0) return std::nullopt;
  return version;
}

struct ProcessUse {
  double processor_seconds;
  std::int64_t peak_bytes;
};

/// What this process has used so far.
inline ProcessUse process_use() {
  ::rusage use{};
  ::getrusage(RUSAGE_SELF, &use);
  const auto seconds = [](::timeval time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
  };
#if defined(__APPLE__)
  constexpr std::int64_t unit = 1;
#else
  constexpr std::int64_t unit = 1024;
#endif
  return {seconds(use.ru_utime) + seconds(use.ru_stime), use.ru_maxrss * unit};
}

}  // namespace sconce::detail::system
