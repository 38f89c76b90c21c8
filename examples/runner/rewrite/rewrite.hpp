// From the graph as it was saved to the graph as it runs.
#pragma once

#include "graph/graph.hpp"

namespace runner {

bool is_supported(const std::string& op);

struct Shapes {
  std::vector<std::string> notes;  // For the user.
  // Folds the constants that decide no shape. The graph then has its plain float meaning, and can
  // be planned.
  std::function<void()> make_constants;
};

// Checks every node, and finds all types and shapes from the inputs' data.
Shapes resolve_shapes(Graph& graph);
inline void resolve(Graph& graph) { resolve_shapes(graph).make_constants(); }

// Moves a resolved graph to the integer kernels. No result moves by more than a tie's rounding.
void rewrite(Graph& graph);

}  // namespace runner
