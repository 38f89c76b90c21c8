// Pooling of floats, and of codes where the library has no kernel.
#include <cmath>

#include "kernels/kernels.hpp"
#include "operators/operators.hpp"
#include "operators/window.hpp"

namespace runner {
namespace {

struct Patch {
  Shape pixels{0};  // Of the input.
  float padded_size = 1;
};

// What lies under one output pixel. The padding is only counted, since it may be vast.
Patch patch_at(const Window& window, Index pixel) {
  Patch patch;
  for (Index axis = 0; axis < count(window.input); ++axis) {
    const Index place = pixel / product(window.output, axis + 1) % window.output[axis];
    const Index start = place * window.strides[axis] - window.pads_begin[axis];
    const Index step = window.dilations[axis];
    const auto taps_before = [&](Index end) {
      return std::clamp<Index>((end - start + step - 1) / step, 0, window.kernel[axis]);
    };
    Shape finer;
    for (const Index outer : patch.pixels) {
      for (Index tap = taps_before(0), end = taps_before(window.input[axis]); tap < end; ++tap)
        finer.push_back(outer * window.input[axis] + start + tap * step);
    }
    patch.pixels = std::move(finer);
    patch.padded_size *=
        static_cast<float>(taps_before(window.input[axis] + window.pads_end[axis]));
  }
  return patch;
}

template <class T>
void pool(const Window& window, const Tensor& x, const Tensor& y, bool is_max, bool count_padding) {
  const Index area = product(window.input);
  const Index pixels = product(window.output);
  for (Index pixel = 0; pixel < pixels; ++pixel) {
    const Patch patch = patch_at(window, pixel);
    const float size = count_padding ? patch.padded_size : static_cast<float>(patch.pixels.size());
    const T* from = x.data<T>();
    T* to = y.data<T>();
    for (Index plane = 0; plane < x.shape[0] * x.shape[1]; ++plane, from += area, to += pixels) {
      T result = std::numeric_limits<T>::lowest();
      if constexpr (std::is_same_v<T, float>) result = is_max ? -INFINITY : 0;
      for (const Index at : patch.pixels)
        result = is_max ? std::max(result, from[at]) : static_cast<T>(result + from[at]);
      to[pixel] = is_max ? result : static_cast<T>(result / std::max(size, 1.0F));
    }
  }
}

void prepare_pool(Site& site) {
  const bool is_max = site.node.op != "AveragePool";
  const Tensor& input =
      is_max && is_8bit(site.input(0).type) ? site.input(0) : site.input(0, DType::f32);
  const Window window = window_of(site.node);
  Shape shape = window.output;
  shape.insert(shape.begin(), {input.shape[0], input.shape[1]});
  if (is_8bit(input.type) && window.suits_library()) return prepare_max_pool_kernel(site, shape);

  const Tensor x = site.packed(input);
  const Tensor y = site.output(x.type, shape);
  const bool count_padding = site.node.get_int("count_include_pad") != 0;
  const auto run = x.type == DType::f32  ? pool<float>
                   : x.type == DType::u8 ? pool<std::uint8_t>
                                         : pool<std::int8_t>;
  site.run([=](const qk::Context&) { run(window, x, y, is_max, count_padding); });
}

}  // namespace

Operators pool_operators() {
  const std::string shared = join(window_attributes, " ceil_mode:0|1");
  return {{"AveragePool", prepare_pool, shared + " count_include_pad:0|1"},
          {"GlobalMaxPool", prepare_pool},
          {"MaxPool", prepare_pool, shared + " storage_order:0|1"}};
}

}  // namespace runner
