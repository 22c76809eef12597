#include <sconce/io/tensor_files.hpp>

#include "support.hpp"

using namespace sconce;
using namespace testing;
using namespace std::string_literals;
namespace fs = std::filesystem;

namespace {

fs::path foreign(const std::string& name) { return FIXTURES "/foreign/" + name; }

std::map<std::string, HostArray> by_name(const fs::path& file) {
  const NamedArrays arrays = load_tensors(file);
  return {arrays.begin(), arrays.end()};
}

NamedArrays load_bytes(const std::string& bytes) {
  const Folder folder;
  write_file(folder / "model.bin", bytes);
  return load_tensors(folder / "model.bin");
}

/// With one storage, "0", of four floats.
NamedArrays load_pickle(const std::string& opcodes) {
  const Folder folder;
  sconce::detail::ZipWriter zip{folder / "model.bin"};
  zip.add("a/data.pkl", {"\x80\2", opcodes, "."});
  zip.add("a/data/0", {std::string(16, '\0')});
  zip.commit();
  return load_tensors(folder / "model.bin");
}

std::string pickled(std::int64_t number) {
  return "\x8A\x08" + sconce::detail::little_endian({{number, 8}});
}

std::string view(std::int64_t offset, std::int64_t size, std::int64_t stride,
                 std::int64_t stored = 4) {
  return "ctorch._utils\n_rebuild_tensor_v2\n((U\7storagectorch\nFloatStorage\nU\0010U\3cpu" +
         pickled(stored) + "tQ" + pickled(offset) + pickled(size) + "\x85" + pickled(stride) +
         "\x85\x89}tR";
}

std::string npy(const std::string& dict, std::size_t bytes) {
  return "\x93NUMPY" + sconce::detail::little_endian({{1, 2}, {dict.size(), 2}}) + dict +
         std::string(bytes, '\0');
}

}  // namespace

TEST_CASE("every type, stride and byte order that PyTorch and NumPy save gives their values") {
  const auto expected = by_name(foreign("views.safetensors"));
  for (const auto& [file, count] :
       std::map<std::string, std::size_t>{{"views.pth", 19},
                                          {"views_gpu.pth", 19},
                                          {"views_legacy.pth", 17},
                                          {"views_protocol_5.pth", 17},
                                          {"views_big_endian.pth", 1},
                                          {"views.npz", 17},
                                          {"views_big_fortran.npz", 17}}) {
    CAPTURE(file);
    const NamedArrays arrays = load_bytes(read_file(foreign(file)));
    CHECK(arrays.size() == count);
    for (const auto& [name, array] : arrays) {
      const at::Tensor wanted = expected.at(name).tensor();
      CHECK((array.tensor().scalar_type() == wanted.scalar_type()));
      CHECK_CLOSE(array.tensor().to(at::kComplexDouble), wanted.to(at::kComplexDouble), 0);
    }
  }
  CHECK_CLOSE(by_name(foreign("transposed.npy")).at("arr_0"), expected.at("transposed"), 0);

  const auto shared = by_name(foreign("views.pth"));
  shared.at("offset").tensor().fill_(-1);
  CHECK(shared.at("scalar").item<float>() == -1);
}

TEST_CASE("a checkpoint's tensors are named by their places, and nothing in it runs") {
  const auto arrays = by_name(foreign("checkpoint.pth"));
  CHECK_CLOSE(arrays.at("model_state_dict.weight"), torch::tensor({{1.F, 2.F}}));
  CHECK_CLOSE(arrays.at("optimizer.state.1.exp_avg"), torch::tensor({0.1F}));
  CHECK_FAILS(load_tensors(foreign("objects.npy")), "objects.npy", "got objects");
  CHECK_FALSE(fs::exists("made by a pickle"));
}

TEST_CASE("a file of another kind is named, with the remedy") {
  const auto renamed = [](const char* name) { return load_bytes(read_file(foreign(name))); };
  CHECK_FAILS(renamed("scripted.pt"), "model.bin", "TorchScript", "Criteria");
  CHECK_FAILS(renamed("exported.pt2"), "not compiled", "aoti_compile_and_package");
  CHECK_FAILS(renamed("whole_module.pth"), "linear.Linear", "state_dict()");
  CHECK_FAILS(renamed("sparse.pth"), "\"a\"", "to_dense");
  CHECK_FAILS(load_bytes("\x08\x09\x12\x07pytorch"), "ONNX");
  CHECK_FAILS(load_bytes("\n<!DOCTYPE html>"), "HTML");
  CHECK_FAILS(load_bytes("\x1F\x8B\x08"), "archive");
  CHECK_FAILS(load_bytes(R"({"model_type": "vit"})"), "weight_map");
}

TEST_CASE("sizes, strides and nesting that a file cannot back are refused") {
  CHECK(load_pickle(view(1, 2, 2)).at(0).second.shape() == Shape{2});
  constexpr std::int64_t huge = std::int64_t{1} << 60;
  for (const std::string& opcodes : {view(4, 1, 1), view(-1, 1, 1), view(0, 5, 1), view(1, 2, 3),
                                     view(3, 2, -1), view(0, 17, huge), view(0, huge, 0)})
    CHECK_FAILS(load_pickle(opcodes), "within its storage of 4 elements");
  CHECK_FAILS(load_pickle(view(0, -1, 1)), "2^63");
  CHECK_FAILS(load_pickle(view(0, 1, 1, huge)), "got 16");
  CHECK_FAILS(load_pickle("N" + std::string(100'000, '\x85')), "64 levels");
  std::string doubling = "N";
  for (int level = 0; level < 50; ++level) doubling += "q\1h\1\x86";
  CHECK_FAILS(load_pickle(doubling), "a million values");
  CHECK(load_pickle("]q\1h\1a").empty());  // A list that holds itself.

  const std::string start = "{'descr': '<f4', 'fortran_order': False, 'shape': ";
  CHECK(load_bytes(npy(start + "(2L, 3L)}", 24)).at(0).second.shape() == Shape{2, 3});
  CHECK_FAILS(load_bytes(npy(start + "(1000000000000,)}", 4)), "truncated", "got 4");
  CHECK_FAILS(load_bytes(npy(start + "(1, x)}", 4)), "a descr");
  CHECK_FAILS(load_bytes(npy("{'descr': [('a', '<f4')], 'shape': (1,)}", 4)), "records");
}

TEST_CASE("a foreign file cut or changed anywhere gives an error that names it, or loads") {
  std::seed_seq seed{1};
  std::mt19937 random{seed};
  for (const char* name : {"checkpoint.pth", "views_legacy.pth", "views_big_fortran.npz",
                           "transposed.npy", "../djl/convnet-0002.params"}) {
    INFO(std::string{name});
    const std::string whole = read_file(foreign(name));
    for (int round = 0; round < 300; ++round) {
      std::string changed = whole;
      changed[random() % changed.size()] = static_cast<char>(random());
      const std::string outcome =
          flaws<std::runtime_error>([&] { load_bytes(changed); }, {"model.bin"});
      CHECK((outcome.empty() || outcome == "nothing was thrown"));
      // DJL's files have no count, so only a model can tell that some parameters are missing.
      if (!whole.starts_with("DJL@"))
        CHECK_FAILS(load_bytes(whole.substr(0, random() % (whole.size() - 22))), "model.bin");
    }
  }
  std::string damaged = read_file(foreign("linear.pth"));
  damaged[damaged.find("\0\0\x80\x3F\0\0\0\x40"s)] = 1;
  CHECK_FAILS(load_bytes(damaged), "data/0", "checksum");
}

TEST_CASE("arrays are written as .npy and .npz by their extension") {
  const Folder folder;
  const NamedArrays saved{
      {"é/a", wrap(strided(torch::randn({3, 4})))}, {"b", create({true})}, {"", zeros({0, 2})}};
  save_tensors(folder / "all.NPZ", saved);
  CHECK(read_file(folder / "all.NPZ").starts_with("PK"));
  for (const auto& [name, array] : saved)
    CHECK_CLOSE(by_name(folder / "all.NPZ").at(name), array, 0);
  save_tensors(folder / "none.npz", {});
  CHECK(load_tensors(folder / "none.npz").empty());

  save_tensors(folder / "one.npy", {saved[0]});
  CHECK(read_file(folder / "one.npy").size() == 128 + 48);
  CHECK_CLOSE(by_name(folder / "one.npy").at("arr_0"), saved[0].second, 0);
  CHECK_REJECTS(save_tensors(folder / "one.npy", saved), "one array", "got 3");
  CHECK_REJECTS(save_tensors(folder / "all.NPZ", {{"a", ones({1}, Cpu{}, DataType::bfloat16)}}),
                "NumPy", "bfloat16");
  CHECK(folder.entries() == 3);
}

TEST_CASE("an index gathers its shards") {
  const Folder folder;
  save_tensors(folder / "1.safetensors", {{"a", ones({1})}});
  fs::copy(foreign("linear.pth"), folder / "2.bin");
  const auto load_index = [&](const std::string& map) {
    write_file(folder / "index", R"({"metadata": {}, "weight_map": {)" + map + "}}");
    return by_name(folder / "index");
  };
  const auto arrays = load_index(R"("a": "1.safetensors", "bias": "2.bin", "weight": "./2.bin")");
  CHECK(arrays.size() == 3);
  CHECK(arrays.at("bias").item<float>() == 3);
  CHECK_FAILS(load_index(R"("b": "1.safetensors")"), "expected b in 1.safetensors");
  CHECK_FAILS(load_index(R"("a": "3.safetensors")"), "3.safetensors", "No such file");
  CHECK_FAILS(load_index(R"("a": "../1.safetensors")"), "inside its folder");
  CHECK_FAILS(load_index(R"("a": "index")"), "got JSON");
  CHECK_FAILS(load_index(R"("a": )" + std::string(100'000, '[')), "64 levels");
}
