#pragma once

#include <sconce/inference/classifications.hpp>
#include <sconce/ndarray/ndlist.hpp>
#include <sconce/vision/pipeline.hpp>
#include <string>
#include <utility>
#include <vector>

namespace sconce {

/// From an `Image`, through a `Pipeline`, to the softmax of a model's logits under its class names.
class ImageClassificationTranslator {
 public:
  using Input = Image;
  using Output = Classifications;

  explicit ImageClassificationTranslator(Pipeline pipeline) : pipeline_{std::move(pipeline)} {}

  void prepare(const Properties& properties) { class_names_ = detail::class_names_in(properties); }

  [[nodiscard]] NDArray<Cpu> process_input(const Image& image) const {
    return pipeline_(image).expand_dims(0);
  }

  [[nodiscard]] Classifications process_output(const NDList<Cpu>& outputs,
                                               const Image& /*image*/) const {
    return {class_names_, detail::class_probabilities(outputs.head()).to_vector<float>()};
  }

 private:
  Pipeline pipeline_;
  std::vector<std::string> class_names_;
};

}  // namespace sconce
