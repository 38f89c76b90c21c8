#include "problem.hpp"
#include "qk/reference/binary.hpp"
#include "qk/reference/conv.hpp"
#include "qk/reference/convert.hpp"
#include "qk/reference/dense.hpp"
#include "qk/reference/pool.hpp"
#include "views.hpp"

namespace bench {

Bytes exact_output(const Problem& p) {
  namespace reference = qk::detail::reference;
  Bytes y(p.output_count());
  const Views v(p, y);
  const auto* weights = p.weights.data<std::int8_t>();
  const qk::ChannelQuantization scales{p.channel_scales};
  const reference::Stage stage{p.x_q, p.y_q, p.bias};
  switch (p.op) {
    case Op::dense:
      reference::qdense(v.x_matrix, weights, {p.output_channels, p.input_channels, scales}, stage,
                        v.y_matrix);
      break;
    case Op::conv:
      reference::qconv(
          v.x_image, weights,
          {p.output_channels, p.input_channels, p.window, scales, p.groups, qk::ConvLayout::ohwi},
          stage, v.y_image);
      break;
    case Op::add:
      reference::qadd(v.x_tensor, v.operand, v.y_tensor, {p.x_q, p.operand_q, p.y_q});
      break;
    case Op::mul:
      reference::qmul(v.x_tensor, v.operand, v.y_tensor, {p.x_q, p.operand_q, p.y_q});
      break;
    case Op::requantize:
      reference::requantize(v.x_tensor, v.y_tensor, {scales, p.y_q});
      break;
    case Op::quantize:
      reference::quantize(v.x_tensor, v.y_tensor, {p.y_q});
      break;
    case Op::global_average_pool:
      reference::global_average_pool(v.x_image, v.y_image, {p.x_q, p.y_q});
      break;
    case Op::max_pool:
      reference::max_pool(v.x_image, v.y_image, {p.window, p.x_q, p.y_q});
      break;
  }
  return y;
}

}  // namespace bench
