#pragma once

#include <algorithm>
#include <filesystem>
#include <iomanip>
#include <map>
#include <sconce/io/download.hpp>
#include <sconce/io/json_file.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace sconce::detail {

inline std::string hub_endpoint() {
  const std::string endpoint =
      system::environment("HF_ENDPOINT").value_or("https://huggingface.co");
  return endpoint.substr(0, endpoint.find_last_not_of('/') + 1) + '/';
}

/// The user's token if `url` is the hub's, and otherwise none.
inline std::string hub_token_for(std::string_view url) {
  if (!url.starts_with(hub_endpoint())) return "";
  std::string token{trimmed(system::environment("HF_TOKEN").value_or(""))};
  if (std::any_of(token.begin(), token.end(), [](char c) { return c <= ' ' || c > '~'; }))
    reject("HF_TOKEN: expected one word of printable ASCII, got other characters");
  return token;
}

inline constexpr std::string_view url_letters =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_.";

/// With all but letters, digits and those of `kept` as %XX.
inline std::string url_escaped(std::string_view words, std::string_view kept = "") {
  std::string escaped;
  for (const char c : words) {
    const bool is_plain =
        url_letters.find(c) != std::string_view::npos || kept.find(c) != std::string_view::npos;
    escaped += is_plain ? std::string{c}
                        : text('%', std::uppercase, std::hex, std::setfill('0'), std::setw(2),
                               +static_cast<unsigned char>(c));
  }
  return escaped;
}

/// One commit of a model on the Hugging Face hub. A branch means the commit that it had when it was
/// first fetched, until `refresh`, so that a program needs the network once and keeps its results.
class HubRepository {
 public:
  static constexpr std::string_view scheme = "hf://";

  /// Of `settings`, `quiet` and `refresh` count.
  HubRepository(std::string_view source, const Download& settings) : quiet_{settings.quiet} {
    const std::string_view whole = source.substr(scheme.size());
    const std::size_t at = std::min(whole.find('@'), whole.size());
    name_ = whole.substr(0, at);
    if (name_.ends_with('/')) name_.pop_back();
    const std::string revision{at == whole.size() ? "main" : whole.substr(at + 1)};
    const std::size_t slash = name_.find('/');
    if (slash == std::string::npos || !is_word(name_.substr(0, slash)) ||
        !is_word(name_.substr(slash + 1)) || revision.empty() || revision.starts_with('.'))
      reject("Criteria: expected hf://owner/name or hf://owner/name@revision, got ", source,
             "; choose a file in it with file");
    // Another server's model of that name may be another model.
    place_ = std::filesystem::path{"models"} /
             url_escaped(public_url(endpoint_).substr(endpoint_.find("//") + 2)) / name_;
    read_listing(text("api/models/", name_, "/revision/", url_escaped(revision), "?blobs=true"),
                 place_ / "revisions" / url_escaped(revision), settings.refresh);
  }

  [[nodiscard]] std::vector<std::string> files() const {
    std::vector<std::string> names;
    names.reserve(checksums_.size());
    for (const auto& [name, checksum] : checksums_) names.push_back(name);
    return names;
  }

  /// One of `files`. They all come to lie in one folder.
  [[nodiscard]] std::filesystem::path fetch(const std::string& file) const {
    const auto listed_file = checksums_.find(file);
    if (listed_file == checksums_.end())
      fail(scheme, name_, ": expected the file ", file, ", got only ", listed(files()));
    return get(text(name_, "/resolve/", commit_, '/', url_escaped(file, "/")),
               {.checksum = listed_file->second,
                .name = place_ / commit_ / file,
                .quiet = quiet_ || file.ends_with(".json")});
  }

 private:
  static bool is_word(const std::string& part) {
    return !part.empty() && !part.starts_with('.') &&
           part.find_first_not_of(url_letters) == std::string::npos;
  }

  [[nodiscard]] std::filesystem::path get(const std::string& address, Download wanted) const try {
    wanted.url = endpoint_ + address;
    wanted.token = hub_token_for(wanted.url);
    return download(wanted);
  } catch (const NotAvailable& error) {
    // The hub answers alike for a model that is not there and one that is not yours.
    fail(error.what(), "; check the name, and for a private or gated model set HF_TOKEN");
  }

  void read_listing(const std::string& address, const std::filesystem::path& name, bool refresh) {
    const std::filesystem::path listing =
        get(address, {.name = name, .quiet = true, .refresh = refresh});
    try {
      with_json_file(listing, [&](const nlohmann::json& model) {
        model.at("sha").get_to(commit_);
        if (!is_word(commit_))
          fail(scheme, name_, ": expected a commit's hash, got ", commit_.substr(0, 100));
        for (const auto& file : model.at("siblings")) {
          const std::string hash = file.contains("lfs") ? file["lfs"].value("sha256", "") : "";
          const auto path = file.at("rfilename").get<std::string>();
          if (stays_inside(path)) checksums_[path] = hash.empty() ? "" : "sha256:" + hash;
        }
      });
    } catch (const std::runtime_error&) {
      std::filesystem::remove(
          listing);  // Or a proxy's page would stand in for the model from now on.
      throw;
    }
  }

  std::string endpoint_ = hub_endpoint();
  std::string name_;
  std::string commit_;
  std::filesystem::path place_;
  std::map<std::string, std::string> checksums_;
  bool quiet_;
};

}  // namespace sconce::detail
