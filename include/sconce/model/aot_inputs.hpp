#pragma once

// An AOTInductor package reads past an input of the wrong size. Its own checks run only if an
// environment variable is set for the whole process, so their terms are read from its source.

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <sconce/core/tensors.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sconce::detail {

/// What a package wants of one input.
class AotInput {
 public:
  /// Each input's, from the package's wrapper.cpp.
  static std::vector<AotInput> all_in(std::string_view source) {
    std::vector<AotInput> inputs;
    for (std::size_t start = 0; (start = source.find(text("void check_input_", inputs.size(), '('),
                                                     start)) != std::string_view::npos;)
      inputs.push_back(AotInput{source.substr(start, source.find("\n}", start) - start), source});
    if (inputs.empty() ||
        source.find(text("inputs_info_[", inputs.size(), ']')) != std::string_view::npos)
      fail(
          "expected a package whose source says what all its inputs are, got one that does not; "
          "compile it again");
    return inputs;
  }

  /// The sizes that vary, by their names. One may stand in several inputs.
  using Symbols = std::map<std::string_view, std::int64_t>;

  /// `given` in the layout that the package wants, or nothing if it does not fit.
  [[nodiscard]] std::optional<at::Tensor> adapt(const at::Tensor& given, Symbols& symbols) const {
    if (given.scalar_type() != type_ || given.dim() != std::ssize(axes_) ||
        given.layout() != c10::kStrided)
      return std::nullopt;
    std::vector<std::int64_t> strides;
    for (std::int64_t i = 0; i < given.dim(); ++i) {
      if (given.size(i) < axes_[i].least || given.size(i) > axes_[i].most) return std::nullopt;
      if (!axes_[i].symbol.empty() &&
          symbols.emplace(axes_[i].symbol, given.size(i)).first->second != given.size(i))
        return std::nullopt;
      if (const auto stride = axes_[i].stride) strides.push_back(*stride);
    }
    at::Tensor dense = given.detach().resolve_conj().resolve_neg().contiguous();
    if (has_strides(dense)) return dense;
    if (strides.size() == axes_.size())
      return given.new_empty_strided(given.sizes(), strides).copy_(dense);
    const at::Tensor turned =
        dense.dim() == 4 ? dense.contiguous(c10::MemoryFormat::ChannelsLast) : dense;
    return has_strides(turned) ? std::optional{turned} : std::nullopt;
  }

  friend std::ostream& operator<<(std::ostream& out, const AotInput& input) {
    out << from_torch(input.type_) << " (";
    for (const char* separator = ""; const auto& [least, most, stride, symbol] : input.axes_) {
      out << std::exchange(separator, ", ") << least;
      if (most != least) out << (most == unlimited ? " or more" : text(" to ", most));
    }
    return out << ')';
  }

 private:
  static constexpr std::int64_t unlimited = std::numeric_limits<std::int64_t>::max();

  struct Axis {
    std::int64_t least = 1;
    std::int64_t most = unlimited;
    std::optional<std::int64_t> stride{};
    std::string symbol{};
  };

  /// Each check's message has the axis and then the bound.
  AotInput(std::string_view checks, std::string_view source) {
    const auto each = [&](std::string_view phrase, const auto& use) {
      for (std::string_view rest = checks; rest.find(phrase) != std::string_view::npos;) {
        rest.remove_prefix(rest.find(phrase));
        const auto axis = static_cast<std::size_t>(std::min<std::int64_t>(next_number(rest), 64));
        axes_.resize(std::max(axes_.size(), axis + 1));
        use(axes_[axis], next_number(rest));
      }
    };
    each("unmatched dim value",
         [](Axis& axis, std::int64_t size) { axis.least = axis.most = size; });
    // An export assumes 2 or more of any size that varies, and PyTorch runs it with 1 all the same.
    each("too small", [](Axis& axis, std::int64_t size) { axis.least = size <= 2 ? 1 : size; });
    each("too large", [](Axis& axis, std::int64_t size) { axis.most = size; });
    each("unmatched stride", [](Axis& axis, std::int64_t stride) { axis.stride = stride; });
    for (int number = 0; number < static_cast<int>(c10::ScalarType::Undefined); ++number) {
      const auto type = static_cast<c10::ScalarType>(number);
      if (checks.find(text("(at::k", c10::toString(type), ')')) != std::string_view::npos)
        type_ = type;
    }
    const std::string_view name = between(checks, "ConstantHandle ", ' ');
    std::string_view sizes = between(source, text("assert_size_stride(", name, ", {"), '}');
    for (std::size_t i = 0; !sizes.empty(); ++i) {
      const std::string_view size = sizes.substr(0, sizes.find(", "));
      axes_.resize(std::max(axes_.size(), i + 1));
      if (size.find('s') != std::string_view::npos) axes_[i].symbol = size;
      sizes.remove_prefix(std::min(size.size() + 2, sizes.size()));
    }
  }

  static std::string_view between(std::string_view words, std::string_view opening, char closing) {
    if (words.find(opening) == std::string_view::npos) return {};
    words.remove_prefix(words.find(opening) + opening.size());
    return words.substr(0, words.find(closing));
  }

  static std::int64_t next_number(std::string_view& rest) {
    rest.remove_prefix(std::min(rest.find_first_of("0123456789"), rest.size()));
    std::int64_t number = unlimited;
    rest.remove_prefix(std::from_chars(rest.data(), rest.data() + rest.size(), number).ptr -
                       rest.data());
    return number;
  }

  [[nodiscard]] bool has_strides(const at::Tensor& tensor) const {
    for (std::int64_t i = 0; i < tensor.dim(); ++i) {
      if (tensor.size(i) > 1 && axes_[i].stride.value_or(tensor.stride(i)) != tensor.stride(i))
        return false;
    }
    return true;
  }

  c10::ScalarType type_ = c10::ScalarType::Undefined;
  std::vector<Axis> axes_;
};

}  // namespace sconce::detail
