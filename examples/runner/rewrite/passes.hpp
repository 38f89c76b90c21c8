// The rewrites. Each is called on every node in order, and changes the graph if the node is the one
// that it looks for. Its comment shows the graph before and after.
#pragma once

#include "rewrite/match.hpp"

namespace runner {

bool is_qoperator(const std::string& op);
void expand_qoperator(Graph& graph, Node& node);  // Checks the attributes of any node first.

using Pass = void(Graph& graph, Node& node);
Pass lower_blocks, widen_nibbles, read_parameters, simplify_arithmetic, remove_no_op,
    flip_negative_scales;
Pass sink_dequantize, sink_dequantize_past_qmul, hoist_quantize, tabulate_pair;
Pass lower_arithmetic, lower_layer, lower_exact_sums, lower_operator, lower_channelwise;
Pass recognize_function, recognize_norm, recognize_attention;
Pass fuse_dynamic_scale, fuse_affine, fuse_activation, fuse_quantize, fuse_table, fuse_residual;
Pass fuse_float_step, fuse_norm_inputs, fuse_smoothing;
Pass quantize_by_rows, choose_rounding;

// These see the whole graph.
void merge_quantizers(Graph& graph);
void fold_constants(Graph& graph, bool codes);
void tabulate(Graph& graph);

}  // namespace runner
