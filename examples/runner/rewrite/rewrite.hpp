// From the graph as it was saved to the graph as it runs.
#pragma once

#include "graph/graph.hpp"

namespace runner {

bool is_supported(const std::string& op);

// Checks every node, finds all types and shapes from the inputs' data, and folds constants.
// The graph then has its plain float meaning, and can be planned. Returns notes for the user.
std::vector<std::string> resolve(Graph& graph);

// Moves a resolved graph to the integer kernels. No result moves by more than a tie's rounding.
void rewrite(Graph& graph);

}  // namespace runner
