// Reads models and tensors. Every error names the file.
#pragma once

#include <string>

#include "base/tensor.hpp"
#include "graph/graph.hpp"

namespace runner {

Graph load_model(const std::string& path);
Tensor load_tensor(const std::string& path);  // A .npy file or an ONNX TensorProto.
std::string encode_npy(const Tensor& tensor);

}  // namespace runner
