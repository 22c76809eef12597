// For check_with_pillow.py. Usage: read_for_pillow OUTPUT_FOLDER IMAGE...
#include <sconce/io/tensor_files.hpp>
#include <sconce/vision.hpp>

using namespace sconce;

int main(int argc, char** argv) {
  const std::filesystem::path output = argv[1];
  const std::map<std::string, Pipeline> pipelines{
      {"imagenet", Pipeline{ResizeShort{256}, CenterCrop{224}, Normalize{}}},
      {"bilinear", Pipeline{Resize{61, 47}}},
      {"bicubic", Pipeline{Resize{{61, 47}, ResizeFilter::bicubic}}},
      {"color", Pipeline{AdjustColor{
                    {.brightness = 1.2, .contrast = 0.7, .saturation = 1.4, .hue = -0.13}}}}};
  for (const std::filesystem::path file : std::span{argv + 2, argv + argc}) {
    const Image image = Image::from_file(file);
    NamedArrays arrays{{"pixels", image.to_array()}};
    for (const auto& [name, pipeline] : pipelines) arrays.emplace_back(name, pipeline(file));
    save_tensors(output / file.filename(), arrays);
    for (const char* extension : {".png", ".jpg", ".webp"})
      image.save((output / file.filename()).concat(extension), {.quality = 100});
  }
}
