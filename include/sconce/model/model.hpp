#pragma once

#include <array>
#include <concepts>
#include <filesystem>
#include <memory>
#include <sconce/io/class_names.hpp>
#include <sconce/model/model_files.hpp>
#include <sconce/model/network.hpp>
#include <sconce/model/summary.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace sconce {
namespace detail {

inline std::string checked_model_name(std::string name) {
  if (name.empty() || name.find_first_of(std::string_view{"/\\\0", 3}) != std::string::npos) {
    reject("Model: expected a name that can be a file's, got \"", name, '"');
  }
  return name;
}

}  // namespace detail

/// A named block with its weights on a device of kind `D`.
template <Device D = Cpu>
class Model {
 public:
  /// Takes its own copy of `block`. Throws at once if `device` is not there.
  template <class B>
  Model(std::string name, B block, D device = {}) {
    detail::require_block<Block<B, D>>();
    if constexpr (Block<B, D>) {
      const c10::Device place = to_torch(device);
      network_ = std::make_shared<detail::Network>(
          detail::checked_model_name(std::move(name)),
          detail::AnyBlock{std::move(block), detail::DeviceSet<D>{}}, place);
    }
  }

  Model(Model&&) noexcept = default;
  Model& operator=(Model&&) noexcept = default;
  /// A copy would be either a surprising alias or a hidden cost; see `clone`.
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model() = default;

  /// A model with its own copy of the weights.
  [[nodiscard]] Model clone() const { return Model{std::make_shared<detail::Network>(*network_)}; }

  [[nodiscard]] const std::string& name() const { return network_->name(); }
  [[nodiscard]] D device() const { return detail::tag_of<D>(network_->device()); }
  [[nodiscard]] bool initialized() const { return network_->initialized(); }
  [[nodiscard]] const ParameterList& parameters() const { return network_->parameters().list(); }

  /// Saved and loaded with the weights. Training adds those of its dataset.
  [[nodiscard]] const Properties& properties() const { return network_->properties(); }
  void set_property(const std::string& key, std::string value) {
    // Now, instead of when a finished training run is saved.
    static_cast<void>(detail::json_text("Model::set_property", {key, value}));
    network_->properties()[key] = std::move(value);
  }

  /// What the outputs stand for; empty if that is not known.
  [[nodiscard]] std::vector<std::string> class_names() const {
    return detail::class_names_in(properties());
  }
  void set_class_names(const std::vector<std::string>& names) {
    Properties given = detail::class_properties(names);
    network_->properties().erase(std::string{detail::class_names_key});
    network_->properties().merge(given);
  }

  /// The parameter of that dotted name. Throws if there is none.
  [[nodiscard]] const Parameter& parameter(std::string_view name) const {
    if (const Parameter* found = network_->parameters().find(name)) return *found;
    detail::reject(network_->label(), ": expected one of the parameters ",
                   detail::listed(network_->parameters().names()), ", got \"", name, '"');
  }

  /// Gives default values to the parameters that have none, for float32 inputs of these shapes.
  void initialize(const Shape& shape, const std::same_as<Shape> auto&... more) {
    network_->initialize(network_->placeholders(std::array{shape, more...}), {});
  }

  /// A table of the blocks for float32 inputs of these shapes. It needs no weights, and makes none.
  [[nodiscard]] Summary summary(const Shape& shape, const std::same_as<Shape> auto&... more) const {
    return detail::summarize(*network_, std::array{shape, more...});
  }

  /// Keeps the parameters that pass `filter` as they are in training, running statistics included.
  void freeze(const ParameterFilter& filter = {}) {
    network_->parameters().set_frozen("freeze", filter, true);
  }
  void unfreeze(const ParameterFilter& filter = {}) {
    network_->parameters().set_frozen("unfreeze", filter, false);
  }

  /// Puts `block` in the place of the one at the dotted `path`, keeping all other weights. It must
  /// have the old one's type, unless that is a child of a `SequentialBlock`. The class names go
  /// with the block that has the last parameter.
  template <Block<D> B>
  void replace(std::string_view path, const B& block) {
    if (network_.use_count() > 1) {
      detail::reject(
          network_->label(),
          ": expected no Trainer while a block is replaced, got one; make it afterwards");
    }
    detail::AnyBlock root = network_->root();
    bool replaced = false;
    std::string found = "no such block";
    Visitor finder{
        {.on_block = [&](const std::string& name, const std::type_info& type, void* old) {
          if (replaced || name != path) return;
          found = detail::short_name(type);
          if (type == typeid(detail::AnyBlock)) {
            *static_cast<detail::AnyBlock*>(old) = detail::AnyBlock{block, detail::DeviceSet<D>{}};
            replaced = true;
          } else if constexpr (std::assignable_from<B&, const B&>) {
            replaced = type == typeid(B);
            if (replaced) *static_cast<B*>(old) = block;
          }
        }}};
    root.visit(finder);
    if (!replaced) {
      detail::reject(network_->label(), ": expected a ", detail::short_name(typeid(B)),
                     " or a child of a SequentialBlock at \"", path, "\", got ", found);
    }
    const bool was_head =
        !parameters().empty() && detail::after_prefix(parameters().back().get().name(), path);
    const bool fused = network_->fused;
    network_ = std::make_shared<detail::Network>(name(), std::move(root), network_->device(),
                                                 properties());
    use_plan(fused);
    if (was_head) set_class_names({});
  }

  /// With false, each layer runs alone on LibTorch's operators: in `forward`, under trainers, and
  /// in the predictors that are made afterwards.
  void use_plan(bool on) { network_->fused = on; }

  /// Runs the block as in inference. Gradients are recorded unless a `NoGradient` is in force.
  template <Arrays Input>
  [[nodiscard]] Input forward(const Input& input) const {
    network_->require_initialized("run");
    return detail::tagged<Input>(
        network_->forward(detail::untagged<D>(input), detail::Mode::inference, {}),
        network_->label());
  }

  /// Writes `path`/NAME.safetensors, or `path` itself if that is a file or ends in .safetensors.
  /// The file appears whole or not at all. Returns its path.
  std::filesystem::path save(const std::filesystem::path& path) const {  // NOLINT(*-nodiscard)
    return detail::save_weights(*network_, path);
  }

  /// Reads what `save(path)` wrote, or any file that `load_tensors` reads; it never runs one. The
  /// weights give any unknown input sizes. If they do not fit, the model stays as it was.
  LoadReport load(const std::filesystem::path& path, const LoadOptions& options = {}) {
    return detail::load_weights(*network_, path, options);
  }

  /// For `Trainer` and `Predictor`.
  [[nodiscard]] const std::shared_ptr<detail::Network>& network() const { return network_; }

 private:
  explicit Model(std::shared_ptr<detail::Network> network) : network_{std::move(network)} {}

  std::shared_ptr<detail::Network> network_;
};

}  // namespace sconce
