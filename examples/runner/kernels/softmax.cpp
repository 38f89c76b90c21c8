#include "kernels/bridge.hpp"
#include "kernels/kernels.hpp"
#include "operators/operators.hpp"
#include "qk/qsoftmax.hpp"

namespace runner {

void prepare_softmax_kernel(Site& site) {
  const Shape shape = softmax_shape(site.node);
  const Tensor x = site.reshaped(site.input(0), shape);
  const Tensor y = try_reshape(declared_output(site), shape);
  const qk::SoftmaxParams params{whole(site.node.fusion.a), whole(site.node.fusion.y), 1};
  site.run([=](const qk::Context& context) {
    check(qk::qsoftmax(qk_tensor(x), qk_tensor(y), params, context));
  });
}

}  // namespace runner
