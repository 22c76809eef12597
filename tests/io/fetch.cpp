// For the checks of downloads. Usage:
//   fetch file|archive URL CHECKSUM [LIMIT]
//   fetch mnist MIRROR
//   fetch model SOURCE [refresh]
#include <iostream>
#include <sconce/data/mnist.hpp>
#include <sconce/zoo.hpp>

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.at(0) == "mnist") {
    std::cout
        << sconce::FashionMnist{{.usage = sconce::Usage::test, .mirror = words.at(1)}}.records();
    return 0;
  }
  if (words[0] == "model") {
    const auto model =
        sconce::Criteria{.source = words.at(1), .refresh = words.size() > 2}.load_model(
            sconce::Linear{1});
    std::cout << model.forward(sconce::ones({1, 2})).item<float>();
    for (const std::string& name : model.class_names()) std::cout << ' ' << name;
    return 0;
  }
  sconce::Download wanted{
      .url = words.at(1), .checksum = words.at(2), .unpack = words[0] == "archive"};
  if (words.size() > 3) wanted.most_bytes = std::stoll(words[3]);
  std::cout << sconce::download(wanted).string();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
