// A published classifier's five likeliest classes for each picture.
#include <iostream>
#include <sconce/sconce.hpp>
#include <sconce/vision.hpp>

using namespace sconce;

int main(int argc, char** argv) try {
  if (argc < 3) {
    std::cerr << "Usage: classify_image MODEL IMAGE...\n"
                 "MODEL is a file, a directory, an archive, a URL, or a name such as\n"
                 "hf://timm/resnet18.a1_in1k\n";
    return 2;
  }
  with_device("auto", [&](auto device) {
    // The labels and the preprocessing come from the model's own files.
    const Predictor predictor{Criteria{.source = argv[1]}.load_model(device),
                              ImageClassificationTranslator{}};
    for (int i = 2; i < argc; ++i)
      std::cout << predictor.predict(Image::from_file(argv[i])) << '\n';
  });
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
