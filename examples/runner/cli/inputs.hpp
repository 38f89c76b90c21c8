#pragma once

#include "cli/command.hpp"
#include "load/load.hpp"

namespace runner {

struct Binding {
  std::vector<std::string> notes;
  std::string advice;  // For an error about shapes, if an input's shape was a guess.
};

// Gives each of the graph's inputs its data, from files or at random. The data may be deferred.
Binding bind_inputs(Graph& graph, const Options& options, LoadLog& log);

}  // namespace runner
