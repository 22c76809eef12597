// Compiles as it stands. With one MISTAKE_ macro defined it must not, and the first error must
// hold the text in that line's comment.
#include <sconce/sconce.hpp>

using namespace sconce;

namespace {

struct NoForward {};
struct MutableForward {
  NDArray<Cpu> forward(const NDArray<Cpu>& x, Context<Cpu>& /*ctx*/) { return last = x; }
  NDArray<Cpu> last;
};

[[maybe_unused]] void mistakes(NDArray<Cpu>& host, [[maybe_unused]] const NDArray<Cuda>& gpu,
                               [[maybe_unused]] Context<Cpu>& context,
                               [[maybe_unused]] Trainer<Cpu>& trainer,
                               [[maybe_unused]] const Predictor<Cpu>& predictor) {
  host += gpu.to(Cpu{});
#if defined(MISTAKE_ADD)  // on different devices; move the array with .to(device)
  host + gpu;
#elif defined(MISTAKE_ASSIGN)           // on different devices
  host = gpu;
#elif defined(MISTAKE_LIST)             // on different devices
  NDList{host, gpu};
#elif defined(MISTAKE_LAYER)            // on different devices
  Linear{1}.forward(gpu, context);
#elif defined(MISTAKE_LOSS)             // on different devices
  SoftmaxCrossEntropyLoss{}(gpu, host);
#elif defined(MISTAKE_TRAIN)            // on different devices
  host = trainer.forward(gpu).to(Cpu{});
#elif defined(MISTAKE_PREDICT)          // on different devices
  host = predictor.predict(gpu).to(Cpu{});
#elif defined(MISTAKE_SPAN)             // span() needs an array on the Cpu
  gpu.span<float>()[0] = 1;
#elif defined(MISTAKE_NO_FORWARD)       // a block must be copyable and have
  Sequential{Relu{}, NoForward{}};
#elif defined(MISTAKE_MUTABLE_FORWARD)  // Context<D>&) const
  Model{"m", MutableForward{}};
#elif defined(MISTAKE_TRANSLATOR)       // a translator needs the types Input and Output
  Predictor{Model{"m", Relu{}}, NoForward{}};
#elif defined(MISTAKE_RECORD)           // a record needs members data and labels
  DataLoader{std::vector<NoForward>{}}.begin();
#elif defined(MISTAKE_LISTENER)         // a listener needs one of
  TrainingConfig{SoftmaxCrossEntropyLoss{}}.add_listener(NoForward{});
#endif
}

}  // namespace
