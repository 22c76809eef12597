#include <sconce/io/tensor_files.hpp>

#include "support.hpp"

using namespace sconce;
using namespace testing;
namespace fs = std::filesystem;

namespace {

std::string file_bytes(const std::string& header, const std::string& data) {
  const auto length = std::bit_cast<std::array<char, 8>>(std::uint64_t{header.size()});
  return std::string{length.begin(), length.end()} + header + data;
}

NamedArrays load_bytes(const std::string& bytes) {
  const Folder folder;
  write_file(folder / "bad.safetensors", bytes);
  return load_tensors(folder / "bad.safetensors");
}

NamedArrays load_entry(const std::string& fields, std::size_t data_bytes = 4) {
  return load_bytes(file_bytes(R"({"w":{)" + fields + "}}", std::string(data_bytes, '\0')));
}

}  // namespace

TEST_CASE("a file written from the format's definition loads") {
  const NamedArrays arrays = load_bytes(file_bytes(
      R"({"z":{"dtype":"I16","shape":[2],"data_offsets":[4,8],"later":[1,"x"]},"__metadata__":{"a":"b"},)"
      R"("a":{"data_offsets":[0,4],"shape":[],"dtype":"F32"},"b":{"dtype":"BOOL","shape":[1],"data_offsets":[8,9]}}  )",
      {"\0\0\xC0\x3F\1\0\xFF\xFF\7", 9}));
  REQUIRE(arrays.size() == 3);
  CHECK(arrays[0].first == "z");
  CHECK_CLOSE(arrays[0].second, torch::tensor({1, -1}, at::kShort));
  CHECK_CLOSE(arrays[1].second, torch::tensor(1.5F));
  CHECK(arrays[2].second.tensor().view(at::kByte).item<int>() == 1);
}

TEST_CASE("every type, layout and name survives, in order and aligned") {
  NamedArrays saved{{"quote \" \\ \n é 日本", zeros({0, 3})}, {"", ones({})}};
  for (const auto type : {at::kBool, at::kByte, at::kChar, at::kShort, at::kInt, at::kLong,
                          at::kHalf, at::kBFloat16, at::kFloat, at::kDouble, at::kComplexFloat}) {
    saved.emplace_back(c10::toString(type), wrap(strided(torch::randint(0, 100, {3, 5}).to(type))));
  }
  saved.emplace_back("conjugate", wrap(torch::randn({2}, at::kComplexFloat).conj()));
  const Folder folder;
  save_tensors(folder / "new/deep/file", saved);

  const NamedArrays loaded = load_tensors(folder / "new/deep/file");
  REQUIRE(loaded.size() == saved.size());
  const std::string bytes = read_file(folder / "new/deep/file");
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), sizeof length);
  const auto header = nlohmann::json::parse(bytes.substr(8, length));
  for (std::size_t i = 0; i < saved.size(); ++i) {
    CHECK(loaded[i].first == saved[i].first);
    CHECK_CLOSE(loaded[i].second, saved[i].second, 0);
    const auto offset = header.at(saved[i].first).at("data_offsets").at(0).get<std::uint64_t>();
    CHECK((length + offset) % saved[i].second.tensor().element_size() == 0);
  }
}

TEST_CASE("a file cut or changed anywhere gives an error that names it, or loads") {
  const Folder folder;
  save_tensors(folder / "whole", {{"a", ones({2, 2})}, {"b", create({1, 2})}});
  const std::string whole = read_file(folder / "whole");
  for (std::size_t size = 0; size < whole.size(); ++size) {
    CHECK_FAILS(load_bytes(whole.substr(0, size)), "bad.safetensors", "expected", "got");
  }
  CHECK_FAILS(load_bytes(whole.substr(0, whole.size() - 1)), "truncated: expected 24 bytes",
              "got 23");

  std::seed_seq seed{1};
  std::mt19937 random{seed};
  const std::string_view likely = "{}[]\":,-.0129e\xff";
  for (int round = 0; round < 500; ++round) {
    std::string changed = whole;
    changed[random() % changed.size()] = likely[random() % likely.size()];
    const std::string outcome =
        flaws<std::runtime_error>([&] { load_bytes(changed); }, {"bad.safetensors"});
    CHECK((outcome.empty() || outcome == "nothing was thrown"));
  }
}

TEST_CASE("a wrong header is explained") {
  CHECK_FAILS(load_entry(R"("dtype":"F31","shape":[1],"data_offsets":[0,4])"), "\"w\"", "F31");
  CHECK_FAILS(load_entry(R"("dtype":"F32","shape":[2],"data_offsets":[0,4])"), "expected 8 bytes",
              "got 4");
  CHECK_FAILS(load_entry(R"("dtype":"F32","shape":[-1],"data_offsets":[0,4])"), "-1", "shape");
  CHECK_FAILS(load_entry(R"("dtype":"F32","shape":[[1]],"data_offsets":[0,4])"), "a list");
  CHECK_FAILS(load_entry(R"("dtype":"F32","data_offsets":[0,4])"), "a shape");
  CHECK_FAILS(load_entry(R"("dtype":"F32","shape":[1],"data_offsets":[4,8])", 8),
              "at offset 0, got 4");
  CHECK_FAILS(load_entry(R"("dtype":"F32","shape":[1],"data_offsets":[0,4])", 5),
              "expected 4 bytes", "got 5");
  CHECK_FAILS(
      load_entry(R"("dtype":"U8","shape":[0,4294967296,4294967296],"data_offsets":[0,0])", 0),
      "2^63");
  CHECK_FAILS(
      load_entry(R"("dtype":"U8","shape":[1000000000000],"data_offsets":[0,1000000000000])"),
      "truncated");
  CHECK_FAILS(load_bytes(file_bytes(R"({"w":{},"w":{}})", "")), "twice");
  CHECK_FAILS(load_bytes(file_bytes(R"({"w":)" + std::string(1'000'000, '['), "")), "a list");
  CHECK_FAILS(load_bytes("PK\3\4 and the rest of an archive"), "truncated", "zip");
  CHECK_FAILS(load_bytes("version https://git-lfs"), "Git LFS");
  CHECK_FAILS(load_tensors("absent.safetensors"), "absent.safetensors", "No such file");
  CHECK_FAILS(load_tensors("."), "directory");
}

TEST_CASE("a failed save leaves the old file and no other") {
  const Folder folder;
  const fs::path file = folder / "weights";
  save_tensors(file, {{"a", ones({2})}});
  const std::string before = read_file(file);

  CHECK_REJECTS(save_tensors(file, {{"a", ones({1})}, {"a", ones({1})}}), "\"a\" again");
  CHECK_REJECTS(save_tensors(file, {{"\xff", ones({1})}}), "UTF-8");
  CHECK_REJECTS(save_tensors(file, {{"a", wrap(torch::eye(2).to_sparse())}}), "dense");
  CHECK_REJECTS(save_tensors(file, {{"a", zeros({1}, Cpu{}, DataType::complex128)}}), "complex128");
  CHECK_FAILS(save_tensors(file / "below", {{"a", ones({1})}}), "cannot write");
  {
    const FullDisk full;
    CHECK_FAILS(save_tensors(file, {{"a", ones({100'000})}}), "weights: cannot write");
  }
  CHECK(read_file(file) == before);
  CHECK(folder.entries() == 1);
}

TEST_CASE("saving over a file keeps its links and permissions") {
  const Folder folder;
  save_tensors(folder / "real", {{"a", ones({1})}});
  fs::permissions(folder / "real", fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("real", folder / "link");
  save_tensors(folder / "link", {{"b", ones({1})}});
  CHECK(fs::is_symlink(folder / "link"));
  CHECK(load_tensors(folder / "real").front().first == "b");
  CHECK(fs::status(folder / "real").permissions() ==
        (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE("arrays that were read outlive their file's contents, and mapped ones leave it alone") {
  const Folder folder;
  const NamedArrays saved{
      {"large", wrap(torch::randn({700, 1000}))}, {"odd", create({true})}, {"none", zeros({0})}};
  save_tensors(folder / "file", saved);
  const NamedArrays mapped = load_tensors(folder / "file", {.mapped = true});
  for (std::size_t i = 0; i < saved.size(); ++i)
    CHECK_CLOSE(mapped.at(i).second, saved[i].second, 0);
  mapped[0].second.tensor().zero_();
  const NamedArrays read = load_tensors(folder / "file");
  write_file(folder / "file", "");
  CHECK_CLOSE(read[0].second, saved[0].second, 0);

  write_file(
      folder / "unaligned",
      file_bytes(R"({"w":{"dtype":"F32","shape":[],"data_offsets":[0,4]}})", {"\0\0\xC0\x3F", 4}));
  CHECK(load_tensors(folder / "unaligned", {.mapped = true})[0].second.item<float>() == 1.5);
}
