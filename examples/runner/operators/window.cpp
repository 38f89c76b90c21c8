#include "operators/window.hpp"

namespace runner {
namespace {

Shape spatial(const Shape& shape) { return {shape.begin() + 2, shape.end()}; }

Shape read_sizes(const Node& node, const char* key, const Shape& fallback, Index least) {
  Shape values = node.get_ints(key, fallback);
  if (values.empty()) values = fallback;
  require(values.size() == fallback.size(), key, " must have ", fallback.size(), " values");
  for (const Index value : values) {
    require(value >= least && value <= max_elements, key, " ", values, " is out of range");
  }
  return values;
}

void split_padding(Window& window, Index axis, Index total, bool extra_at_end) {
  window.pads_begin[axis] = std::max<Index>(extra_at_end ? total / 2 : total - total / 2, 0);
  window.pads_end[axis] = total - window.pads_begin[axis];
}

void size_forward(Window& window, const std::string& mode) {
  for (Index axis = 0; axis < count(window.input); ++axis) {
    const Index size = window.input[axis];
    const Index stride = window.strides[axis];
    const Index extent = (window.kernel[axis] - 1) * window.dilations[axis] + 1;
    if (mode == "SAME_UPPER" || mode == "SAME_LOWER") {
      const Index total = ((size + stride - 1) / stride - 1) * stride + extent - size;
      split_padding(window, axis, std::max<Index>(total, 0), mode == "SAME_UPPER");
    }
    const Index slack = size + window.pads_begin[axis] + window.pads_end[axis] - extent +
                        (window.ceil_mode ? stride - 1 : 0);
    require(slack >= 0, "the kernel ", window.kernel, " is larger than the padded input ",
            window.input);
    Index length = slack / stride + 1;
    if (window.ceil_mode && (length - 1) * stride >= size + window.pads_begin[axis]) --length;
    window.output.push_back(length);
  }
}

void size_transposed(Window& window, const std::string& mode, const Node& node) {
  const Index rank = count(window.input);
  const Shape extra = read_sizes(node, "output_padding", Shape(rank, 0), 0);
  Shape wanted = node.get_ints("output_shape");
  if (count(wanted) == rank + 2) wanted = spatial(wanted);
  require(wanted.empty() || count(wanted) == rank, "output_shape must have ", rank, " values");
  checked_size(wanted);
  window.output = window.input;
  for (Index axis = 0; axis < rank; ++axis) {
    const Index size = window.output[axis];
    const Index full = (size - 1) * window.strides[axis] +
                       (window.kernel[axis] - 1) * window.dilations[axis] + 1 + extra[axis];
    if (!wanted.empty()) {
      split_padding(window, axis, full - wanted[axis], mode == "SAME_UPPER");
    } else if (mode == "SAME_UPPER" || mode == "SAME_LOWER") {
      split_padding(window, axis, full - size * window.strides[axis], mode == "SAME_UPPER");
    }
    window.input[axis] = full - window.pads_begin[axis] - window.pads_end[axis];
    window.pads_end[axis] -= extra[axis];
  }
}

}  // namespace

Window window_of(const Node& node) {
  const Shape& x = node.input(0)->shape;
  require(count(x) >= 3, "the input's shape ", x, " has no spatial axis");
  const Index rank = count(x) - 2;
  Window window;
  window.input = spatial(x);
  Shape kernel = node.op.rfind("Global", 0) == 0 ? window.input : Shape(rank, 0);
  if (const Value* weights = node.input(1)) {
    require(weights->rank() == count(x), "the weights ", weights->shape, " do not fit the input ",
            x);
    kernel = spatial(weights->shape);
  }
  window.kernel = read_sizes(node, "kernel_shape", kernel, 1);
  checked_size(window.kernel);
  require(node.input(1) == nullptr || window.kernel == kernel,
          "kernel_shape differs from the weights' shape");
  window.strides = read_sizes(node, "strides", Shape(rank, 1), 1);
  window.dilations = read_sizes(node, "dilations", Shape(rank, 1), 1);

  std::string mode = node.get_text("auto_pad", "");
  if (mode == "NOTSET") mode.clear();
  const Shape pads =
      mode.empty() ? read_sizes(node, "pads", Shape(2 * rank, 0), 0) : Shape(2 * rank, 0);
  window.pads_begin.assign(pads.begin(), pads.begin() + rank);
  window.pads_end.assign(pads.begin() + rank, pads.end());
  window.ceil_mode = mode.empty() && node.is_set("ceil_mode");
  if (node.op == "ConvTranspose") {
    size_transposed(window, mode, node);
  } else {
    size_forward(window, mode);
    // Exporters write both, with pads that are zeros or repeat what auto_pad gives.
    Shape found = window.pads_begin;
    found.insert(found.end(), window.pads_end.begin(), window.pads_end.end());
    const Shape given = read_sizes(node, "pads", found, 0);
    require(given == found || given == Shape(2 * rank), "pads ", given, " contradict auto_pad ",
            mode);
  }
  return window;
}

bool Window::suits_library() const {
  const auto fits = [](Index size) { return size <= 1 << 24; };
  return input.size() <= 2 && all_of(kernel, fits) && all_of(strides, fits) &&
         all_of(dilations, fits);
}

}  // namespace runner
