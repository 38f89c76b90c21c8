// Reads models and tensors. Every error names the file.
#pragma once

#include <iosfwd>

#include "graph/graph.hpp"

namespace runner {

// What loading finds besides its result.
struct LoadLog {
  std::map<std::string, Index> files;  // All that were read, external data too, and their sizes.
  std::ostream* notes = nullptr;       // Told at once, since a note may explain a refusal.
  // Inputs that have an initializer, which the graph holds as constants. Each comes with the number
  // of the graph's inputs that the model lists before it.
  std::vector<std::pair<Index, Input>> optional_inputs;
};

Graph load_model(const std::string& path, LoadLog& log);
// A .npy file or an ONNX TensorProto. The result may be deferred.
Tensor open_tensor(const std::string& path, LoadLog& log);

inline Tensor load_tensor(const std::string& path, LoadLog log = {}) {
  return loaded(open_tensor(path, log));
}
std::string encode_npy(const Tensor& tensor);

}  // namespace runner
