// A Problem in qk's terms, for the kernels and for their reference.
#pragma once

#include "problem.hpp"
#include "qk/core/views.hpp"

namespace bench {

struct Views {
  qk::ConstMatrix x_matrix;
  qk::Matrix y_matrix;
  qk::ConstImage x_image;
  qk::Image y_image;
  qk::ConstTensor x_tensor, operand;
  qk::Tensor y_tensor;

  Views(const Problem& p, Bytes& output);
};

}  // namespace bench
