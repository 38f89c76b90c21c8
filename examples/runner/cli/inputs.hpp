#pragma once

#include <string>
#include <vector>

#include "cli/options.hpp"
#include "graph/graph.hpp"

namespace runner {

// Gives each of the graph's inputs its data, from files or at random. Returns notes for the user.
std::vector<std::string> bind_inputs(Graph& graph, const Options& options);

}  // namespace runner
