#include "kernels/bridge.hpp"
#include "kernels/kernels.hpp"
#include "qk/qadd.hpp"
#include "qk/qmul.hpp"

namespace runner {

void prepare_binary_kernel(Site& site) {
  const Fusion& fusion = site.node.fusion;
  const qk::BinaryParams params{whole(fusion.a), whole(fusion.b), whole(fusion.y),
                                activation(fusion.clamp), fusion.rounding};
  // The library is fastest along the last axis, so the axes are passed in memory order.
  const Shape order = site.preferred_order(site.node.output()->shape);
  const auto operand = [&](Index i) {
    return permuted(site.packed(with_rank(site.input(i), count(order)), order), order);
  };
  const Tensor a = operand(0);
  const Tensor b = operand(1);
  const Tensor y = permuted(declared_output(site, order), order);
  const auto call = site.node.kernel == Kernel::mul   ? qk::qmul
                    : site.node.kernel == Kernel::sub ? qk::qsub
                                                      : qk::qadd;
  site.run([=](const qk::Context& context) {
    check(call(qk_tensor(a), qk_tensor(b), qk_tensor(y), params, context));
  });
}

}  // namespace runner
