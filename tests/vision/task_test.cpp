#include <sconce/sconce.hpp>

#include "pictures.hpp"

using namespace sconce;
using namespace testing;

namespace {

Image blank(std::int64_t width, std::int64_t height) {
  return Image{torch::zeros({height, width, 3}, at::kByte)};
}

Model<> giving(const at::Tensor& output) {
  return {"fixed", [output](const HostArray& x) {
            return HostArray{output.unsqueeze(0).repeat_interleave(x.size(0), 0)};
          }};
}

/// A model of two classes with these anchors: centre x, centre y, width, height and two scores.
Model<> yolo(const at::Tensor& anchors) {
  Model<> model = giving(anchors.t());
  model.set_class_names({"cat", "dog"});
  return model;
}

/// An identity, published with `contents` in the file `name`.
Model<> published(const std::string& name, const std::string& contents) {
  const Folder folder;
  save_tensors(folder / "model.safetensors", {});
  write_file(folder / name, contents);
  return Criteria{.source = folder.path}.load_model(Identity{});
}

}  // namespace

TEST_CASE("YOLO's boxes come in the picture's pixels, without overlaps within a class") {
  const Model<> model = yolo(torch::tensor({{152.F, 240.F, 100.F, 100.F, 0.8F, 0.1F},
                                            {150.F, 240.F, 100.F, 100.F, 0.9F, 0.1F},
                                            {150.F, 240.F, 100.F, 100.F, 0.1F, 0.7F},
                                            {630.F, 150.F, 100.F, 100.F, 0.6F, 0.1F},
                                            {400.F, 400.F, 10.F, 10.F, 0.25F, 0.2F}}));
  const Predictor predictor{model, YoloTranslator{}};
  const auto found = predictor.batch_predict(std::vector{blank(1280, 720), blank(320, 640)});
  REQUIRE(found[0].size() == 3);
  CHECK(found[0].items()[0].box == BoundingBox{200, 100, 400, 300});
  CHECK(found[0].items()[0].probability == 0.9F);
  CHECK(found[0].items()[1].class_name == "dog");
  CHECK(found[0].items()[2].box == BoundingBox{1160, 0, 1280, 120});
  CHECK(found[1].items()[0].box == BoundingBox{0, 190, 40, 290});

  const auto count = [&](const YoloOptions& options) {
    return Predictor{model, YoloTranslator{options}}.predict(blank(9, 9)).size();
  };
  CHECK(count({.threshold = 0.2, .overlap = 0.99}) == 5);
  CHECK(count({.most_objects = 1}) == 1);
  CHECK(count({.threshold = 0.95}) == 0);
  CHECK_REJECTS(count({.threshold = 25}), "threshold");
}

TEST_CASE("a model that is not such a detector is refused") {
  const auto detect = [](const Model<>& model) {
    return Predictor{model, YoloTranslator{}}.predict(blank(9, 9));
  };
  CHECK_REJECTS(detect(yolo(torch::zeros({50, 38}))), "4 + 2 classes", "(1, 38, 50)");
  CHECK_REJECTS(detect(giving(torch::zeros({2000, 85}))), "(1, 2000, 85)");
  CHECK_REJECTS(detect(giving(torch::zeros({1000}))), "(1, 1000)");
  CHECK_REJECTS(detect(yolo(torch::full({9, 6}, NAN))), "finite");
  Model<> model = yolo(torch::zeros({9, 6}));
  model.set_property("output", "segment");
  CHECK_REJECTS(detect(model), "segment");
}

TEST_CASE("detections are valid JSON whatever their labels hold") {
  const DetectedObjects found{{{"\"\\\n\t\xFF 日本", 0.25, 0, {1, 2, 3, 4}}, {"b", 0.5, 1, {}}}};
  for (const std::string& json : {found.to_json(), text(found)}) {
    const auto item = nlohmann::json::parse(json).at(1);
    CHECK(item.at("className") == "\"\\\n\t\uFFFD 日本");
    CHECK(item.at("boundingBox").at("rect") == std::vector{1, 2, 3, 4});
  }
  CHECK(nlohmann::json::parse(text(DetectedObjects{})).empty());
  CHECK_REJECTS((DetectedObjects{{{"a", NAN, 0, {}}}}), "finite");
}

TEST_CASE("boxes are drawn with labels inside the picture, and copies stay blank") {
  const Image original = blank(200, 100);
  const auto drawn = [&](const std::string& name, BoundingBox box) {
    Image image = original;
    image.draw_bounding_boxes(DetectedObjects{{{name, 0.5, 0, box}}});
    return image.pixels();
  };
  const auto white = [](const at::Tensor& pixels) {
    return pixels.eq(255).all(2).sum().item<int>();
  };
  const at::Tensor pixels = drawn("café", {20, 40, 120, 90});
  CHECK(pixels[89][119].any().item<bool>());
  CHECK_FALSE(pixels.slice(0, 42, 88).slice(1, 22, 118).any().item<bool>());
  CHECK_FALSE(pixels.slice(0, 90).any().item<bool>());
  CHECK(white(pixels) > 100);
  CHECK(white(drawn("café", {190, -50, 1e9, 5})) == white(pixels));
  CHECK(drawn("日本", {1, 1, 9, 9}).equal(drawn("#0", {1, 1, 9, 9})));
  Image crowded = original;
  crowded.draw_bounding_boxes(
      DetectedObjects{{{"café", 0.5, 0, {20, 40, 120, 90}}, {"café", 0.5, 1, {25, 42, 120, 90}}}});
  CHECK(white(crowded.pixels()) == 2 * white(pixels));
  CHECK_FALSE(original.pixels().any().item<bool>());
}

TEST_CASE("preprocessing follows the model's files") {
  const Image image{torch::randint(256, {41, 60, 3}, at::kByte)};
  const auto check = [&](const Model<>& model, const Pipeline& expected) {
    CHECK_CLOSE(create(Predictor{model, ImageEmbeddingTranslator{}}.predict(image)),
                expected(image).flatten());
  };
  const Normalize half{{0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}};
  const std::string processor = "preprocessor_config.json";
  check(published(processor, R"({"size": 16})"), Pipeline{Resize{16}, half});
  check(published(processor,
                  R"({"size": {"height": 8, "width": 9}, "resample": 3, "do_normalize": false})"),
        Pipeline{Resize{{9, 8}, ResizeFilter::bicubic}});
  check(published(processor, R"({"do_resize": false, "do_center_crop": true, "crop_size": 10})"),
        Pipeline{Crop{{25, 15, 10, 10}}, half});
  const Model<> timm = published(
      "config.json",
      R"({"num_classes": 1000, "pretrained_cfg": {"tag": "a1_in1k", "input_size": [3, 20, 20],
      "crop_pct": 0.9, "mean": [0.5, 0.5, 0.5], "std": [0.5, 0.5, 0.5]}})");
  check(timm, Pipeline{ResizeShort{22}, CenterCrop{20}, half});
  CHECK(timm.class_names().at(207) == "golden retriever");
  CHECK(timm.class_names().size() == 1000);

  const auto pipeline = [&](const char* json) {
    return pipeline_for(published(processor, json).properties());
  };
  CHECK_REJECTS(pipeline(R"({"image_processor_type": "DonutImageProcessor"})"), "Donut",
                "Pipeline");
  CHECK_REJECTS(pipeline(R"({"resample": 1})"), "resample 1");
  CHECK_REJECTS(pipeline(R"({"size": 1e30})"), "Resize");
  CHECK_REJECTS(Predictor(published("README", ""), ImageClassificationTranslator{}), "one without");
}
