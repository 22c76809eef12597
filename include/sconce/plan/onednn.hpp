#pragma once

// All use of LibTorch's private oneDNN operators stands here. They are looked up by name, so a
// LibTorch that lacks them still compiles.

#include <ATen/Context.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <cstdint>
#include <optional>
#include <sconce/plan/operations.hpp>
#include <sconce/plan/run.hpp>
#include <utility>
#include <vector>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace sconce::plan::onednn {

struct Operators {
  using Handle = std::optional<c10::OperatorHandle>;
  Handle pack = find("onednn::qconv_prepack", "", 9);
  Handle convolve = find("onednn::qconv2d_pointwise", "", 17);
  Handle convolve_and_add = find("onednn::qconv2d_pointwise", "binary", 22);

  static const Operators& get() {
    static const Operators operators;
    return operators;
  }

 private:
  /// A release whose operator takes other arguments counts as one without it.
  static Handle find(const char* name, const char* overload, std::size_t arguments) {
    const Handle found = c10::Dispatcher::singleton().findSchema({name, overload});
    return found && found->schema().arguments().size() == arguments ? found : std::nullopt;
  }
};

inline bool has_int8() {
  const Operators& all = Operators::get();
  return at::hasMKLDNN() && all.pack && all.convolve && all.convolve_and_add;
}

/// Whether the processor multiplies and adds bytes in one instruction, as VNNI does.
inline bool has_int8_instructions() {
#if defined(__x86_64__)
  // Through cpuid, as older compilers have no name for AVX-VNNI.
  static const bool found = [] {
    const auto has_bit = [](unsigned subleaf, std::size_t word, unsigned bit) {
      unsigned words[4] = {};
      __get_cpuid_count(7, subleaf, words, words + 1, words + 2, words + 3);
      return (words[word] >> bit & 1U) != 0;
    };
    const bool avx512_vnni = has_bit(0, 2, 11);
    const bool avx_vnni = has_bit(1, 0, 4);
    return avx512_vnni || avx_vnni;
  }();
  return found;
#else
  return true;
#endif
}

/// An int8 convolution of channels-last bytes.
class ByteConvolution {
 public:
  /// `weight` is int8, with a scale for each filter. It is packed for inputs like `example`.
  ByteConvolution(const Convolution& conv, const at::Tensor& weight, at::Tensor scales,
                  at::Tensor bias, const Value& example)
      : scales_{std::move(scales)},
        zeros_{scales_.new_zeros(scales_.sizes(), at::kLong)},
        bias_{std::move(bias)} {
    using Sizes = std::vector<std::int64_t>;
    const auto& [down, across] = conv.window;
    geometry_ = {Sizes{down.stride, across.stride}, Sizes{down.padding, across.padding},
                 Sizes{down.dilation, across.dilation}, conv.groups};
    weight_ =
        call(Operators::get().pack, {weight, scales_, example.bytes.scale, example.bytes.zero},
             {example.tensor.sizes()});
  }

  /// Gives float32 unless `out` has a scale. An addend must be bytes, and becomes the result.
  [[nodiscard]] Value run(const Value& x, const Value& addend, bool relu, ByteScale out) const {
    torch::jit::Stack before{x.tensor, x.bytes.scale, x.bytes.zero, weight_, scales_, zeros_};
    torch::jit::Stack after{out ? out.scale : 1.0, out.zero,
                            out ? c10::IValue{} : c10::IValue{at::kFloat}};
    const bool adds = addend.tensor.defined();
    if (adds) {
      before.emplace_back(addend.tensor);
      after.insert(after.end(), {addend.bytes.scale, addend.bytes.zero, "sum", 1.0});
    }
    before.emplace_back(bias_);
    after.insert(after.end(),
                 {relu ? "relu" : "none", c10::List<std::optional<c10::Scalar>>{}, ""});
    const Operators& all = Operators::get();
    return {call(adds ? all.convolve_and_add : all.convolve, std::move(before), after), out};
  }

 private:
  /// Each operator takes the geometry among its arguments.
  [[nodiscard]] at::Tensor call(const Operators::Handle& handle, torch::jit::Stack stack,
                                const torch::jit::Stack& after) const {
    if (!handle) detail::fail("int8: expected a LibTorch with oneDNN's operators");
    stack.insert(stack.end(), geometry_.begin(), geometry_.end());
    stack.insert(stack.end(), after.begin(), after.end());
    handle->callBoxed(stack);
    return std::move(stack.front()).toTensor();
  }

  at::Tensor weight_, scales_, zeros_, bias_;
  torch::jit::Stack geometry_;
};

}  // namespace sconce::plan::onednn
