// A Problem in qk's terms, for the kernels and for their reference.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

#include "problem.hpp"
#include "qk/qk.hpp"

namespace bench {

inline void require_ok(const qk::Status& status) {
  if (!status.ok()) throw std::runtime_error(std::string("qk: ") + status.message());
}

template <class T>
T value_of(qk::Result<T> result) {
  require_ok(result.status());
  return *std::move(result);
}

// It points into the problem, the output and itself.
struct Arguments {
  qk::ConstMatrix x_matrix;
  qk::Matrix y_matrix;
  qk::ConstImage x_image;
  qk::Image y_image;
  qk::ConstTensor x_tensor, operand;
  qk::Tensor y_tensor;
  float* row_scales = nullptr;
  std::int32_t* row_zero_points = nullptr;

  qk::DenseDesc dense;
  qk::ConvDesc conv;
  qk::StageOptions stage;
  qk::DenseExtras dense_extras;
  qk::ConvExtras conv_extras;
  qk::ResidualAdd residual;
  qk::LookupTable table;  // Of the sigmoid, or of the slope as a call of its own.

  qk::BinaryParams binary;  // Of add and mul, or of the residual as a call of its own.
  qk::MatmulParams matmul;
  qk::QuantizeParams convert;
  qk::SoftmaxParams softmax;
  qk::PoolParams pool;

  Arguments(const Problem& p, Bytes& output);
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;

 private:
  void view_tensors(const Problem& p, Bytes& output);
  void describe_float_step(const Problem& p);
  void describe_step(const Problem& p);
};

}  // namespace bench
