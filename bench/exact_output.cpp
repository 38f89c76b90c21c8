#include "arguments.hpp"
#include "block_layers.hpp"
#include "float_products.hpp"
#include "float_rows.hpp"
#include "problem.hpp"
#include "qk/reference/reference.hpp"

namespace bench {

Bytes exact_output(const Problem& p) {
  namespace reference = qk::detail::reference;
  Bytes y(p.output_bytes());
  const Arguments a(p, y);
  const auto* weights = p.weights.data<std::int8_t>();
  const reference::Stage stage{p.x_q, p.y_q, p.bias, {}, a.stage};
  switch (p.op) {
    case Op::dense:
      reference::qdense(a.x_matrix, weights, a.dense, stage, a.y_matrix, a.dense_extras);
      break;
    case Op::conv:
      reference::qconv(a.x_image, weights, a.conv, stage, a.y_image, a.conv_extras);
      break;
    case Op::conv_transpose:
      reference::qconv_transpose(a.x_image, weights, {a.conv}, stage, a.y_image, a.conv_extras);
      break;
    case Op::matmul:
      reference::qmatmul(a.x_tensor, a.operand, a.y_tensor, a.matmul);
      break;
    case Op::add:
      reference::qadd(a.x_tensor, a.operand, a.y_tensor, a.binary);
      break;
    case Op::mul:
      reference::qmul(a.x_tensor, a.operand, a.y_tensor, a.binary);
      break;
    case Op::requantize:
      reference::requantize(a.x_tensor, a.y_tensor, {{p.channel_scales}, p.y_q});
      break;
    case Op::quantize:
      reference::quantize(a.x_tensor, a.y_tensor, a.convert);
      break;
    case Op::dequantize:
      reference::dequantize(a.x_tensor, a.y_tensor, a.convert);
      break;
    case Op::quantize_rows:
      reference::quantize_dynamic_rows(a.x_matrix, a.y_matrix, a.row_scales, a.row_zero_points);
      break;
    case Op::softmax:
      reference::qsoftmax(a.x_tensor, a.y_tensor, a.softmax);
      break;
    case Op::global_average_pool:
      reference::global_average_pool(a.x_image, a.y_image, {p.x_q, p.y_q});
      break;
    case Op::average_pool:
      reference::average_pool(a.x_image, a.y_image, a.pool);
      break;
    case Op::max_pool:
      reference::max_pool(a.x_image, a.y_image, a.pool);
      break;
    case Op::floats:
      run_float_rows(p, y, nullptr);
      break;
    case Op::block_dense:
      exact_block_dense(p, y);
      break;
    case Op::float_matmul:
    case Op::float_conv:
    case Op::attention:
      exact_float_product(p, y);
      break;
    case Op::read:
      break;
  }
  if (p.apart && p.has_float_step()) {
    run_float_step(p, a.y_tensor, a.y_tensor, nullptr);
  } else if (p.apart && p.step == Step::residual) {
    reference::qadd(a.y_tensor, a.operand, a.y_tensor, a.binary);
  } else if (p.apart) {
    reference::qlookup(a.y_tensor, a.table, a.y_tensor);
  }
  return y;
}

}  // namespace bench
