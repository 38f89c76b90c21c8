// A graph turned into steps with all their memory in place, and its execution.
#pragma once

#include "operators/site.hpp"

namespace runner {

struct PlanOptions {
  KernelOptions kernels;
  bool explain = false;
};

struct Plan {
  std::vector<Step> steps;
  std::vector<Tensor> outputs;                  // In the graph's order, and valid after a run.
  std::vector<std::string> explanation;         // A line for each step and each view.
  std::map<std::string, Index> reasons;         // How many steps the explanation gives each for.
  double multiplies = 0, float_multiplies = 0;  // Of convolutions and matrix products.
  Index arena_size = 0;
  qk::Memory workspace;
  std::unique_ptr<char[]> memory;  // The arena, then the workspace.
};

// Takes a resolved graph, and frees each weight as soon as it is packed.
Plan make_plan(Graph graph, const PlanOptions& options = {});

// `after_step` gets each step's index, while the step's result is still intact.
void execute(const Plan& plan, const qk::ParallelFor& parallel = {},
             const std::function<void(Index)>& after_step = {});

}  // namespace runner
