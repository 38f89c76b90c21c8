// Element-wise operators on codes.
#include "base/rows.hpp"
#include "operators/bridge.hpp"
#include "qk/qadd.hpp"
#include "qk/qlookup.hpp"
#include "qk/qmul.hpp"

namespace runner {
namespace {

template <decltype(qk::qadd)* call>
void prepare_binary(Site& site) {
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
  site.run([=](const Context& context) {
    check(call(qk_tensor(a), qk_tensor(b), qk_tensor(y), params, context));
  });
}

}  // namespace

const Kernel Kernel::add("qadd", StepKind::integer, prepare_binary<qk::qadd>);
const Kernel Kernel::sub("qsub", StepKind::integer, prepare_binary<qk::qsub>);
const Kernel Kernel::mul("qmul", StepKind::integer, prepare_binary<qk::qmul>);

const Kernel Kernel::lookup("qlookup", StepKind::integer, [](Site& site) {
  const Shape order = site.preferred_order(site.input(0).shape);
  const Tensor x = permuted(site.input(0), order);
  const Tensor y = permuted(declared_output(site, order), order);
  qk::LookupTable table{qk_type(x.type), qk_type(y.type), {}, {}};
  std::copy(site.node.fusion.table.begin(), site.node.fusion.table.end(), table.bytes);
  site.run([=](const Context& context) {
    check(qk::qlookup(qk_tensor(x), table, qk_tensor(y), context));
  });
});

const Kernel Kernel::pair_lookup("pair_lookup", StepKind::integer, [](Site& site) {
  const Tensor a = site.input(0);
  const Tensor b = site.input(1);
  const Tensor y = declared_output(site, site.preferred_order(site.node.output()->shape));
  site.run([=, table = site.node.fusion.table](const Context&) {
    for (Rows rows{&y, &a, &b}; rows.next();) {
      for (Index i = 0; i < rows.length(); ++i) {
        const auto byte = [&](int tensor) -> auto& { return rows.at<std::uint8_t>(tensor, i); };
        byte(0) = table[byte(1) * 256 + byte(2)];
      }
    }
  });
});

}  // namespace runner
