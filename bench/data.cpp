#include <fstream>
#include <iostream>
#include <sconce/io/idx.hpp>

#include "work.hpp"

namespace bench {
namespace {

namespace fs = std::filesystem;
using sconce::detail::IdxReader;

constexpr auto images_name = "train-images-idx3-ubyte";
constexpr auto labels_name = "train-labels-idx1-ubyte";

fs::path& chosen_folder() {
  static fs::path folder;
  return folder;
}

fs::path file_in(const fs::path& folder, const std::string& name) {
  return fs::exists(folder / name) ? folder / name : folder / (name + ".gz");
}

void write_repeated(const std::string& name, std::size_t rank) {
  constexpr std::int64_t copies = 12;
  const at::Tensor sample = IdxReader::read(file_in(SAMPLE_DATA, name), rank);
  std::ofstream out{scratch_folder() / name, std::ios::binary};
  const auto put_word = [&](std::int64_t word) {
    for (const int shift : {24, 16, 8, 0}) out.put(static_cast<char>(word >> shift));
  };
  put_word(0x800 + sample.dim());
  for (std::int64_t axis = 0; axis < sample.dim(); ++axis)
    put_word(sample.size(axis) * (axis == 0 ? copies : 1));
  for (std::int64_t copy = 0; copy < copies; ++copy) {
    out.write(static_cast<const char*>(sample.const_data_ptr()), sample.numel());
  }
}

Examples first_records(const fs::path& folder, std::optional<std::int64_t> count) {
  const auto read = [&](const char* name, std::size_t rank) {
    return IdxReader::read(file_in(folder, name), rank).slice(0, 0, count);
  };
  return {read(images_name, 3).unsqueeze(1).to(at::kFloat).div_(255),
          read(labels_name, 1).to(at::kLong)};
}

}  // namespace

fs::path scratch_folder() {
  const fs::path folder = fs::canonical("/proc/self/exe").parent_path() / "scratch";
  fs::create_directories(folder);
  return folder;
}

void use_data(const fs::path& folder) {
  chosen_folder() = folder;
  if (fs::exists(file_in(folder, images_name))) return;
  std::cout << "No Fashion-MNIST in " << folder << ": repeating the sample to 60,000 images.\n";
  write_repeated(images_name, 3);
  write_repeated(labels_name, 1);
  chosen_folder() = scratch_folder();
}

const fs::path& data_folder() { return chosen_folder(); }

Examples fashion_mnist() { return first_records(data_folder(), std::nullopt); }

Examples fashion_sample(std::int64_t records) { return first_records(SAMPLE_DATA, records); }

}  // namespace bench
