// From a JPEG file to YOLO11n's boxes. The twins use Sconce's own steps before and after the model.

#include <torch/script.h>

#include <sconce/sconce.hpp>
#include <sconce/vision.hpp>

#include "work.hpp"

namespace bench {
namespace {

using namespace sconce;
namespace fs = std::filesystem;

/// The probabilities of the likeliest few, which do not change when near ties swap.
at::Tensor summary_of(const DetectedObjects& found) {
  constexpr std::size_t few = 10;
  std::vector<double> probabilities;
  for (const DetectedObject& item : found) probabilities.push_back(item.probability);
  probabilities.resize(few);
  return at::tensor(probabilities);
}

Run twin(torch::jit::Module module, const fs::path& photo, c10::MemoryFormat layout) {
  return [module, photo, layout, translator = YoloTranslator{}]() mutable {
    const c10::InferenceMode inference;
    const Image image = Image::from_file(photo);
    const at::Tensor input = translator.process_input(image).tensor().contiguous(layout);
    return summary_of(
        translator.process_output(NDList{NDArray<Cpu>{module.forward({input}).toTensor()}}, image));
  };
}

}  // namespace

void add_detection(Works& works, const fs::path& folder) {
  const fs::path file = folder / "yolo11n.torchscript";
  const fs::path photo = folder / "photo.jpg";
  if (folder.empty() || !fs::exists(file)) return;
  const auto load = [=] {
    torch::jit::Module module = torch::jit::load(file);
    module.eval();
    return module;
  };
  const auto frozen = [=](c10::MemoryFormat layout) {
    return twin(torch::jit::freeze(load()), photo, layout);
  };
  works.push_back(
      {.name = "detect/yolo11n",
       .sconce = [=]() -> Run {
         return [predictor = Predictor{Criteria{.source = file}.load_model(), YoloTranslator{}},
                 photo] { return summary_of(predictor.predict(Image::from_file(photo))); };
       },
       .plain = [=] { return twin(load(), photo, c10::MemoryFormat::Contiguous); },
       .tuned = {[=] { return frozen(c10::MemoryFormat::ChannelsLast); },
                 [=] {
                   torch::jit::Module module = torch::jit::freeze(load());
                   return twin(torch::jit::optimize_for_inference(module), photo,
                               c10::MemoryFormat::Contiguous);
                 }},
       .tolerance = 0.02});
}

}  // namespace bench
