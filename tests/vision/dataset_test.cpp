#include <range/v3/view/filter.hpp>
#include <sconce/sconce.hpp>

#include "pictures.hpp"

using namespace sconce;
using namespace testing;
namespace fs = std::filesystem;

namespace {

void save(const fs::path& file, const Image& image = noise(8, 6),
          ImageFormat format = ImageFormat::png) {
  write_file(file, image.encode(format));
}

std::vector<std::string> listing(const ImageFolder& images, const Folder& root) {
  std::vector<std::string> lines;
  for (const auto& [file, label] : images)
    lines.push_back(text(label, ' ', file.lexically_relative(root.path).string()));
  return lines;
}

/// 200x100, black, with a white box from (20, 10) to (60, 50).
Image scene() {
  const at::Tensor pixels = torch::zeros({100, 200}, at::kByte);
  pixels.narrow(0, 10, 40).narrow(1, 20, 40).fill_(255);
  return Image::from_array(wrap(pixels));
}

at::Tensor boxes(const AnnotatedFile& item) { return Pipeline{}(item).labels.tensor(); }

}  // namespace

TEST_CASE("an image folder lists pictures however they are named, and nothing else") {
  const Folder folder;
  for (const char* name : {"dog/b.JPG", "dog/a.jpeg", "dog/more/c.webp", "cat é/no extension",
                           "cat é/misnamed.bmp", "cover.png", ".git/x.png", "__MACOSX/dog/x.png"})
    save(folder / name);
  for (const char* name : {".DS_Store", "dog/.DS_Store", "dog/._a.jpeg", "dog/Thumbs.db",
                           "dog/LICENSE", "notes/a.txt"})
    write_file(folder / name, "stray");
  fs::create_directory_symlink(folder / "dog", folder / "dog/more/loop");
  const ImageFolder images{folder.path};
  CHECK(images.class_names() == std::vector<std::string>{"cat é", "dog"});
  CHECK(listing(images, folder) == std::vector<std::string>{"0 cat é/misnamed.bmp",
                                                            "0 cat é/no extension", "1 dog/a.jpeg",
                                                            "1 dog/b.JPG", "1 dog/more/c.webp"});
  CHECK(ImageFolder{folder.path, {.class_names = {"dog", "eel", "cat é"}}}[0].label == 2);
  CHECK_FAILS((ImageFolder{folder.path, {.class_names = {"dog"}}}), "cat é");

  write_file(folder / "dog/phone.HEIC", "....ftypheic");
  CHECK_FAILS(ImageFolder{folder.path}, "phone.HEIC", "skip_unsupported");
  CHECK(ImageFolder{folder.path, {.skip_unsupported = true}}.size() == 5);
  CHECK_FAILS(ImageFolder{folder / "absent"}, "absent", "No such file");
  CHECK_FAILS(ImageFolder{folder / "cat é"}, "a folder of pictures for each class");
  save(folder / "split/train/a/x.png");
  save(folder / "split/Val/a/x.png");
  CHECK_FAILS(ImageFolder{folder / "split"}, "Val, train", "give one of those");
}

DEVICE_TEST("a model learns a folder, and its saved copy names the class of a picture") {
  const Folder folder;
  for (int i = 0; i < 40; ++i) {
    const Image image = noise(20 + i, 30);
    image.pixels().select(2, i % 2 * 2).fill_(255);
    save(folder / text(i % 2 == 0 ? "red/" : "blue \"sky\"/", i, ".jpg"), image, ImageFormat::jpeg);
  }
  const auto [train, test] =
      stratified_split(ImageFolder{folder.path}, &LabelledFile::label, {3, 1});
  const Pipeline augment{RandomResizedCrop{8}, RandomFlipLeftRight{},
                         ColorJitter{{.brightness = 0.2}}, Normalize{}};
  const Pipeline plain{ResizeShort{9}, CenterCrop{8}, Normalize{}};
  const Sequential net{GlobalAvgPool{}, Linear{2}};
  const auto weights = [&](std::optional<std::int64_t> workers) {
    set_seed(1);
    Model<D> model{"m", net};
    Trainer trainer{model, TrainingConfig{SoftmaxCrossEntropyLoss{}}
                               .optimizer(Adam{{.learning_rate = 0.1}})
                               .add_evaluator(Accuracy{})};
    const auto all = [](const LabelledFile& /*item*/) { return true; };
    const DataLoader batches{train | ranges::views::filter(all),
                             {.batch_size = 5, .shuffle = true, .workers = workers},
                             augment};
    CHECK(EasyTrain::fit(trainer, 3, batches, DataLoader{test, {}, plain}).validate("Accuracy") ==
          1);
    return read_file(model.save(folder / "m.safetensors"));
  };
  CHECK((weights(0) == weights({})));

  Model<D> model{"m", net};
  model.load(folder / "m.safetensors");
  const Predictor predictor{model, ImageClassificationTranslator{plain}};
  CHECK(predictor.predict(Image::from_file(folder / "red/0.jpg")).best().class_name == "red");
  CHECK(predictor.predict(Image::from_file(test[0].file)).probability("blue \"sky\"") > 0.9);

  write_file(test[7].file, read_file(test[7].file).substr(0, 700));
  CHECK_FAILS((*DataLoader{test, {}, plain}.begin()), "record 7", test[7].name(), "Premature end");
}

TEST_CASE("YOLO labels are found and read as people save them") {
  const Folder folder;
  for (const char* name : {"images/train/a.v1.png", "images/train/b.png", "images/train/c.png"})
    save(folder / name, scene());
  const auto read = [&](std::string_view labels) {
    write_file(folder / "labels/train/a.v1.txt", labels);
    return YoloFolder{folder / "images/train"};
  };
  CHECK_FAILS(YoloFolder{folder / "images/train"}, "labels/train/a.v1.txt", "none");
  write_file(folder / "images/train/b.txt", "0 .5 .5 1.01 1");
  write_file(folder / "classes.txt", "\xEF\xBB\xBFstop sign\r\ncar \r\n\r\n");
  for (const char* labels : {"1 0.2 0.3 0.2 0.4", "\xEF\xBB\xBF\r\n 1.0\t2e-1  .3 0.2 0.4 \r\n\r\n",
                             "1 .1 .1 .3 .2 .2 .5\r"}) {
    const YoloFolder images = read(labels);
    CHECK(images.class_names() == std::vector<std::string>{"stop sign", "car"});
    CHECK_CLOSE(boxes(images[0]), torch::tensor({{1.F, 20.F, 10.F, 60.F, 50.F}}));
    CHECK_CLOSE(boxes(images[1]), torch::tensor({{0.F, 0.F, 0.F, 200.F, 100.F}}));
    CHECK_CLOSE(boxes(images[2]), torch::zeros({0, 5}));
  }
  CHECK_FAILS(read("\r\n1 40 30 40 40"), "a.v1.txt: line 2", "fractions");
  CHECK_FAILS(read("2 .5 .5 .1 .1"), "0 to 1", "\"2 .5");
  for (const char* line :
       {"1 0,2 0,3 0,2 0,4", "car .5 .5 .1 .1", "1 .5 .5 .1 .1 .9", "1 nan .5 .1 .1"})
    CHECK_FAILS(read(line), "line 1", line);
  CHECK_FAILS(read("\xFF\xFE"), "UTF-16");
}

TEST_CASE("COCO files give labels from 0, in any order of sections") {
  const Folder folder;
  save(folder / "sub/a.png", scene());
  save(folder / "b.png", scene());
  const std::string json = R"({"annotations": [
      {"image_id": 7, "category_id": 90, "bbox": [20, 10, 40, 40.0], "segmentation": [[1, 2]], "attributes": {"a": {"b": 1}}},
      {"image_id": 7, "category_id": 3, "bbox": [0, 0, 9, 9], "iscrowd": 1, "segmentation": {"counts": "x"}}],
    "info": {"images": 1}, "licenses": [{"id": 1}],
    "categories": [{"id": 90, "name": "car"}, {"id": 3, "name": "bus"}],
    "images": [{"id": 7, "file_name": "sub\\a.png", "width": 200, "height": 100},
               {"id": "x", "file_name": "/elsewhere/b.png", "width": 100, "height": 200}]})";
  const auto read = [&](std::string_view from, std::string_view to) {
    write_file(folder / "coco.json",
               "\xEF\xBB\xBF" + std::string{json}.replace(json.find(from), from.size(), to));
    return CocoDetection{folder / "coco.json"};
  };
  const CocoDetection images = read("", "");
  CHECK(images.class_names() == std::vector<std::string>{"bus", "car"});
  CHECK_CLOSE(boxes(images[0]), torch::tensor({{1.F, 20.F, 10.F, 60.F, 50.F}}));
  CHECK_FAILS(boxes(images[1]), "b.png", "100x200", "EXIF");
  CHECK_FAILS(read("\"id\": 90", "\"id\": 91"), "coco.json", "category_id", "90");
  CHECK_FAILS(read("\"id\": 90", "\"id\": 3"), "categories[1]", "3 again");
  CHECK_FAILS(read("40, 40.0", "40"), "annotations[0]", "bbox");
  CHECK_FAILS(read("\"width\": 100,", ""), "images[1]", "width");
  CHECK_FAILS(read("b.png", "c.png"), "c.png", "no such file");
  CHECK_FAILS(read("\"categories\"", "\"kinds\""), "\"categories\"");
  CHECK_FAILS(read("200}]}", ""), "COCO JSON", "line 7");
  CHECK_FAILS(read("[[1, 2]]", std::string(100, '[') + "1" + std::string(100, ']')), "64 levels");
}

TEST_CASE("boxes stay on their objects through every transform") {
  const Folder folder;
  save(folder / "a.jpg", scene(), ImageFormat::jpeg);
  const AnnotatedFile item{folder / "a.jpg", {{4, {0.1F, 0.1F, 0.3F, 0.5F}}}};
  const Pipeline pipeline{
      Pad{{9, 3, 0, 5}},       RandomResizedCrop{{.size = {150, 90}, .scale = {0.3, 1}}},
      RandomFlipLeftRight{},   RandomFlipTopBottom{},
      Letterbox{120, Color{}}, CenterCrop{110, 130}};
  const DataLoader loader{std::vector(60, item),
                          {.batch_size = 60},
                          pipeline,
                          PaddingStackBatchifier{{.data = Validity::none, .label_value = -1}}};
  const auto batch = *loader.begin();
  int dropped = 0;
  for (std::int64_t i = 0; i < 60; ++i) {
    const at::Tensor label = batch.labels[0].tensor()[i][0];
    const at::Tensor white = batch.data[0].tensor()[i][0].gt(0.5).nonzero().flip(1);
    if (label[0].item<int>() == -1) {
      ++dropped;
      CHECK(white.numel() == 0);
    } else if (white.numel() > 0) {
      CHECK((torch::cat({white.amin(0), white.amax(0) + 1}) - label.narrow(0, 1, 4))
                .abs()
                .max()
                .item<float>() <= 1);
    }
  }
  CHECK(dropped > 0);
  CHECK(dropped < 40);
  CHECK_REJECTS(Pipeline{[](const Image& image) { return Resize{9}(image); }}(item),
                "boxes cannot follow");
}

TEST_CASE("CIFAR's binary files give batches and pictures") {
  const Folder folder;
  const at::Tensor planes = torch::randint(256, {3, 32, 32}, at::kByte);
  const std::string pixels{static_cast<const char*>(planes.const_data_ptr()), 3072};
  const auto names = [](int count) {
    std::string lines;
    for (int i = 0; i < count; ++i) lines += text("name", i, '\n');
    return lines + '\n';
  };
  const fs::path ten = folder / "cifar-10-batches-bin";
  write_file(ten / "batches.meta.txt", names(10));
  for (char part = 1; part <= 5; ++part)
    write_file(ten / text("data_batch_", +part, ".bin"),
               text(part, pixels, '\x09', std::string(3072, '\0')));
  const Cifar10 train{{.root = folder.path}};
  const Batch batch = *train.begin();
  CHECK(batch.labels.to_vector<int>() == std::vector{1, 9, 2, 9, 3, 9, 4, 9, 5, 9});
  CHECK_CLOSE(batch.data.get(8), planes / 255.0, 0);
  const auto pictures = subset(train, {1, 4}).images();
  CHECK(pictures.class_names().at(9) == "name9");
  CHECK_CLOSE((*DataLoader{pictures, {}, Pipeline{}}.begin()).data.get(1), planes / 255.0, 0);
  CHECK(pictures[1].label == 3);

  write_file(ten / "test_batch.bin", pixels);
  CHECK_FAILS((Cifar10{{.root = ten, .usage = Usage::test}}), "test_batch.bin", "truncated",
              "3073");
  write_file(ten / "test_batch.bin", '\x0A' + pixels);
  CHECK_FAILS((Cifar10{{.root = ten, .usage = Usage::test}}), "0 to 9", "got 10");
  CHECK_FAILS((Cifar100{{.root = folder.path}}), "cifar-100-binary.tar.gz", "Python version");

  write_file(folder / "fine_label_names.txt", names(100));
  write_file(folder / "coarse_label_names.txt", names(20));
  write_file(folder / "train.bin", "\x13\x63" + pixels);
  CHECK(Cifar100{{.root = folder.path}}.labels().item<int>() == 99);
  const Cifar100 coarse{{.root = folder.path}, CifarLabels::coarse};
  CHECK(coarse.labels().item<int>() == 19);
  CHECK_CLOSE((*coarse.begin()).data.get(0), planes / 255.0, 0);
}
