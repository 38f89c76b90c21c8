// The calls of qk. Each file of this folder includes one operator's header, and is an example of
// its use. Shapes were checked when the graph was resolved.
#pragma once

#include "operators/site.hpp"

namespace runner {

struct KernelEntry {
  const char* name;  // Of its steps.
  void (*prepare)(Site&);
};
const KernelEntry& kernel_entry(Kernel kernel);

void prepare_average_pool_kernel(Site& site);
void prepare_binary_kernel(Site& site);
void prepare_channelwise_kernel(Site& site);
void prepare_conv_kernel(Site& site);
void prepare_dense_kernel(Site& site);
void prepare_dequantize_kernel(Site& site);
void prepare_interpolate_kernel(Site& site);
void prepare_lookup_kernel(Site& site);
void prepare_matmul_kernel(Site& site);
void prepare_mean_kernel(Site& site);
void prepare_pair_lookup_kernel(Site& site);
void prepare_quantize_kernel(Site& site);
void prepare_requantize_kernel(Site& site);
void prepare_softmax_kernel(Site& site);

// Rounds fixed-point values, in which `one` is a step of fusion.a, into a packed `y` at `offset`.
void requantize_row(const std::int32_t* values, Index size, float one, const Fusion& fusion,
                    const Tensor& y, Index offset);

// These two need no rewrite.
void prepare_dynamic_quantize_kernel(Site& site);
void prepare_max_pool_kernel(Site& site, const Shape& shape);

}  // namespace runner
