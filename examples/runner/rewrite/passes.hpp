// The rewrites. Each is called on every node in order, and changes the graph if the node is the one
// that it looks for. Its comment shows the graph before and after.
#pragma once

#include "graph/graph.hpp"

namespace runner {

bool is_qoperator(const std::string& op);
void check_attributes(const Node& node, const std::string& known);  // As an Operator lists them.
void expand_qoperator(Graph& graph, Node& node);  // Checks the attributes of any node first.

void read_parameters(Graph& graph, Node& node);
void simplify_arithmetic(Graph& graph, Node& node);
void remove_no_op(Graph& graph, Node& node);
void merge_quantizers(Graph& graph);
void flip_negative_scales(Graph& graph, Node& node);
void sink_dequantize(Graph& graph, Node& node);
void sink_dequantize_past_qmul(Graph& graph, Node& node);
void hoist_quantize(Graph& graph, Node& node);
void lower_arithmetic(Graph& graph, Node& node);
void fold_constants(Graph& graph, bool codes);
void tabulate(Graph& graph);
void tabulate_pair(Graph& graph, Node& node);
void lower_layer(Graph& graph, Node& node);
void lower_exact_sums(Graph& graph, Node& node);
void fuse_dynamic_scale(Graph& graph, Node& node);
void lower_operator(Graph& graph, Node& node);
void lower_channelwise(Graph& graph, Node& node);
void fuse_affine(Graph& graph, Node& node);
void fuse_activation(Graph& graph, Node& node);
void fuse_quantize(Graph& graph, Node& node);
void fuse_table(Graph& graph, Node& node);
void fuse_residual(Graph& graph, Node& node);
void choose_rounding(Graph& graph, Node& node);
void explain_float(Graph& graph, Node& node);

}  // namespace runner
