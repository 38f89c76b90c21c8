// Constants get their types and shapes at once, but their data only in `finish`. So a model is
// refused for its shapes, or for the memory that its constants would take, before any is made.
#pragma once

#include "operators/site.hpp"

namespace runner {

class Folding {
 public:
  explicit Folding(Graph& graph) : graph_(graph) {}

  // Plans the node on these operands, which are constants, made or not. Returns its results.
  std::vector<Tensor> plan(const Node& node, const std::vector<Tensor>& operands);
  // The same, and its outputs become constants.
  void fold(Node& node, const std::vector<Tensor>& operands);
  // `besides` is bytes that the run is sure to need as well.
  void finish(Index besides = 0);

 private:
  struct Job {
    std::string label;
    std::vector<Step> steps;
    std::vector<std::shared_ptr<Buffer>> made;
    std::vector<Tensor> read;
  };
  void check_memory(Index besides);

  Graph& graph_;
  std::vector<Job> jobs_;
  std::vector<const Value*> results_;
};

}  // namespace runner
