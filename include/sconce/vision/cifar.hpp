#pragma once

#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>

#include <cstdint>
#include <filesystem>
#include <sconce/data/batch_range.hpp>
#include <sconce/data/published.hpp>
#include <sconce/io/download.hpp>
#include <sconce/vision/image_list.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace sconce {
namespace detail {

struct CifarEdition {
  std::string_view name, archive, md5, folder, names_file;
  std::vector<std::string_view> training_files, test_files;
  std::int64_t classes;
  /// How many bytes come before each picture, and which of them is the label.
  std::int64_t label_bytes, label_byte;
};

class CifarRange : public BatchRange<PixelSource> {
 public:
  CifarRange() = default;

  /// What each label stands for.
  [[nodiscard]] const std::vector<std::string>& class_names() const { return source().class_names; }

  /// A copy of the records as pictures, for a `DataLoader` with a `Pipeline` that augments them.
  [[nodiscard]] ImageList<LabelledImage> images() const {
    std::vector<LabelledImage> items;
    items.reserve(records());
    for (std::int64_t i = 0; i < records(); ++i)
      items.push_back({Image{source().images.select(0, row(i)).permute({1, 2, 0})},
                       positions_in(source().classes)[row(i)]});
    return {std::move(items), class_names()};
  }

 protected:
  CifarRange(const CifarEdition& edition, const DatasetOptions& options)
      : BatchRange{edition.name, read(edition, options), sampling_of(options)} {}

 private:
  static std::filesystem::path find(const CifarEdition& edition, const DatasetOptions& options) {
    std::filesystem::path root = options.root;
    if (root.empty()) {
      root = download({.url = url_of(options, "https://www.cs.toronto.edu/~kriz", edition.archive),
                       .checksum = text("md5:", edition.md5),
                       .name = std::filesystem::path{"datasets"} / edition.name,
                       .unpack = true});
    }
    for (const auto& folder : {root / edition.folder, root}) {
      if (exists(folder / edition.names_file)) return folder;
    }
    fail(edition.name, ": expected the unpacked ", edition.archive, " in ", root, ", got no ",
         edition.names_file, "; the Python version, which torchvision uses, is another");
  }

  static PixelSource read(const CifarEdition& edition, const DatasetOptions& options) {
    constexpr std::int64_t side = 32;
    constexpr std::int64_t pixel_bytes = 3 * side * side;
    const std::int64_t record_bytes = edition.label_bytes + pixel_bytes;
    const std::filesystem::path folder = find(edition, options);
    std::vector<std::string> names = read_names(folder / edition.names_file);
    if (std::ssize(names) != edition.classes)
      fail((folder / edition.names_file).string(), ": expected ", edition.classes, " names, got ",
           names.size());

    std::vector<std::string> contents;
    std::vector<at::Tensor> images;
    std::vector<at::Tensor> labels;
    const auto& files = options.usage == Usage::train ? edition.training_files : edition.test_files;
    contents.reserve(files.size());
    for (const std::string_view file : files) {
      std::string& bytes = contents.emplace_back(read_file(folder / file, 4'000'000'000));
      if (bytes.empty() || std::ssize(bytes) % record_bytes != 0)
        fail((folder / file).string(), ": truncated: expected whole records of ", record_bytes,
             " bytes, got ", bytes.size());
      const at::Tensor records =
          at::from_blob(bytes.data(), {std::ssize(bytes) / record_bytes, record_bytes}, at::kByte);
      images.push_back(records.narrow(1, edition.label_bytes, pixel_bytes));
      check_labels(folder / file,
                   labels.emplace_back(records.select(1, edition.label_byte).to(at::kLong)),
                   edition.classes);
    }
    return {at::cat(images).view({-1, 3, side, side}), at::cat(labels), std::move(names)};
  }
};

}  // namespace detail

/// Small photos of ten kinds, as batches of float32 (B, 3, 32, 32) in [0, 1] and int64 labels (B).
class Cifar10 : public detail::CifarRange {
 public:
  Cifar10() = default;
  explicit Cifar10(const DatasetOptions& options)
      : CifarRange{{.name = "Cifar10",
                    .archive = "cifar-10-binary.tar.gz",
                    .md5 = "c32a1d4ab5d03f1284b67883e8d87530",
                    .folder = "cifar-10-batches-bin",
                    .names_file = "batches.meta.txt",
                    .training_files = {"data_batch_1.bin", "data_batch_2.bin", "data_batch_3.bin",
                                       "data_batch_4.bin", "data_batch_5.bin"},
                    .test_files = {"test_batch.bin"},
                    .classes = 10,
                    .label_bytes = 1,
                    .label_byte = 0},
                   options} {}
};

/// Which labels `Cifar100` gives: its 100 classes, or their 20 groups.
enum class CifarLabels : bool { fine, coarse };

/// As `Cifar10`, with a hundred kinds.
class Cifar100 : public detail::CifarRange {
 public:
  Cifar100() = default;
  explicit Cifar100(const DatasetOptions& options, CifarLabels labels = CifarLabels::fine)
      : CifarRange{{.name = "Cifar100",
                    .archive = "cifar-100-binary.tar.gz",
                    .md5 = "03b5dce01913d631647c71ecec9e9cb8",
                    .folder = "cifar-100-binary",
                    .names_file = labels == CifarLabels::fine ? "fine_label_names.txt"
                                                              : "coarse_label_names.txt",
                    .training_files = {"train.bin"},
                    .test_files = {"test.bin"},
                    .classes = labels == CifarLabels::fine ? 100 : 20,
                    .label_bytes = 2,
                    .label_byte = labels == CifarLabels::fine ? 1 : 0},
                   options} {}
};

}  // namespace sconce
