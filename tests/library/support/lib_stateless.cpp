#include "support/lib.hpp"

namespace qk::test::lib {

Status qadd(const ConstTensor& a, const ConstTensor& b, const Tensor& y, const BinaryParams& params,
            const Context& context) {
  return qk::qadd(a, b, y, params, context);
}

Status qsub(const ConstTensor& a, const ConstTensor& b, const Tensor& y, const BinaryParams& params,
            const Context& context) {
  return qk::qsub(a, b, y, params, context);
}

Status qmul(const ConstTensor& a, const ConstTensor& b, const Tensor& y, const BinaryParams& params,
            const Context& context) {
  return qk::qmul(a, b, y, params, context);
}

Status requantize(const ConstTensor& x, const Tensor& y, const RequantizeParams& params,
                  const Context& context) {
  return qk::requantize(x, y, params, context);
}

Status quantize(const ConstTensor& x, const Tensor& y, const QuantizeParams& params,
                const Context& context) {
  return qk::quantize(x, y, params, context);
}

Status dequantize(const ConstTensor& x, const Tensor& y, const QuantizeParams& params,
                  const Context& context) {
  return qk::dequantize(x, y, params, context);
}

Result<Quantization> quantize_dynamic(const ConstTensor& x, const Tensor& y,
                                      const Context& context) {
  return qk::quantize_dynamic(x, y, context);
}

Status quantize_dynamic_rows(const ConstMatrix& x, const Matrix& y, float* scales,
                             std::int32_t* zero_points, const Context& context) {
  return qk::quantize_dynamic_rows(x, y, scales, zero_points, context);
}

Status max_pool(const ConstImage& x, const Image& y, const PoolParams& params,
                const Context& context) {
  return qk::max_pool(x, y, params, context);
}

Status average_pool(const ConstImage& x, const Image& y, const PoolParams& params,
                    const Context& context) {
  return qk::average_pool(x, y, params, context);
}

Status global_average_pool(const ConstImage& x, const Image& y, const UnaryParams& params,
                           const Context& context) {
  return qk::global_average_pool(x, y, params, context);
}

Result<LookupTable> lookup_table(Type x_type, Type y_type, const UnaryParams& params,
                                 RealFunction function) {
  return qk::lookup_table(x_type, y_type, params, function);
}

Status qlookup(const ConstTensor& x, const LookupTable& table, const Tensor& y,
               const Context& context) {
  return qk::qlookup(x, table, y, context);
}

Status qsoftmax(const ConstTensor& x, const Tensor& y, const SoftmaxParams& params,
                const Context& context) {
  return qk::qsoftmax(x, y, params, context);
}

}  // namespace qk::test::lib
