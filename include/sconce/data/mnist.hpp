#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <sconce/data/batch_range.hpp>
#include <sconce/data/published.hpp>
#include <sconce/io/download.hpp>
#include <sconce/io/idx.hpp>
#include <string>
#include <string_view>

namespace sconce {
namespace detail {

struct MnistEdition {
  /// Also its folder in the cache and in torchvision.
  std::string_view name;
  std::string_view home;
  /// Of the training images and labels, and of the test images and labels.
  std::array<std::string_view, 4> md5s;
  std::array<std::string_view, 10> class_names;
};

class MnistRange : public BatchRange<PixelSource> {
 public:
  MnistRange() = default;

 protected:
  MnistRange(const MnistEdition& edition, const DatasetOptions& options)
      : BatchRange{edition.name, read(edition, options), sampling_of(options)} {}

 private:
  static PixelSource read(const MnistEdition& edition, const DatasetOptions& options) {
    constexpr std::int64_t side = 28;
    const auto file = [&](std::string_view content, std::string_view kind, std::size_t index) {
      const bool training = options.usage == Usage::train;
      const std::string stem = text(training ? "train-" : "t10k-", content);
      if (!options.root.empty()) return find(edition.name, options.root, stem, kind);
      const std::string name = text(stem, '-', kind, ".gz");
      return download({.url = url_of(options, edition.home, name),
                       .checksum = text("md5:", edition.md5s[index + (training ? 0 : 2)]),
                       .name = std::filesystem::path{"datasets"} / edition.name / name});
    };
    const auto images_path = file("images", "idx3-ubyte", 0);
    const auto labels_path = file("labels", "idx1-ubyte", 1);
    const at::Tensor labels = IdxReader::read(labels_path, 1).to(at::kLong);
    const at::Tensor images = IdxReader::read(images_path, 3);

    if (images.size(1) != side || images.size(2) != side) {
      fail(images_path.string(), ": expected images of 28 x 28, got shape ", shape_of(images));
    }
    if (labels.size(0) != images.size(0)) {
      fail(labels_path.string(), ": expected ", images.size(0), " labels, one for each image in ",
           images_path.filename().string(), ", got ", labels.size(0));
    }
    check_labels(labels_path, labels, std::ssize(edition.class_names));
    return {images.unsqueeze(1), labels, {edition.class_names.begin(), edition.class_names.end()}};
  }

  /// Some unpackers turn the last dash of the name into a dot.
  static std::filesystem::path find(std::string_view name, const std::filesystem::path& root,
                                    const std::string& stem, std::string_view kind) {
    for (const auto& folder : {root, root / name / "raw", root / "raw"}) {
      for (const char joint : {'-', '.'}) {
        for (const char* suffix : {"", ".gz"}) {
          auto path = folder / text(stem, joint, kind, suffix);
          std::error_code absent;
          if (std::filesystem::is_regular_file(path, absent)) return path;
        }
      }
    }
    std::error_code absent;
    fail(name, ": expected ", stem, '-', kind, " or ", stem, '-', kind, ".gz in \"", root.string(),
         "\", got no such ", std::filesystem::is_directory(root, absent) ? "file" : "folder");
  }
};

}  // namespace detail

/// Handwritten digits, as batches of float32 (B, 1, 28, 28) in [0, 1] and int64 labels (B).
class Mnist : public detail::MnistRange {
 public:
  /// What each label stands for.
  static constexpr std::array<std::string_view, 10> class_names{"0", "1", "2", "3", "4",
                                                                "5", "6", "7", "8", "9"};

  Mnist() = default;
  explicit Mnist(const DatasetOptions& options) : MnistRange{edition, options} {}

 private:
  static constexpr detail::MnistEdition edition{
      "MNIST",
      "https://ossci-datasets.s3.amazonaws.com/mnist",
      {"f68b3c2dcbeaaa9fbdd348bbdeb94873", "d53e105ee54ea40749a09fcbcd1e9432",
       "9fb629c4189551a2d022fa330f9573f3", "ec29112dd5afa0611ce80d1b7f02629c"},
      class_names};
};

/// Pictures of clothes, in the form of `Mnist`.
class FashionMnist : public detail::MnistRange {
 public:
  /// What each label stands for.
  static constexpr std::array<std::string_view, 10> class_names{
      "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
      "Sandal",      "Shirt",   "Sneaker",  "Bag",   "Ankle boot"};

  FashionMnist() = default;
  explicit FashionMnist(const DatasetOptions& options) : MnistRange{edition, options} {}

 private:
  static constexpr detail::MnistEdition edition{
      "FashionMNIST",
      "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
      {"8d4fb7e6c68d591d4c3dfef9ec88bf0d", "25c81989df183df01b3e8a0aad5dffbe",
       "bef4ecab320f06d8554ea6380940ec79", "bb300cfdad3c16e7a12a480ee83cd310"},
      class_names};
};

}  // namespace sconce
