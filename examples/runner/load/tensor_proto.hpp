#pragma once

#include <onnx/onnx-ml.pb.h>

#include "load/load.hpp"

namespace runner {

// Takes the bytes out of `proto`. External data must lie in the folder of the file at `path`.
Tensor take_tensor(onnx::TensorProto& proto, const std::string& path, LoadLog& log);

}  // namespace runner
