#include "kernels/kernels.hpp"

namespace runner {

const KernelEntry& kernel_entry(Kernel kernel) {
  static const std::map<Kernel, KernelEntry> table{
      {Kernel::quantize, {"quantize", prepare_quantize_kernel}},
      {Kernel::dequantize, {"dequantize", prepare_dequantize_kernel}},
      {Kernel::requantize, {"requantize", prepare_requantize_kernel}},
      {Kernel::dense, {"qdense", prepare_dense_kernel}},
      {Kernel::conv, {"qconv", prepare_conv_kernel}},
      {Kernel::conv_transpose, {"qconv_transpose", prepare_conv_kernel}},
      {Kernel::channelwise, {"channelwise", prepare_channelwise_kernel}},
      {Kernel::matmul, {"qmatmul", prepare_matmul_kernel}},
      {Kernel::add, {"qadd", prepare_binary_kernel}},
      {Kernel::sub, {"qsub", prepare_binary_kernel}},
      {Kernel::mul, {"qmul", prepare_binary_kernel}},
      {Kernel::average_pool, {"average_pool", prepare_average_pool_kernel}},
      {Kernel::mean, {"global_average_pool", prepare_mean_kernel}},
      {Kernel::softmax, {"qsoftmax", prepare_softmax_kernel}},
      {Kernel::interpolate, {"interpolate", prepare_interpolate_kernel}},
      {Kernel::lookup, {"qlookup", prepare_lookup_kernel}},
      {Kernel::pair_lookup, {"pair_lookup", prepare_pair_lookup_kernel}}};
  return table.at(kernel);
}

}  // namespace runner
