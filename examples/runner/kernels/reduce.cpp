// Operators on codes that reduce along axes: pools, means and softmax.
#include "operators/bridge.hpp"
#include "qk/pool.hpp"
#include "qk/qsoftmax.hpp"

namespace runner {

const Kernel Kernel::average_pool("average_pool", StepKind::integer, [](Site& site) {
  const Fusion& fusion = site.node.fusion;
  const Window window = window_of(site.node);
  const qk::PoolParams params{qk_window(window), whole(fusion.a),
                              whole(fusion.y),   activation(fusion.clamp),
                              window.ceil_mode,  site.node.is_set("count_include_pad"),
                              fusion.rounding};
  const Tensor x = input_with_axis_last(site, 0);
  const Tensor y = output_with_axis_last(site);
  site.run([=](const Context& context) {
    check(qk::average_pool(qk_image(x), qk_image(y), params, context));
  });
});

// Any mean is the global average of [outer, reduced, inner], once the reduced axes are adjacent.
const Kernel Kernel::mean("global_average_pool", StepKind::integer, [](Site& site) {
  const Fusion& fusion = site.node.fusion;
  const Shape axes = reduced_axes(site.node);
  const auto is_kept = [&](Index axis) { return !contains(axes, axis); };
  Shape order = memory_order(site.input(0));
  const auto first = std::find_if_not(order.begin(), order.end(), is_kept);
  const Index begin = first - order.begin();
  Index end = begin;
  for (auto each = first; each != order.end(); ++each) {
    if (!is_kept(*each)) std::rotate(order.begin() + end++, each, each + 1);
  }
  Tensor x = permuted(site.packed(site.input(0), order), order);
  x = try_reshape(
      x, {product(x.shape, 0, begin), product(x.shape, begin, end), product(x.shape, end)});

  Shape shape = site.input(0).shape;
  for (const Index axis : axes) shape[axis] = 1;
  const Tensor result = site.temporary(site.node.output()->type, shape, order);
  const Tensor y = try_reshape(permuted(result, order), {x.shape[0], 1, x.shape[2]});
  site.outputs = {try_reshape(result, site.node.output()->shape)};

  qk::UnaryParams params{whole(fusion.a), whole(fusion.y), activation(fusion.clamp),
                         fusion.rounding};
  if (site.node.op == "ReduceSum") params.x.scale *= static_cast<float>(x.shape[1]);
  site.run([=](const Context& context) {
    check(qk::global_average_pool(qk_image(x), qk_image(y), params, context));
  });
});

const Kernel Kernel::softmax("qsoftmax", StepKind::integer, [](Site& site) {
  const Shape shape = softmax_shape(site.node);
  const Tensor x = site.reshaped(site.input(0), shape);
  const Tensor y = try_reshape(declared_output(site), shape);
  const qk::SoftmaxParams params{whole(site.node.fusion.a), whole(site.node.fusion.y), 1};
  site.run([=](const Context& context) {
    check(qk::qsoftmax(qk_tensor(x), qk_tensor(y), params, context));
  });
});

}  // namespace runner
