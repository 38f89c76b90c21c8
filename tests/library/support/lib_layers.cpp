#include "support/lib.hpp"

namespace qk::test::lib {

Result<std::size_t> packed_dense_size(const DenseDesc& desc, const PackOptions& options) {
  return qk::packed_dense_size(desc, options);
}

Result<std::size_t> packed_conv_size(const ConvDesc& desc, const PackOptions& options) {
  return qk::packed_conv_size(desc, options);
}

Result<std::size_t> packed_conv_transpose_size(const ConvTransposeDesc& desc,
                                               const PackOptions& options) {
  return qk::packed_conv_transpose_size(desc, options);
}

Result<PackedWeights> pack_dense(ConstPointer weights, const DenseDesc& desc,
                                 const PackOptions& options) {
  return qk::pack_dense(weights, desc, options);
}

Result<PackedWeights> pack_dense_as(const char* algorithm, ConstPointer weights,
                                    const DenseDesc& desc, const PackOptions& options) {
  return detail::pack_dense_as(algorithm, weights, desc, options);
}

Result<PackedWeights> pack_conv(ConstPointer weights, const ConvDesc& desc,
                                const PackOptions& options) {
  return qk::pack_conv(weights, desc, options);
}

Result<PackedWeights> pack_conv_as(const char* algorithm, ConstPointer weights,
                                   const ConvDesc& desc, const PackOptions& options) {
  return detail::pack_conv_as(algorithm, weights, desc, options);
}

Result<PackedWeights> pack_conv_transpose(ConstPointer weights, const ConvTransposeDesc& desc,
                                          const PackOptions& options) {
  return qk::pack_conv_transpose(weights, desc, options);
}

Result<OutputStage> output_stage(Type type, const PackedWeights& weights,
                                 const ChannelQuantization& input, Quantization output, Bias bias,
                                 Activation activation, const StageOptions& options) {
  return qk::output_stage(type, weights, input, output, bias, activation, options);
}

Result<std::size_t> dense_workspace_size(const PackedWeights& weights, std::size_t rows,
                                         std::size_t concurrency) {
  return qk::dense_workspace_size(weights, rows, concurrency);
}

Result<std::size_t> conv_workspace_size(const PackedWeights& weights, std::size_t batch,
                                        Size2 input, std::size_t concurrency) {
  return qk::conv_workspace_size(weights, batch, input, concurrency);
}

Result<std::size_t> matmul_workspace_size(const Dims& a_shape, const Dims& b_shape,
                                          std::size_t concurrency) {
  return qk::matmul_workspace_size(a_shape, b_shape, concurrency);
}

Status qdense(const ConstMatrix& x, const PackedWeights& weights, const OutputStage& stage,
              const Matrix& y, const Context& context, const DenseExtras& extras) {
  return qk::qdense(x, weights, stage, y, context, extras);
}

Status qconv(const ConstImage& x, const PackedWeights& weights, const OutputStage& stage,
             const Image& y, const Context& context, const ConvExtras& extras) {
  return qk::qconv(x, weights, stage, y, context, extras);
}

Status qconv_transpose(const ConstImage& x, const PackedWeights& weights, const OutputStage& stage,
                       const Image& y, const Context& context, const ConvExtras& extras) {
  return qk::qconv_transpose(x, weights, stage, y, context, extras);
}

Status qmatmul(const ConstTensor& a, const ConstTensor& b, const Tensor& y,
               const MatmulParams& params, const Context& context) {
  return qk::qmatmul(a, b, y, params, context);
}

}  // namespace qk::test::lib
