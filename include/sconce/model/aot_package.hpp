#pragma once

#include <ATen/Parallel.h>
#include <ATen/Version.h>
#include <torch/csrc/inductor/aoti_package/model_package_loader.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <sconce/io/file_kind.hpp>
#include <sconce/io/json_file.hpp>
#include <sconce/model/aot_inputs.hpp>
#include <sconce/nn/layer.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace sconce {

/// A .pt2 package that AOTInductor compiled, as a block that cannot be trained. **The file is
/// machine code**, and runs with this program's rights.
class AotPackage : public detail::ListLayer<AotPackage> {
 public:
  /// `device` must be the model's, and of the kind that the package was compiled for.
  template <Device D = Cpu>
  explicit AotPackage(const std::filesystem::path& file, D device = {}) : ListLayer{"AotPackage"} {
    detail::in_file(file, [&] { load(file, to_torch(device)); });
  }

 private:
  friend ListLayer;
  using Loader = torch::inductor::AOTIModelPackageLoader;

  void load(const std::filesystem::path& path, c10::Device device) {
    const detail::InputFile file{path};
    const detail::FileKind kind = detail::kind_of(file);
    if (kind.format != detail::FileFormat::aot_package)
      detail::fail("expected an AOTInductor package, got ", kind.description);
    const detail::ZipReader zip{file};
    const auto entry = [&](std::string_view ending) {
      const auto& all = zip.entries();
      const auto found = std::find_if(all.begin(), all.end(), [&](const detail::ZipEntry& item) {
        return item.name.ends_with(ending) &&
               item.name.find("data/aotinductor/model/") != std::string::npos;
      });
      if (found == all.end())
        detail::fail("expected a package of one model with its ", ending, ", got none");
      return zip.contents(found->name);
    };
    inputs_ = detail::AotInput::all_in(entry("wrapper.cpp"));
    detail::with_json("its metadata", entry("wrapper_metadata.json"),
                      [&](const nlohmann::json& facts) { check_target(facts, device); });
    // Each runner serves one call at a time, and they share the weights.
    loader_ = std::make_shared<Loader>(path.string(), "model", false, at::get_num_threads(),
                                       device.index());
  }

  /// Code for other vector instructions would stop the process.
  static void check_target(const nlohmann::json& facts, c10::Device device) {
    const std::string target = facts.value("AOTI_DEVICE_KEY", "cpu");
    if (target != c10::DeviceTypeName(device.type(), true))
      detail::fail("expected a package compiled for ", device, ", got one for ", target,
                   "; compile it again, or use TorchScript");
    const std::string wanted = facts.value("AOTI_CPU_ISA", "");
    const auto level = [](const std::string& set) {
      return set.starts_with("AVX512") ? 2 : +set.starts_with("AVX2");
    };
    if (device.is_cpu() && level(wanted) > level(at::get_cpu_capability()))
      detail::fail("expected a package that runs with ", at::get_cpu_capability(),
                   ", got one that needs ", wanted, "; compile it on this machine");
  }

  [[nodiscard]] detail::Tensors compute(const detail::Tensors& inputs,
                                        const detail::Pass& pass) const {
    std::vector<at::Tensor> adapted;
    detail::AotInput::Symbols symbols;
    for (std::size_t i = 0; i < inputs.size() && inputs.size() == inputs_.size(); ++i) {
      if (pass.training() && inputs[i].requires_grad())
        detail::reject_in(label(),
                          "expected nothing before it to be trained, as it has no gradient, got an "
                          "input that needs one");
      if (auto fitted = inputs_[i].adapt(inputs[i], symbols)) adapted.push_back(std::move(*fitted));
    }
    if (adapted.size() != inputs_.size())
      detail::reject_in(
          label(), "expected ", detail::listed(inputs_, " and "),
          inputs_.size() > 1 && !symbols.empty() ? ", with the sizes that they share alike" : "",
          ", got ", detail::describe(inputs));
    const std::vector<at::Tensor> outputs = loader_->run(adapted);
    return {outputs.begin(), outputs.end()};
  }

  std::vector<detail::AotInput> inputs_;
  std::shared_ptr<Loader> loader_;
};

}  // namespace sconce
