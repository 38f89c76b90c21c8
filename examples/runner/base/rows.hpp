// Walks several strided tensors in step, in the longest rows that they have in common.
#pragma once

#include <initializer_list>

#include "base/tensor.hpp"

namespace runner {

class Rows {
 public:
  // The first tensor gives the shape and the order of the walk. Up to three more broadcast to it.
  Rows(std::initializer_list<const Tensor*> tensors);

  // Moves to the first row, and then to each later one.
  bool next() {
    if (!started_) {
      started_ = true;
      return !empty_;
    }
    for (int place = 1; place < rank_; ++place) {
      Axis& axis = axes_[place];
      const Index move = axis.position + 1 < axis.length ? 1 : -axis.position;
      axis.position += move;
      for (int i = 0; i < max_tensors; ++i) offsets_[i] += move * axis.strides[i];
      if (move == 1) return true;
    }
    return false;
  }
  [[nodiscard]] Index length() const { return axes_[0].length; }
  [[nodiscard]] Index stride(int tensor) const { return axes_[0].strides[tensor]; }
  template <class T>
  [[nodiscard]] T* row(int tensor) const {
    return reinterpret_cast<T*>(bases_[tensor]) + offsets_[tensor];
  }
  template <class T>
  [[nodiscard]] T& at(int tensor, Index i) const {
    return row<T>(tensor)[i * stride(tensor)];
  }

 private:
  static constexpr int max_tensors = 4;
  struct Axis {
    Index length = 1;
    Index position = 0;
    Index strides[max_tensors] = {};
  };
  Axis axes_[max_rank];  // The fastest first.
  int rank_ = 0;
  char* bases_[max_tensors] = {};
  Index offsets_[max_tensors] = {};
  bool empty_;
  bool started_ = false;
};

}  // namespace runner
