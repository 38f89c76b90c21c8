// qk's operators, compiled once. Tests call these, so that each test file does not compile the
// kernels again, and so that the same tests can be linked to kernels built with other flags.
#pragma once

#include <cstddef>
#include <cstdint>

#include "qk/qk.hpp"

namespace qk::test::lib {

using RealFunction = double (*)(double);

Result<std::size_t> packed_dense_size(const DenseDesc& desc, const PackOptions& options = {});
Result<std::size_t> packed_conv_size(const ConvDesc& desc, const PackOptions& options = {});
Result<std::size_t> packed_conv_transpose_size(const ConvTransposeDesc& desc,
                                               const PackOptions& options = {});
Result<PackedWeights> pack_dense(ConstPointer weights, const DenseDesc& desc,
                                 const PackOptions& options = {});
Result<PackedWeights> pack_dense_as(const char* algorithm, ConstPointer weights,
                                    const DenseDesc& desc, const PackOptions& options = {});
Result<PackedWeights> pack_conv(ConstPointer weights, const ConvDesc& desc,
                                const PackOptions& options = {});
Result<PackedWeights> pack_conv_as(const char* algorithm, ConstPointer weights,
                                   const ConvDesc& desc, const PackOptions& options = {});
Result<PackedWeights> pack_conv_transpose(ConstPointer weights, const ConvTransposeDesc& desc,
                                          const PackOptions& options = {});
Result<OutputStage> output_stage(Type type, const PackedWeights& weights,
                                 const ChannelQuantization& input, Quantization output,
                                 Bias bias = {}, Activation activation = {},
                                 const StageOptions& options = {});
Result<std::size_t> dense_workspace_size(const PackedWeights& weights, std::size_t rows,
                                         std::size_t concurrency = 1);
Result<std::size_t> conv_workspace_size(const PackedWeights& weights, std::size_t batch,
                                        Size2 input, std::size_t concurrency = 1);
Result<std::size_t> matmul_workspace_size(const Dims& a_shape, const Dims& b_shape,
                                          std::size_t concurrency = 1);
Status qdense(const ConstMatrix& x, const PackedWeights& weights, const OutputStage& stage,
              const Matrix& y, const Context& context = {}, const DenseExtras& extras = {});
Status qconv(const ConstImage& x, const PackedWeights& weights, const OutputStage& stage,
             const Image& y, const Context& context = {}, const ConvExtras& extras = {});
Status qconv_transpose(const ConstImage& x, const PackedWeights& weights, const OutputStage& stage,
                       const Image& y, const Context& context = {}, const ConvExtras& extras = {});
Status qmatmul(const ConstTensor& a, const ConstTensor& b, const Tensor& y,
               const MatmulParams& params, const Context& context = {});

Status qadd(const ConstTensor& a, const ConstTensor& b, const Tensor& y, const BinaryParams& params,
            const Context& context = {});
Status qsub(const ConstTensor& a, const ConstTensor& b, const Tensor& y, const BinaryParams& params,
            const Context& context = {});
Status qmul(const ConstTensor& a, const ConstTensor& b, const Tensor& y, const BinaryParams& params,
            const Context& context = {});
Status requantize(const ConstTensor& x, const Tensor& y, const RequantizeParams& params,
                  const Context& context = {});
Status quantize(const ConstTensor& x, const Tensor& y, const QuantizeParams& params,
                const Context& context = {});
Status dequantize(const ConstTensor& x, const Tensor& y, const QuantizeParams& params,
                  const Context& context = {});
Result<Quantization> quantize_dynamic(const ConstTensor& x, const Tensor& y,
                                      const Context& context = {});
Status quantize_dynamic_rows(const ConstMatrix& x, const Matrix& y, float* scales,
                             std::int32_t* zero_points, const Context& context = {});
Status max_pool(const ConstImage& x, const Image& y, const PoolParams& params,
                const Context& context = {});
Status average_pool(const ConstImage& x, const Image& y, const PoolParams& params,
                    const Context& context = {});
Status global_average_pool(const ConstImage& x, const Image& y, const UnaryParams& params,
                           const Context& context = {});
Result<LookupTable> lookup_table(Type x_type, Type y_type, const UnaryParams& params,
                                 RealFunction function);
Status qlookup(const ConstTensor& x, const LookupTable& table, const Tensor& y,
               const Context& context = {});
Status qsoftmax(const ConstTensor& x, const Tensor& y, const SoftmaxParams& params,
                const Context& context = {});

}  // namespace qk::test::lib
