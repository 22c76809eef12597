#pragma once

// Tells what a model's file is from its content.

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <sconce/io/djl_params.hpp>
#include <sconce/io/numpy_files.hpp>
#include <sconce/io/read_file.hpp>
#include <sconce/io/torch_files.hpp>
#include <string>
#include <string_view>

namespace sconce::detail {

enum class FileFormat : std::uint8_t {
  safetensors,
  shard_index,
  torch_zip,
  torch_legacy,
  npy,
  npz,
  djl,
  torchscript,
  aot_package,
  archive,
  other,
};

struct FileKind {
  FileFormat format;
  /// For a message to someone who wanted another kind: what it is, and the remedy.
  std::string_view description = "weights, which Model::load reads";

  [[nodiscard]] bool is_program() const {
    return format == FileFormat::torchscript || format == FileFormat::aot_package;
  }
};

inline constexpr FileKind archive_kind{FileFormat::archive,
                                       "an archive; unpack it, or give it to Criteria"};

inline FileKind kind_of_zip(const ZipReader& zip) {
  const auto any = [&](std::string_view part) {
    return std::any_of(zip.entries().begin(), zip.entries().end(), [&](const ZipEntry& entry) {
      return entry.name.find(part) != std::string::npos;
    });
  };
  if (zip.contains(zip.in_root("constants.pkl")))
    return {FileFormat::torchscript,
            "a TorchScript program, which is code; Criteria::load_model runs one that you trust"};
  if (any("data/aotinductor/"))
    return {FileFormat::aot_package,
            "an AOTInductor package, which is code; Criteria::load_model runs one that you trust"};
  if (zip.contains(zip.in_root("archive_format")) || any("serialized_exported_program.json"))
    return {FileFormat::other,
            "a torch.export program that is not compiled; pass it to "
            "torch._inductor.aoti_compile_and_package"};
  if (zip.contains(zip.in_root("data.pkl"))) return {FileFormat::torch_zip};
  const bool only_arrays =
      std::all_of(zip.entries().begin(), zip.entries().end(),
                  [](const ZipEntry& entry) { return entry.name.ends_with(numpy::extension); });
  return only_arrays ? FileKind{FileFormat::npz} : archive_kind;
}

inline std::string_view describe_foreign(std::string_view start) {
  if (start.starts_with("GGUF")) return "a GGUF file; use the model's safetensors";
  if (start.starts_with("\x89HDF"))
    return "an HDF5 file, as Keras writes; save the weights as .npz";
  if (start.size() > 2 && start[0] == '\x08' && start[2] == '\x12')
    return "an ONNX model; export it as TorchScript instead";
  if (start.starts_with('\x80'))
    return "a pickle that torch.save did not write; save a state dict with that";
  return describe_unknown(start);
}

inline FileKind kind_of(const InputFile& file) {
  const std::string bytes = file.start(512);
  const std::string_view start = bytes;
  // No other format has a length of under 2^32 and then a brace, while that length can start like
  // any.
  if (start.size() > 8 && start.substr(4, 4) == std::string_view{"\0\0\0\0", 4} && start[8] == '{')
    return {FileFormat::safetensors};
  if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6"))
    return kind_of_zip(ZipReader{file});
  if (start.starts_with(numpy::magic)) return {FileFormat::npy};
  if (start.starts_with(djl::magic)) return {FileFormat::djl};
  if (start.starts_with('\x80') && start.find(pickled::legacy_magic) < 16)
    return {FileFormat::torch_legacy};
  if (start.find('\0') == std::string_view::npos &&
      trimmed(start.substr(start.starts_with("\xEF\xBB\xBF") ? 3 : 0)).starts_with('{'))
    return {FileFormat::shard_index, "JSON"};
  for (const std::string_view magic : {"\x1F\x8B", "BZh", "\xFD\x37zXZ", "\x28\xB5\x2F\xFD"}) {
    if (start.starts_with(magic)) return archive_kind;
  }
  if (start.size() > 262 && start.substr(257, 5) == "ustar") return archive_kind;
  return {FileFormat::other, describe_foreign(start)};
}

inline FileKind kind_of(const std::filesystem::path& path) {
  return in_file(path, [&] { return kind_of(InputFile{path}); });
}

}  // namespace sconce::detail
