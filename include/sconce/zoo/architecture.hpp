#pragma once

// Chooses the zoo's block for a model's weights, from its config.json or its saved property.

#include <ATen/ops/cat.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <map>
#include <sconce/core/properties.hpp>
#include <sconce/io/input_file.hpp>
#include <sconce/io/json_file.hpp>
#include <sconce/model/weight_names.hpp>
#include <sconce/zoo/resnet.hpp>
#include <sconce/zoo/vit.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace sconce {
namespace zoo {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(VitOptions, image_size, patch_size, layers, heads,
                                                size, feed_forward, dropout, attention_dropout,
                                                epsilon)
}  // namespace zoo

namespace detail {

/// Gives the weights of transformers' ViT torchvision's names.
inline void rename_vit(NamedTensors& weights, std::int64_t layers) {
  rename(weights, {.rename = {{"vit", ""}}});
  LoadOptions names{.rename = {{"embeddings.cls_token", "class_token"},
                               {"embeddings.position_embeddings", "encoder.pos_embedding"},
                               {"embeddings.patch_embeddings.projection", "conv_proj"},
                               {"layernorm", "encoder.ln"},
                               {"classifier", "heads.head"}}};
  std::map<std::string, at::Tensor> by_name{weights.begin(), weights.end()};
  weights.clear();
  for (std::int64_t i = 0; i < layers; ++i) {
    const std::string from = text("encoder.layer.", i, '.');
    const std::string to = text("encoder.layers.encoder_layer_", i, '.');
    for (const auto& [theirs, ours] : {std::pair{"layernorm_before", "ln_1"},
                                       {"attention.output.dense", "self_attention.out_proj"},
                                       {"layernorm_after", "ln_2"},
                                       {"intermediate.dense", "mlp.0"},
                                       {"output.dense", "mlp.3"}})
      names.rename.emplace_back(from + theirs, to + ours);
    for (const char* role : {"weight", "bias"}) {
      std::vector<at::Tensor> parts;
      for (const char* part : {"query", "key", "value"}) {
        if (auto found = by_name.extract(text(from, "attention.attention.", part, '.', role)))
          parts.push_back(found.mapped());
      }
      if (parts.size() == 3)
        weights.emplace_back(text(to, "self_attention.in_proj_", role), at::cat(parts));
    }
  }
  for (auto& [name, values] : by_name) {
    // Neither the classifier nor the class token passes through the pooler.
    if (!name.starts_with("pooler.")) weights.emplace_back(name, std::move(values));
  }
  rename(weights, names);
}

struct Architecture {
  static constexpr std::string_view key = "architecture";

  /// resnet18 and its kin, or vit.
  std::string name{};
  zoo::VitOptions vit{};

  NLOHMANN_DEFINE_TYPE_INTRUSIVE_WITH_DEFAULT(Architecture, name, vit)

  /// For the `weights` of `file`, which it gives the block's names.
  static Architecture of(const std::filesystem::path& file, const Properties& saved,
                         NamedTensors& weights) {
    if (const auto found = saved.find(key); found != saved.end())
      return with_json(file.string(), found->second,
                       [](const nlohmann::json& json) { return json.get<Architecture>(); });
    const std::filesystem::path config = file.parent_path() / "config.json";
    if (!exists(config))
      fail(file.string(),
           ": expected a program, or a config.json that names the architecture, got only weights; "
           "pass their block to load_model");
    Architecture found = with_json_file(config, [&](const nlohmann::json& json) {
      return in_file(config, [&] { return from_config(json); });
    });
    if (found.name == "vit")
      in_file(file, [&] { rename_vit(weights, std::min<std::int64_t>(found.vit.layers, 1000)); });
    return found;
  }

  [[nodiscard]] std::string head() const { return name == "vit" ? "heads.head" : "fc"; }

  /// Calls `use` with the block.
  auto build(std::int64_t classes, const auto& use) const {
    for (const std::int64_t depth : {18, 34, 50, 101, 152}) {
      if (name == text("resnet", depth)) return use(zoo::ResNet{depth, {.classes = classes}});
    }
    if (name != "vit")
      fail(
          "Criteria: expected the architecture resnet18 to resnet152 of timm, or vit of "
          "transformers, got \"",
          name, "\"; pass its block to load_model, or export it as TorchScript");
    zoo::VitOptions options = vit;
    options.classes = classes;
    return use(zoo::Vit{options});
  }

 private:
  static Architecture from_config(const nlohmann::json& config) {
    // These would change the results without changing any weight's shape.
    for (const auto& [setting, usual] :
         {std::pair<const char*, nlohmann::json>{"global_pool", "avg"},
          {"model_args", nlohmann::json::object()}}) {
      if (config.value(setting, usual) != usual)
        fail("expected ", setting, " to be ", usual, ", got ", config[setting]);
    }
    if (config.contains("architecture")) return {config["architecture"]};
    if (const std::string type = config.value("model_type", "none"); type != "vit")
      return {"transformers' " + type};
    if (config.value("hidden_act", "gelu") != "gelu")
      fail("expected hidden_act to be gelu, got ", config["hidden_act"]);
    const auto whole = [&](const char* setting, std::int64_t usual) {
      return config.value(setting, usual);
    };
    return {"vit",
            {.image_size = whole("image_size", 224),
             .patch_size = whole("patch_size", 16),
             .layers = whole("num_hidden_layers", 12),
             .heads = whole("num_attention_heads", 12),
             .size = whole("hidden_size", 768),
             .feed_forward = whole("intermediate_size", 3072),
             .dropout = config.value("hidden_dropout_prob", 0.0),
             .attention_dropout = config.value("attention_probs_dropout_prob", 0.0),
             .epsilon = config.value("layer_norm_eps", 1e-12)}};
  }
};

}  // namespace detail
}  // namespace sconce
