#pragma once

#include <c10/core/ScalarType.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <sconce/io/stored_tensors.hpp>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sconce::detail::safetensors {

inline constexpr std::string_view metadata_key = "__metadata__";

inline constexpr std::array<TypeName, 18> type_names{{
    {"F32", c10::kFloat},
    {"F64", c10::kDouble},
    {"F16", c10::kHalf},
    {"BF16", c10::kBFloat16},
    {"I64", c10::kLong},
    {"I32", c10::kInt},
    {"I16", c10::kShort},
    {"I8", c10::kChar},
    {"U64", c10::kUInt64},
    {"U32", c10::kUInt32},
    {"U16", c10::kUInt16},
    {"U8", c10::kByte},
    {"BOOL", c10::kBool},
    {"C64", c10::kComplexFloat},
    {"F8_E4M3", c10::kFloat8_e4m3fn},
    {"F8_E5M2", c10::kFloat8_e5m2},
    {"F8_E4M3FNUZ", c10::kFloat8_e4m3fnuz},
    {"F8_E5M2FNUZ", c10::kFloat8_e5m2fnuz},
}};

/// One tensor's line in the header, not yet checked against the file.
struct Entry {
  std::string name;
  std::string type{};
  std::optional<std::vector<std::int64_t>> shape{};
  std::vector<std::int64_t> offsets{};
};

struct Header {
  std::vector<Entry> entries;
  std::map<std::string, std::string> metadata;
};

/// Reads the header's JSON as events: a document would lose the order of the tensors, and hide a
/// repeated name. Throws `std::runtime_error`.
class HeaderReader final : public nlohmann::json::json_sax_t {
 public:
  static Header read(const std::string& json) {
    HeaderReader reader;
    nlohmann::json::sax_parse(json, &reader);
    return std::move(reader.header_);
  }

  bool start_object(std::size_t /*size*/) override {
    if (depth_ > 1) unexpected("an object");
    ++depth_;
    return true;
  }
  bool start_array(std::size_t /*size*/) override {
    if (depth_ == 2 && is_field("shape")) {
      header_.entries.back().shape.emplace();
    } else if (depth_ != 2 || !is_field("data_offsets")) {
      unexpected("a list");
    }
    ++depth_;
    return true;
  }
  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return --depth_ >= 0; }

  bool key(std::string& key) override {
    if (depth_ == 2) field_ = key;
    if (depth_ != 1) return true;
    if (!names_.insert(key).second) fail("expected each name once, got \"", key, "\" twice");
    name_ = key;
    if (name_ != metadata_key) header_.entries.push_back({name_});
    return true;
  }

  bool string(std::string& value) override {
    if (depth_ == 2 && name_ == metadata_key) {
      header_.metadata[field_] = std::move(value);
    } else if (depth_ == 2 && is_field("dtype")) {
      header_.entries.back().type = std::move(value);
    } else {
      unexpected("text");
    }
    return true;
  }
  bool number_unsigned(std::uint64_t value) override {
    if (depth_ != 3 || value > std::numeric_limits<std::int64_t>::max()) {
      return unexpected(text("the number ", value));
    }
    const auto number = static_cast<std::int64_t>(value);
    if (is_field("data_offsets")) header_.entries.back().offsets.push_back(number);
    if (is_field("shape")) {
      auto& shape = header_.entries.back().shape;
      if (shape) shape->push_back(number);
    }
    return true;
  }
  bool number_integer(std::int64_t value) override {
    return unexpected(text("the number ", value));
  }
  bool number_float(double /*value*/, const std::string& digits) override {
    return unexpected("the number " + digits);
  }
  bool null() override { return (depth_ == 1 && name_ == metadata_key) || unexpected("null"); }
  bool boolean(bool /*value*/) override { return unexpected("a boolean"); }
  bool binary(binary_t& /*value*/) override { return unexpected("binary data"); }
  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    fail("expected a JSON header, got a syntax error at its byte ", position);
  }

 private:
  [[nodiscard]] bool is_field(std::string_view field) const {
    return name_ != metadata_key && field_ == field;
  }

  /// Passes over the values of fields that the format may gain.
  bool unexpected(std::string_view what) const {
    const bool known = is_field("dtype") || is_field("shape") || is_field("data_offsets");
    if (depth_ >= 2 && name_ != metadata_key && !known) return true;
    fail("expected a dtype, a shape and data_offsets for \"", name_, "\", got ", what,
         depth_ >= 2 ? " in " + field_ : "");
  }

  Header header_;
  std::set<std::string> names_;
  std::string name_;
  std::string field_;
  int depth_ = 0;
};

}  // namespace sconce::detail::safetensors
