#pragma once

// Finds the tensors in what torch.save pickled, as views of storages that are kept elsewhere.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <sconce/io/pickle.hpp>
#include <sconce/io/stored_tensors.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace sconce::detail::pickled {

using Kind = PickleValue::Kind;

/// The classes of storages, and the dtypes of tensors whose storage is plain bytes.
inline constexpr std::array<TypeName, 21> type_names{{
    {"FloatStorage", c10::kFloat},
    {"DoubleStorage", c10::kDouble},
    {"HalfStorage", c10::kHalf},
    {"BFloat16Storage", c10::kBFloat16},
    {"LongStorage", c10::kLong},
    {"IntStorage", c10::kInt},
    {"ShortStorage", c10::kShort},
    {"CharStorage", c10::kChar},
    {"ByteStorage", c10::kByte},
    {"BoolStorage", c10::kBool},
    {"ComplexFloatStorage", c10::kComplexFloat},
    {"ComplexDoubleStorage", c10::kComplexDouble},
    {"UntypedStorage", c10::kByte},
    {"uint16", c10::kUInt16},
    {"uint32", c10::kUInt32},
    {"uint64", c10::kUInt64},
    {"complex32", c10::kComplexHalf},
    {"float8_e4m3fn", c10::kFloat8_e4m3fn},
    {"float8_e5m2", c10::kFloat8_e5m2},
    {"float8_e4m3fnuz", c10::kFloat8_e4m3fnuz},
    {"float8_e5m2fnuz", c10::kFloat8_e5m2fnuz},
}};

/// A reference to a storage: "storage", its class, its key, its device and its count of elements.
struct Storage {
  std::string_view key;
  c10::ScalarType type;
  std::int64_t bytes;

  Storage(const PickleValue& reference, std::string_view array)
      : key{reference.as(Kind::reference)[0][2].as(Kind::text).words},
        type{type_named(type_names, reference[0][1].words, array)},
        bytes{checked_bytes(reference[0][4].as(Kind::integer).integer, type, array)} {}
};

/// A tensor, checked to lie inside its storage.
struct View {
  std::string name;
  Storage storage;
  c10::ScalarType type;
  std::int64_t offset;
  std::vector<std::int64_t> sizes;
  std::vector<std::int64_t> strides;
  bool conjugate = false;
  bool negative = false;

  /// The arguments are the storage, offset, sizes, strides, requires_grad, hooks, perhaps a dtype,
  /// and perhaps flags.
  View(std::string path, const PickleValue& arguments, bool has_dtype)
      : name{std::move(path)},
        storage{arguments[0], name},
        type{has_dtype ? type_named(type_names, arguments[6].words, name) : storage.type},
        offset{arguments[1].as(Kind::integer).integer},
        sizes{integers(arguments[2])},
        strides{integers(arguments[3])} {
    if (const std::size_t place = has_dtype ? 7 : 6; arguments.items.size() > place) {
      const PickleValue& flags = arguments[place];
      for (std::size_t i = 0; i < std::min<std::size_t>(flags.items.size(), 4); i += 2) {
        conjugate = conjugate || (flags[i].words == "conj" && flags[i + 1].integer != 0);
        negative = negative || (flags[i].words == "neg" && flags[i + 1].integer != 0);
      }
    }
    check_bounds();
  }

  /// `elements` is the whole storage.
  [[nodiscard]] at::Tensor of(const at::Tensor& elements) const {
    const at::Tensor view = elements.as_strided(sizes, strides, offset);
    const at::Tensor turned = conjugate ? view.conj() : view;
    return negative ? turned._neg_view() : turned;
  }

 private:
  [[nodiscard]] std::vector<std::int64_t> integers(const PickleValue& tuple) const {
    if (tuple.as(Kind::sequence).items.size() > most_axes)
      fail("expected at most ", most_axes, " axes for \"", name, "\", got ", tuple.items.size());
    std::vector<std::int64_t> numbers(tuple.items.size());
    for (std::size_t i = 0; i < numbers.size(); ++i)
      numbers[i] = tuple[i].as(Kind::integer).integer;
    return numbers;
  }

  void check_bounds() const {
    const auto width = static_cast<std::int64_t>(c10::elementSize(type));
    const std::int64_t bytes = checked_bytes(sizes, type, name);
    bool fits = offset >= 0 && sizes.size() == strides.size() && storage.bytes % width == 0;
    std::int64_t last = offset;
    for (std::size_t axis = 0; fits && axis < sizes.size(); ++axis) {
      std::int64_t reach = 0;
      fits = strides[axis] >= 0 &&
             !__builtin_mul_overflow(std::max<std::int64_t>(sizes[axis] - 1, 0), strides[axis],
                                     &reach) &&
             !__builtin_add_overflow(last, reach, &last);
    }
    // A stride of 0 repeats values, so a few bytes could stand for more than any memory holds.
    constexpr std::int64_t most_repeated_bytes = 1 << 28;
    if (!fits || (bytes > 0 && last >= storage.bytes / width) ||
        bytes - storage.bytes > most_repeated_bytes)
      fail("expected \"", name, "\" to lie within its storage of ", storage.bytes / width,
           " elements, got shape (", listed(sizes), "), strides (", listed(strides),
           ") and offset ", offset);
  }
};

/// Names each tensor by the keys and places that lead to it, joined by dots. Whatever else a
/// checkpoint holds is passed over.
class ViewFinder {
 public:
  static std::vector<View> find(const PickleValue& root) {
    ViewFinder finder;
    finder.visit(root, "");
    if (finder.views_.empty() && !finder.first_class_.empty())
      fail("expected a state dict, got a pickled ", finder.first_class_,
           ", which only Python can run; save its state_dict(), or export it as TorchScript");
    return std::move(finder.views_);
  }

 private:
  void visit(const PickleValue& value, const std::string& path) {
    constexpr std::size_t most_depth = 64;
    constexpr std::int64_t most_work = 100'000'000;  // Shared values can multiply without end.
    if (std::find(open_.begin(), open_.end(), &value) != open_.end()) return;
    if (open_.size() == most_depth)
      fail("expected at most ", most_depth, " levels of containers, got more");
    work_ += 64 + std::ssize(path);
    if (work_ > most_work) fail("expected at most a million values with short names, got more");
    open_.push_back(&value);
    const std::string stem = path.empty() ? "" : path + '.';
    if (value.kind == Kind::sequence) {
      for (std::size_t i = 0; i < value.items.size(); ++i)
        visit(value[i], stem + std::to_string(i));
    } else if (value.kind == Kind::dict) {
      for (std::size_t i = 0; i < value.items.size(); i += 2)
        visit(value[i + 1],
              stem + (value[i].kind == Kind::integer ? std::to_string(value[i].integer)
                                                     : std::string{value[i].words}));
    } else if (value.kind == Kind::call) {
      visit_call(value[0], value[1], path);
    }
    open_.pop_back();
  }

  void visit_call(const PickleValue& function, const PickleValue& arguments,
                  const std::string& path) {
    const std::string_view name = function.words;
    if (!function.module.starts_with("torch") || !name.starts_with("_rebuild_")) {
      const bool is_plain_data = function.module.starts_with("numpy") ||
                                 function.module.find("builtin") != std::string_view::npos;
      if (first_class_.empty() && !is_plain_data)
        first_class_ = text(function.module.substr(0, 100), '.', name.substr(0, 100));
    } else if (name == "_rebuild_tensor" || name == "_rebuild_tensor_v2" ||
               name == "_rebuild_tensor_v3") {
      work_ += 64 * std::ssize(arguments[2].items);
      views_.emplace_back(open_.size() == 1 ? "arr_0" : path, arguments, name.ends_with('3'));
    } else if (name.starts_with("_rebuild_parameter") ||
               name == "_rebuild_device_tensor_from_cpu_tensor") {
      visit(arguments[0], path);
    } else if (name == "_rebuild_from_type_v2") {
      visit({.kind = Kind::call, .items = {&arguments[0], &arguments[2]}}, path);
    } else {
      fail("expected a dense tensor with values for \"", path, "\", got one made by ",
           name.substr(0, 100), "; save it after to_dense() or dequantize()");
    }
  }

  std::vector<View> views_;
  std::vector<const PickleValue*> open_;
  std::string first_class_;
  std::int64_t work_ = 0;
};

}  // namespace sconce::detail::pickled
