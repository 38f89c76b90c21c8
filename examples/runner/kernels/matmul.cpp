#include "kernels/bridge.hpp"
#include "kernels/kernels.hpp"
#include "qk/qmatmul.hpp"

namespace runner {

void prepare_matmul_kernel(Site& site) {
  const Fusion& fusion = site.node.fusion;
  Tensor a = matrix_operand(site, slot::x);
  Tensor b = matrix_operand(site, slot::weights);
  Shape shape = site.node.output()->shape;
  if (b.rank() == 1) {
    b = try_reshape(b, {b.size(), 1});
    shape.push_back(1);
  }
  if (a.rank() == 1) {
    a = with_rank(a, 2);
    shape.insert(shape.end() - 1, 1);
  }
  const Tensor y = try_reshape(declared_output(site), shape);
  const RuntimeQuant a_quant(site, fusion.a, slot::x_scale);
  const RuntimeQuant b_quant(site, fusion.b, slot::weights_scale);
  qk::MatmulParams fixed{{}, {}, whole(fusion.y)};
  fixed.rounding = fusion.rounding;
  if (!fusion.clamp.is_open()) fixed.activation = activation(fusion.clamp);
  if (!fusion.gain.empty()) fixed.gain = fusion.gain[0];

  site.workspace = checked(qk::matmul_workspace_size(a.shape, b.shape, site.options.threads));
  site.run([=](const qk::Context& context) {
    qk::MatmulParams params = fixed;
    params.a = a_quant.read();
    params.b = b_quant.read();
    check(qk::qmatmul(qk_tensor(a), qk_tensor(b), qk_tensor(y), params, context));
  });
}

}  // namespace runner
