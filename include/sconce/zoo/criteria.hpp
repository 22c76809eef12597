#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <sconce/model/aot_package.hpp>
#include <sconce/model/model.hpp>
#include <sconce/model/torchscript.hpp>
#include <sconce/zoo/architecture.hpp>
#include <sconce/zoo/model_source.hpp>
#include <sconce/zoo/published_settings.hpp>
#include <string>
#include <utility>

namespace sconce {

/// Where a model is, and how to load it with its labels and preprocessing.
struct Criteria {
  /// A file, a directory, an archive, an https URL, or hf://owner/name[@revision].
  std::string source{};
  /// The model's file, in a source that holds several.
  std::string file{};
  /// A new, untrained head of this size for one of the zoo's architectures. With 0 there is none,
  /// and the model gives its features.
  std::optional<std::int64_t> classes{};
  LoadOptions weights{};
  /// Refuses TorchScript and AOTInductor packages, which are code.
  bool weights_only = false;
  /// These three are those of `Download`. The checksum is for a URL.
  std::string checksum{};
  bool refresh = false;
  bool quiet = false;

  /// The model's main file on this machine, fetched and unpacked if need be.
  [[nodiscard]] std::filesystem::path locate() const {
    return detail::locate_model(source, file,
                                {.checksum = checksum, .quiet = quiet, .refresh = refresh});
  }

  /// A program, **which runs with this one's rights**, or the weights of an architecture in the
  /// zoo.
  template <Device D = Cpu>
  [[nodiscard]] Model<D> load_model(D device = {}) const {
    const c10::Device place = to_torch(device);  // A missing device should not cost a download.
    const std::filesystem::path main = locate();
    const detail::FileKind kind = detail::kind_of(main);
    if (!kind.is_program() || weights_only || promises_weights(main))
      return load_known(main, kind, device);
    require_no_classes();
    if (weights != LoadOptions{})
      detail::reject(
          "Criteria: expected no weights options for a program, which has its own weights, got "
          "some for ",
          main);
    const bool is_script = kind.format == detail::FileFormat::torchscript;
    Model<D> model =
        is_script ? Model<D>{name_of(main), TorchScript{main, device}, device}
                  : Model<D>{name_of(main), AotPackage{main, detail::tag_of<D>(place)}, device};
    if (is_script) model.network()->properties() = detail::published::export_metadata(main);
    detail::published::add_companions(main.parent_path(), model.network()->properties());
    return model;
  }

  /// Weights for `block`. It never runs anything from the source.
  template <class B, Device D = Cpu>
    requires(!Device<B>)
  [[nodiscard]] Model<D> load_model(B block, D device = {}) const {
    require_no_classes();
    const std::filesystem::path main = locate();
    Model<D> model{name_of(main), std::move(block), device};
    const LoadReport report = model.load(main, weights);
    detail::published::add_companions(main.parent_path(), model.network()->properties());
    if (!report.missing.empty() || !report.unused.empty()) model.set_class_names({});
    return model;
  }

 private:
  static std::string name_of(const std::filesystem::path& main) {
    const std::string name = main.filename();
    return name.substr(0, name.find('.', 1));
  }

  /// Whoever asks for a file of such a name does not expect it to run.
  static bool promises_weights(const std::filesystem::path& main) {
    return detail::lower_ascii(main.extension().string()) == detail::weights_extension ||
           std::find(detail::published_weights.begin(), detail::published_weights.end(),
                     main.filename()) != detail::published_weights.end();
  }

  void require_no_classes() const {
    detail::OptionCheck{"Criteria"}.require(
        !classes, "classes", "left out for a program or a block of your own", classes.value_or(0));
  }

  template <Device D>
  Model<D> load_known(const std::filesystem::path& main, detail::FileKind kind, D device) const {
    detail::StoredTensors stored = detail::read_tensors(main, kind);
    detail::NamedTensors& tensors = stored.tensors;
    detail::in_file(main, [&] {
      if (!weights.entry.empty()) detail::enter(tensors, weights.entry);
      detail::rename(tensors, weights);
    });
    Properties properties = detail::properties_in(stored.metadata);
    const auto architecture = detail::Architecture::of(main, properties, tensors);
    properties.emplace(detail::Architecture::key, nlohmann::json(architecture).dump());
    detail::published::add_companions(main.parent_path(), properties);

    const auto head = std::find_if(tensors.begin(), tensors.end(), [&](const auto& tensor) {
      return tensor.first == architecture.head() + ".weight" && tensor.second.dim() == 2;
    });
    const std::int64_t outputs = classes.value_or(head == tensors.end() ? 0 : head->second.size(0));
    LoadOptions options = weights;
    if (classes && (head != tensors.end() || outputs > 0))
      options.skip.push_back(architecture.head());
    Model<D> model = architecture.build(
        outputs, [&](auto block) { return Model<D>{architecture.name, std::move(block), device}; });
    detail::set_weights(*model.network(), std::move(tensors), main.string(), options);
    model.network()->properties() = std::move(properties);
    if (classes || outputs == 0 || detail::has_prefix(architecture.head(), options.skip))
      model.set_class_names({});
    return model;
  }
};

}  // namespace sconce
