// Finds objects with YOLO, prints them and draws them.
#include <filesystem>
#include <iostream>
#include <sconce/sconce.hpp>
#include <sconce/vision.hpp>

using namespace sconce;
namespace fs = std::filesystem;

int main(int argc, char** argv) try {
  if (argc != 4) {
    std::cerr
        << "Usage: detect_objects MODEL IMAGE OUTPUT.png\n"
           "   or: detect_objects MODEL FOLDER OUTPUT_FOLDER\n"
           "MODEL is a TorchScript export of YOLO v8 or 11. It is code: use one that you trust.\n";
    return 2;
  }
  const fs::path input = argv[2];
  const fs::path output = argv[3];
  const bool is_folder = fs::is_directory(input);
  const std::vector<fs::path> files = is_folder ? image_files(input) : std::vector{input};

  return with_device("auto", [&](auto device) {
    const Predictor predictor{Criteria{.source = argv[1]}.load_model(device), YoloTranslator{}};
    int status = 0;
    for (const fs::path& file : files) {
      try {
        Image image = Image::from_file(file);
        const DetectedObjects found = predictor.predict(image);
        if (is_folder) std::cout << file.string() << '\n';
        std::cout << found << '\n';
        image.draw_bounding_boxes(found);
        image.save(is_folder ? (output / file.lexically_relative(input)) += ".png" : output);
      } catch (const std::runtime_error& error) {  // One bad picture should not stop a folder.
        std::cerr << "error: " << error.what() << '\n';
        status = 1;
      }
    }
    return status;
  });
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
