#include "base/rows.hpp"
#include "kernels/bridge.hpp"
#include "kernels/kernels.hpp"
#include "qk/qlookup.hpp"

namespace runner {

void prepare_lookup_kernel(Site& site) {
  const Shape order = site.preferred_order(site.input(0).shape);
  const Tensor x = permuted(site.input(0), order);
  const Tensor y = permuted(declared_output(site, order), order);
  qk::LookupTable table{qk_type(x.type), qk_type(y.type), {}, {}};
  std::copy(site.node.fusion.table.begin(), site.node.fusion.table.end(), table.bytes);
  site.run([=](const qk::Context& context) {
    check(qk::qlookup(qk_tensor(x), table, qk_tensor(y), context));
  });
}

void prepare_pair_lookup_kernel(Site& site) {
  const Tensor a = site.input(0);
  const Tensor b = site.input(1);
  const Tensor y = declared_output(site, site.preferred_order(site.node.output()->shape));
  site.run([=, table = site.node.fusion.table](const qk::Context&) {
    for (Rows rows{&y, &a, &b}; rows.next();) {
      for (Index i = 0; i < rows.length(); ++i) {
        const auto byte = [&](int tensor) -> auto& { return rows.at<std::uint8_t>(tensor, i); };
        byte(0) = table[byte(1) * 256 + byte(2)];
      }
    }
  });
}

}  // namespace runner
