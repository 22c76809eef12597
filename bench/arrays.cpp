// Array operations, each beside the ATen call that a LibTorch user would write.

#include "pairs.hpp"

// Each states one expression of the square matrices a and b, or one for each side.
#define OPERATION(expression) \
  []([[maybe_unused]] const auto& a, [[maybe_unused]] const auto& b) { return expression; }
#define PAIR(name, ours, theirs) add(works, #name, OPERATION(ours), OPERATION(theirs))
#define SAME(name, both) PAIR(name, both, both)

namespace bench {
namespace {

using namespace sconce;
using torch::Tensor;

void add(Works& works, const std::string& name,
         HostArray (*ours)(const HostArray&, const HostArray&),
         Tensor (*theirs)(const Tensor&, const Tensor&)) {
  add_pair(works, "array/" + name, ours, theirs);
}

Tensor positions(const Tensor& a) { return torch::arange(a.size(0)).flip(0); }
HostArray positions(const HostArray& a) { return HostArray{positions(a.tensor())}; }

void add_elementwise(Works& works) {
  SAME(abs, a.abs());
  SAME(sign, a.sign());
  SAME(square, a.square());
  SAME(sqrt, a.sqrt());
  SAME(exp, a.exp());
  SAME(log, a.log());
  SAME(log2, a.log2());
  SAME(log10, a.log10());
  SAME(ceil, a.ceil());
  SAME(round, a.round());
  SAME(sin, a.sin());
  SAME(cos, a.cos());
  SAME(tan, a.tan());
  SAME(asin, a.asin());
  SAME(acos, a.acos());
  SAME(atan, a.atan());
  SAME(sinh, a.sinh());
  SAME(cosh, a.cosh());
  SAME(tanh, a.tanh());
  SAME(asinh, a.asinh());
  SAME(atanh, a.atanh());
  SAME(erf, a.erf());
  SAME(erfinv, a.erfinv());
  SAME(neg, a.neg());
  SAME(clone, a.clone());
  SAME(add, a.add(b));
  SAME(sub, a.sub(b));
  SAME(mul, a.mul(b));
  SAME(div, a.div(b));
  SAME(pow, a.pow(b));
  SAME(maximum, a.maximum(b));
  SAME(minimum, a.minimum(b));
  SAME(atan2, a.atan2(b));
  SAME(xlogy, a.xlogy(b));
  SAME(lt, a.lt(b));
  SAME(gt, a.gt(b));
  SAME(logical_and, a.logical_and(b));
  SAME(logical_or, a.logical_or(b));
  SAME(logical_xor, a.logical_xor(b > 0.5));
  SAME(scalar, a * 2 + b);
  SAME(eq, a.eq(a));
  PAIR(neq, a.neq(b), a.ne(b));
  PAIR(mod, a.mod(0.3), a.remainder(0.3));
  SAME(clip, a.clip(0.2, 0.8));
  PAIR(gammaln, (a + 1).gammaln(), (a + 1).lgamma());
  PAIR(to_degrees, a.to_degrees(), a.rad2deg());
  PAIR(where, where(a > b, a, b), torch::where(a > b, a, b));
  PAIR(to, a.to(DataType::float64), a.to(at::kDouble));
}

void add_reductions(Works& works) {
  SAME(sum, a.sum(1));
  SAME(mean, a.mean(1));
  SAME(all, a.all(1));
  SAME(any, a.any(1));
  SAME(argmax, a.argmax(1));
  SAME(argmin, a.argmin(1));
  SAME(cumsum, a.cumsum(1));
  SAME(cumprod, a.cumprod(1));
  SAME(softmax, a.softmax(1));
  SAME(log_softmax, a.log_softmax(1));
  PAIR(count_nonzero, a.count_nonzero(1), a.count_nonzero(c10::IntArrayRef{1}));
  SAME(prod, (a + 0.53).prod(1));
  PAIR(max, a.max(1), a.amax(1));
  PAIR(min, a.min(1), a.amin(1));
  PAIR(variance, a.variance(1), a.var(c10::IntArrayRef{1}));
  PAIR(norm, a.norm(2, 1), a.norm(2, 1));
  PAIR(median, a.median(1), std::get<0>(a.median(1)));
  PAIR(percentile, a.percentile(30, 1), a.quantile(0.3, 1));
  SAME(diff, a.diff());
  PAIR(normalize, a.normalize(), torch::nn::functional::normalize(a));
  PAIR(sort, a.sort(), std::get<0>(a.sort()));
  PAIR(argsort, a.argsort(), a.argsort(/*stable=*/true, -1));
  PAIR(top_k, a.top_k(5).values, std::get<0>(a.topk(5)));
  PAIR(unique, (a * 9).floor().unique().values,
       std::get<0>(at::_unique2((a * 9).floor(), true, true, true)));
}

void add_shapes(Works& works) {
  SAME(reshape, a.reshape({4, -1}));
  SAME(flatten, a.flatten());
  PAIR(expand_dims, a.expand_dims(1), a.unsqueeze(1));
  SAME(squeeze, a.squeeze());
  PAIR(transpose, a.transpose(), a.permute({1, 0}));
  PAIR(swap_axes, a.swap_axes(0, 1), a.transpose(0, 1));
  PAIR(broadcast, a.broadcast({2, a.size(0), a.size(1)}), a.expand({2, a.size(0), a.size(1)}));
  PAIR(repeat, a.repeat(0, 2), a.repeat_interleave(2, 0));
  SAME(tile, a.tile({2, 1}));
  SAME(flip, a.flip(1));
  PAIR(rotate90, a.rotate90(), a.rot90());
  PAIR(pad, a.pad({{1, 1}, {1, 1}}), torch::constant_pad_nd(a, {1, 1, 1, 1}));
  PAIR(split, a.split(4).back(), a.chunk(4).back());
  PAIR(concat, concat({a, b}), torch::cat({a, b}));
  PAIR(stack, stack({a, b}), torch::stack({a, b}));
  PAIR(text_index, a.get("1, 3:9:2"), a.index({1, torch::indexing::Slice{3, 9, 2}}));
  PAIR(typed_index, a.get(1), a.index({1}));
  PAIR(mask, a.get(b > 0.5), a.index({b > 0.5}));
  SAME(take, a.take(positions(a)));
  PAIR(gather, a.gather(positions(a).reshape({-1, 1}), 1),
       a.gather(1, positions(a).reshape({-1, 1})));
  PAIR(scatter, a.scatter(positions(a).reshape({-1, 1}), 2, 1),
       a.scatter(1, positions(a).reshape({-1, 1}), 2));
  SAME(nonzero, a.nonzero());
  PAIR(one_hot, positions(a).one_hot(1000), torch::one_hot(positions(a), 1000).to(at::kFloat));
  PAIR(sparse, a.to_sparse().to_dense(), a.to_sparse().to_dense());
}

void add_algebra(Works& works) {
  SAME(matmul, a.matmul(b));
  SAME(inverse, a.inverse());
  SAME(diagonal, a.diagonal());
  SAME(trace, a.trace());
  PAIR(fft, a.fft().real(), torch::real(torch::fft::fft(a)));
  PAIR(rfft, a.rfft().real(), torch::real(torch::fft::rfft(a)));
  PAIR(fft2, a.fft2().real(), torch::real(torch::fft::fft2(a)));
  PAIR(irfft, a.rfft().irfft(), torch::fft::irfft(torch::fft::rfft(a)));
}

void add_creation(Works& works) {
  PAIR(ones, ones(a.shape()), torch::ones(a.sizes()));
  PAIR(full_like, full_like(a, 2), torch::full_like(a, 2));
  PAIR(arange, arange(a.size()), torch::arange(a.numel()));
  PAIR(linspace, linspace(0, 1, a.size()), torch::linspace(0, 1, a.numel()));
  PAIR(eye, eye(a.size(0)), torch::eye(a.size(0)));
  PAIR(random_uniform, random_uniform(0, 1, a.shape()), torch::rand(a.sizes()));
  PAIR(random_normal, random_normal(0, 1, a.shape()), torch::randn(a.sizes()));
  PAIR(random_integer, random_integer(0, 9, a.shape()), torch::randint(9, a.sizes(), at::kLong));
  PAIR(random_permutation, random_permutation(a.size()), torch::randperm(a.numel()));
}

}  // namespace

void add_arrays(Works& works) {
  for (const auto group : {add_elementwise, add_reductions, add_shapes, add_algebra, add_creation})
    group(works);
}

}  // namespace bench
