#pragma once

#include <optional>
#include <sconce/inference/classifications.hpp>
#include <sconce/ndarray/ndlist.hpp>
#include <sconce/vision/model_pipeline.hpp>
#include <string>
#include <utility>
#include <vector>

namespace sconce {
namespace detail {

/// Takes an `Image` through the given `Pipeline`, or else the one that the model's files ask for.
class ImageTranslator {
 public:
  using Input = Image;

  ImageTranslator() = default;
  explicit ImageTranslator(Pipeline pipeline) : pipeline_{std::move(pipeline)} {}

  void prepare(const Properties& properties) {
    if (!pipeline_) pipeline_ = pipeline_for(properties);
  }

  [[nodiscard]] NDArray<Cpu> process_input(const Image& image) const {
    if (!pipeline_)
      reject("expected an image translator to have a Pipeline or a Predictor, got neither");
    return (*pipeline_)(image).expand_dims(0);
  }

 private:
  std::optional<Pipeline> pipeline_;
};

}  // namespace detail

/// From an `Image` to the softmax of a model's logits, under its class names.
class ImageClassificationTranslator : public detail::ImageTranslator {
 public:
  using Output = Classifications;
  using ImageTranslator::ImageTranslator;

  void prepare(const Properties& properties) {  // NOLINT(*-shadowing-base-method)
    ImageTranslator::prepare(properties);
    class_names_ = detail::class_names_in(properties);
    gives_probabilities_ = detail::output_of(properties) == "probabilities";
  }

  [[nodiscard]] Classifications process_output(const NDList<Cpu>& outputs,
                                               const Image& /*image*/) const {
    const NDArray<Cpu>& scores = outputs.head();
    return {
        class_names_,
        (gives_probabilities_ ? scores : detail::class_probabilities(scores)).to_vector<float>()};
  }

 private:
  std::vector<std::string> class_names_;
  bool gives_probabilities_ = false;
};

/// From an `Image` to a model's output as one vector. `Criteria::classes` = 0 gives a model whose
/// output is its features.
class ImageEmbeddingTranslator : public detail::ImageTranslator {
 public:
  using Output = std::vector<float>;
  using ImageTranslator::ImageTranslator;

  [[nodiscard]] static Output process_output(const NDList<Cpu>& outputs, const Image& /*image*/) {
    return outputs.head().to_vector<float>();
  }
};

}  // namespace sconce
