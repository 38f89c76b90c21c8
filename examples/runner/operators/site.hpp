// Each operator is one function of a Site. It checks its operands, declares its outputs, and says
// what to do at run time. The same function serves shape inference (the steps are dropped),
// constant folding (they run at once) and planning (they are kept).
#pragma once

#include "graph/graph.hpp"

namespace common {
class WeightCache;
}

namespace runner {

std::string text(StepKind kind);

using qk::Context;
using Action = std::function<void(const Context&)>;

struct Step {
  std::string op;
  std::string name;
  StepKind kind;
  std::vector<Action> actions;
  Tensor result;
  std::string label{};  // Names the node as the file does, for errors.
};

struct KernelOptions {
  std::size_t threads = 1;
  bool compact = false;
  common::WeightCache* cache = nullptr;
};

class Site {
 public:
  // Whether a constant that needs another type or layout gets it at once, or in a step.
  enum class Constants { convert, defer };

  // Runs the node's operator function. Operands that have data are constants.
  Site(const Node& prepared, std::vector<Tensor> operands, const KernelOptions& given = {},
       Constants constants = Constants::convert);

  const Node& node;
  const KernelOptions options;
  std::vector<Tensor> outputs;
  std::vector<Step> steps;
  std::vector<std::shared_ptr<Buffer>> buffers;  // New ones, which need memory before a run.
  std::size_t workspace = 0;                     // Bytes that the steps need in their context.
  std::string algorithm;                         // The library's choice, if it made one.

  bool has(Index i) {
    inputs_seen_ = std::max(inputs_seen_, i + 1);
    return i < count(inputs_) && inputs_[i];
  }
  const Tensor& input(Index i) {
    require(has(i), "input ", i, " is missing");
    return inputs_[i];
  }
  const Tensor& input(Index i, DType type) {
    require(input(i).type == type, "input ", i, " has the type ", input(i).type, ", not ", type);
    return inputs_[i];
  }

  Tensor temporary(DType type, const Shape& shape, const Shape& order = {});
  Tensor output(DType type, const Shape& shape, const Shape& order = {}) {
    return outputs.emplace_back(temporary(type, shape, order));
  }
  // For operators that work in any order: the one that the readers want, or else an input's.
  [[nodiscard]] Shape preferred_order(const Shape& shape) const;

  // Each returns its argument, or a view of it, if it can, and otherwise plans a copy.
  Tensor packed(const Tensor& tensor, const Shape& order = {});
  Tensor reshaped(const Tensor& tensor, const Shape& shape) {
    const Tensor view = try_reshape(tensor, shape);
    return view ? view : try_reshape(packed(tensor), shape);
  }
  Tensor cast(const Tensor& tensor, DType type);

  // A copy that only changes the layout. `result` is `to`, in the shape that its readers see.
  void reorder(const Tensor& to, const Tensor& from, const Tensor& result);
  void run(Action action);
  void run_copy(const Tensor& to, const Tensor& from);

 private:
  [[nodiscard]] bool converts_at_once(const Tensor& tensor) const;

  std::vector<Tensor> inputs_;
  Constants constants_;
  std::map<Index, const Tensor*>
      largest_;  // For each rank, among the inputs that do not broadcast.
  bool computes_floats_ = false;
  Index inputs_seen_ = 0;
  bool started_ = false;  // Whether the node's own step exists yet.
};

// Gives a site's buffers memory of their own, and runs its steps.
void run_now(const std::vector<Step>& steps, const std::vector<std::shared_ptr<Buffer>>& buffers);

// The outputs of a node whose operands all have data.
std::vector<Tensor> evaluate(const Node& node, std::vector<Tensor> operands);

}  // namespace runner
