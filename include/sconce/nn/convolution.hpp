#pragma once

#include <ATen/ops/convolution.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <sconce/nn/extent.hpp>
#include <sconce/nn/layer.hpp>
#include <sconce/plan/convolution_step.hpp>
#include <type_traits>
#include <vector>

namespace sconce {

template <std::size_t Rank>
struct ConvOptions {
  std::int64_t filters = 0;
  Extent<Rank> kernel = 0;
  Extent<Rank> stride = 1;
  Extent<Rank> padding = 0;
  /// Added to one side of a transposed convolution's output.
  Extent<Rank> output_padding = 0;
  Extent<Rank> dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
};

namespace detail {

enum class Direction : bool { forward, transposed };

template <Direction Kind, std::size_t Rank>
class Convolution : public Layer<Convolution<Kind, Rank>> {
 public:
  using LoweredType =
      std::conditional_t<Kind == Direction::forward && Rank == 2, Convolution, void>;

  explicit Convolution(const ConvOptions<Rank>& options)
      : Base{name},
        options_{checked(options)},
        weight_{ParameterType::weight, weight_shape(Shape::unknown)} {
    if (options.bias) bias_.emplace(ParameterType::bias, Shape{options.filters});
  }

  void visit(Visitor& visitor) {
    visitor("weight", weight_);
    visitor("bias", bias_);
  }

  template <Device D>
  void lower(const Pass& pass, plan::Operations& operations) const {
    operations.push_back(this->described(meaning(pass.values(weight_, &this->label()), pass),
                                         &plan::ConvolutionStep::take, pass));
  }

 private:
  using Base = Layer<Convolution>;
  friend Base;
  static constexpr bool transposed = Kind == Direction::transposed;
  static constexpr std::string_view name =
      transposed ? std::array{"ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"}[Rank - 1]
                 : std::array{"Conv1d", "Conv2d", "Conv3d"}[Rank - 1];

  static ConvOptions<Rank> checked(const ConvOptions<Rank>& options) {
    const OptionCheck check{name};
    check.positive("filters", static_cast<double>(options.filters));
    options.kernel.check(check, "kernel", 1);
    options.stride.check(check, "stride", 1);
    options.padding.check(check, "padding", 0);
    options.dilation.check(check, "dilation", 1);
    check.require(options.groups > 0 && options.filters % options.groups == 0, "groups",
                  "a divisor of filters", options.groups);
    for (std::size_t axis = 0; axis < Rank; ++axis) {
      const std::int64_t limit =
          transposed ? std::max(options.stride[axis], options.dilation[axis]) : 1;
      check.require(options.output_padding[axis] >= 0 && options.output_padding[axis] < limit,
                    "output_padding", transposed ? "less than the stride or the dilation" : "0",
                    Shape{options.output_padding.sizes()});
    }
    return options;
  }

  [[nodiscard]] Shape weight_shape(std::int64_t channels) const {
    c10::SmallVector<std::int64_t, 5> sizes{channels, options_.filters / options_.groups};
    if (!transposed)
      sizes = {options_.filters, channels < 0 ? channels : channels / options_.groups};
    sizes.append(options_.kernel.sizes().begin(), options_.kernel.sizes().end());
    return Shape{c10::IntArrayRef{sizes}};
  }

  [[nodiscard]] plan::Convolution meaning(const at::Tensor& weight, const Pass& pass) const {
    const auto& o = options_;
    return {
        weight, pass.values(bias_),
        plan::window_of(o.kernel.sizes(), o.stride.sizes(), o.padding.sizes(), o.dilation.sizes()),
        o.groups};
  }

  /// On a CPU, convolutions and the pooling after them run much faster with channels innermost.
  /// For a tiny one, the copy costs more than that saves.
  [[nodiscard]] at::Tensor in_fast_layout(const at::Tensor& input) const {
    constexpr std::int64_t tiny = 8192;
    const bool pays = input.is_cpu() && input.numel() * options_.filters > tiny;
    return pays ? input.to(c10::MemoryFormat::ChannelsLast) : input;
  }

  [[nodiscard]] at::Tensor compute(const at::Tensor& input, const Pass& pass) const {
    const std::int64_t groups = options_.groups;
    if (input.dim() != Rank + 2) this->expected(input, spatial_layout<Rank>);
    if (!weight_.initialized() && input.size(1) % groups != 0) {
      this->expected(input, "channels that divide into ", groups, " groups");
    }
    const at::Tensor& weight = pass.values(weight_, weight_shape(input.size(1)), &this->label());
    const std::int64_t channels = transposed ? weight.size(0) : weight.size(1) * groups;
    if (input.size(1) != channels) this->expected(input, channels, " input channels");
    check_precision(this->label(), input, weight);
    if (Rank == 2 && !transposed)
      return plan::reference(meaning(weight, pass), in_fast_layout(input));
    return at::convolution(input, weight, pass.values(bias_), options_.stride.sizes(),
                           options_.padding.sizes(), options_.dilation.sizes(), transposed,
                           options_.output_padding.sizes(), groups);
  }

  ConvOptions<Rank> options_;
  Parameter weight_;
  std::optional<Parameter> bias_;
};

}  // namespace detail

/// (B, channels, ...) to (B, filters, ...). The weight is (filters, channels / groups, kernel...).
using Conv1d = detail::Convolution<detail::Direction::forward, 1>;
using Conv2d = detail::Convolution<detail::Direction::forward, 2>;
using Conv3d = detail::Convolution<detail::Direction::forward, 3>;

/// A convolution's gradient, which enlarges. The weight is (channels, filters / groups, kernel...).
using ConvTranspose1d = detail::Convolution<detail::Direction::transposed, 1>;
using ConvTranspose2d = detail::Convolution<detail::Direction::transposed, 2>;
using ConvTranspose3d = detail::Convolution<detail::Direction::transposed, 3>;

}  // namespace sconce
