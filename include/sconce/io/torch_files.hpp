#pragma once

// What torch.save writes: a zip archive since PyTorch 1.6, and before that pickles and then data.

#include <bit>
#include <cstdint>
#include <map>
#include <sconce/io/pickled_tensors.hpp>
#include <sconce/io/zip_reader.hpp>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sconce::detail::pickled {

/// How the older form's first pickle goes on after its protocol and any frame.
inline constexpr std::string_view legacy_magic = "\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19";

/// Each storage's elements, by its key.
using Storages = std::map<std::string_view, at::Tensor>;

/// Makes room for the storages that `views` use, once `stored_bytes(key)` vouches for each size.
Storages allocate(const std::vector<View>& views, const auto& stored_bytes) {
  Storages storages;
  for (const View& view : views) {
    at::Tensor& elements = storages[view.storage.key];
    const std::int64_t bytes = elements.defined() ? static_cast<std::int64_t>(elements.nbytes())
                                                  : stored_bytes(view.storage.key);
    if (bytes != view.storage.bytes)
      fail("expected ", view.storage.bytes, " bytes for \"", view.name, "\", got ", bytes);
    if (!elements.defined())
      elements = empty_to_fill({bytes / static_cast<std::int64_t>(c10::elementSize(view.type))},
                               view.type);
    if (elements.scalar_type() != view.type)
      fail("expected one type for the storage of \"", view.name, "\", got two");
  }
  return storages;
}

inline NamedTensors tensors_of(const std::vector<View>& views, const Storages& storages,
                               std::endian order) {
  for (const auto& [key, elements] : storages) settle_bytes(elements, order);
  NamedTensors tensors;
  std::set<std::string_view> names;
  for (const View& view : views) {
    if (!names.insert(view.name).second)
      fail("expected each name once, got \"", view.name, "\" twice");
    tensors.emplace_back(view.name, view.of(storages.at(view.storage.key)));
  }
  return tensors;
}

inline NamedTensors read_zip(const InputFile& file) {
  const ZipReader zip{file};
  const std::string pickle = zip.contents(zip.in_root("data.pkl"));
  ByteReader input{pickle};
  Unpickler unpickler;
  const std::vector<View> views = ViewFinder::find(unpickler.read(input));
  std::vector<std::pair<std::string_view, const ZipEntry*>> entries;
  const Storages storages = allocate(views, [&](std::string_view key) {
    const ZipEntry& entry =
        *entries.emplace_back(key, &zip.at(zip.in_root(text("data/", key)))).second;
    return zip.open(entry).remaining();
  });
  for_each_transfer(entries.size(), file.size(), [&](std::size_t i) {
    const auto [key, entry] = entries[i];
    zip.open(*entry).read(storages.at(key).mutable_data_ptr(), entry->bytes);
  });
  const std::string order = zip.in_root("byteorder");
  return tensors_of(
      views, storages,
      zip.contains(order) && zip.contents(order) == "big" ? std::endian::big : std::endian::little);
}

inline NamedTensors read_legacy(const InputFile& file) {
  // Nothing says where the pickles end.
  const std::string start = file.start(ZipReader::most_description_bytes / 4);
  ByteReader input{start};
  Unpickler unpickler;
  for (int preamble = 0; preamble < 3; ++preamble) unpickler.read(input);
  const std::vector<View> views = ViewFinder::find(unpickler.read(input));
  const PickleValue& keys = unpickler.read(input).as(Kind::sequence);

  // The storages follow in the keys' order, each after its count. One that no view uses must be
  // stepped over too.
  std::map<std::string_view, std::int64_t> sizes;
  for (const PickleValue* reference : unpickler.references()) {
    if ((*reference)[0][0].words != "storage") continue;
    const Storage storage{*reference, "a storage"};
    if ((*reference)[0].items.size() > 5 && (*reference)[0][5].kind != Kind::other)
      fail(
          "expected whole storages, got a part of one, as PyTorch wrote before 0.4; save it again");
    sizes.emplace(storage.key, storage.bytes);
  }
  std::map<std::string_view, std::int64_t> offsets;
  std::int64_t offset = std::ssize(start) - std::ssize(input.rest());
  for (const PickleValue* key : keys.items) {
    const std::int64_t bytes = sizes[key->words];
    file.require(offset += 8, bytes);
    offsets[key->words] = std::exchange(offset, offset + bytes);
  }
  const Storages storages = allocate(
      views, [&](std::string_view key) { return offsets.contains(key) ? sizes[key] : -1; });
  std::vector<InputFile::Piece> pieces;
  for (const auto& [key, elements] : storages)
    pieces.push_back({elements.mutable_data_ptr(), offsets[key], sizes[key]});
  file.read_all(pieces);
  return tensors_of(views, storages, std::endian::little);
}

}  // namespace sconce::detail::pickled
