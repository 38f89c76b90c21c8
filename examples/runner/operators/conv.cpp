// Convolution of floats or of integers. What float_conv does not take is a matrix product.
#include "operators/bridge.hpp"
#include "qk/float_conv.hpp"
#include "qk/float_matmul.hpp"

namespace runner {
namespace {

// The window slides over `image`, and each of its places has a row of `matrix`, which is
// [groups, places, channels]. A few places at a time, the pixels under them are copied to `patches`
// and multiplied. A transposed convolution multiplies first, and adds the patches to the image.
template <class T>
void convolve(const Window& window, bool transposed, const Tensor& image, const Tensor& weights,
              const Tensor& matrix, const Tensor& patches, const Context& context) {
  const Index groups = matrix.shape[0], width = image.shape.back() / groups;
  T *const pixels = image.data<T>(), *const copies = patches.data<T>();
  for (Index first = 0; first < matrix.shape[1]; first += patches.shape[1]) {
    const Index places = std::min(patches.shape[1], matrix.shape[1] - first);
    const Tensor rows = sliced(matrix, 1, first, places), some = sliced(patches, 1, 0, places);
    if (transposed) multiply_matrices(rows, weights, some, context);
    if (!transposed) std::fill_n(copies, patches.size(), 0);
    for (Index i = 0; i < places; ++i) {
      window.for_each_tap(first + i, [&](Index tap, Index source, float /*extent*/) {
        for (Index group = 0; group < groups; ++group) {
          T* pixel = pixels + (source * groups + group) * width;
          T* patch = copies + group * some.strides[0] + i * some.strides[1] + tap * width;
          transposed ? std::transform(pixel, pixel + width, patch, pixel, std::plus<T>{})
                     : std::copy_n(pixel, width, patch);
        }
      });
    }
    if (!transposed) multiply_matrices(some, weights, rows, context);
  }
}

void prepare_conv(Site& site) {
  const bool transposed = site.node.op == "ConvTranspose";
  Tensor x = factor(site, 0), w = factor(site, 1);
  const Window window = window_of(site.node);
  const Index groups = site.node.get_int("group", 1);
  require(groups > 0 && w.size() > 0 && w.shape[0] % groups == 0 &&
              x.shape[1] == (transposed ? w.shape[0] : w.shape[1] * groups),
          "the weights' shape ", w.shape, " with group ", groups, " does not fit the input ",
          x.shape);
  const Index channels = transposed ? w.shape[1] * groups : w.shape[0];
  Shape shape = transposed ? window.input : window.output;
  shape.insert(shape.begin(), {x.shape[0], channels});
  Shape order = with_axis_last(x.rank(), 1);
  const Tensor result = site.output(x.type, shape, order), y = permuted(result, order);
  x = site.packed(permuted(x, order));
  // The weights become [taps, inputs, outputs], or if transposed, [inputs, taps, outputs].
  if (!transposed) std::rotate(order.begin(), order.begin() + 1, order.end());
  w = site.packed(permuted(w, order));
  const Tensor bias =
      site.has(2) ? site.packed(site.reshaped(site.input(2, DType::f32), {channels})) : Tensor{};
  site.workspace = std::max(checked(qk::float_conv_workspace_size(site.options.threads)),
                            checked(qk::float_matmul_workspace_size(site.options.threads)));
  if (x.type == DType::f32 && !transposed && window.suits_library()) {
    return site.run([=](const Context& context) {
      const qk::FloatConvParams params{qk_window(window), unsigned_size(groups),
                                       bias ? bias.data<float>() : nullptr};
      if (y.size() > 0)
        check(qk::float_conv(qk_image(x), w.data<float>(), qk_image(y), params, context));
    });
  }
  const auto by_group = [&](const Tensor& tensor) {
    const Index width = tensor.shape.back();
    return permuted(try_reshape(tensor, {tensor.size() / width, groups, width / groups}),
                    {1, 0, 2});
  };
  const Tensor matrix = by_group(transposed ? x : y);
  const Index depth = w.size() / groups / matrix.shape[2];
  w = transposed ? try_reshape(w, {groups, matrix.shape[2], depth}) : by_group(w);
  const Index places = std::clamp<Index>((1 << 22) / (groups * depth), 1, 256);
  const Tensor patches = site.temporary(x.type, {groups, std::min(places, matrix.shape[1]), depth});
  if (transposed) site.run_copy(y, bias ? bias : scalar(0));
  const auto run = x.type == DType::f32 ? convolve<float> : convolve<std::uint32_t>;
  site.run([=](const Context& context) {
    run(window, transposed, transposed ? y : x, w, matrix, patches, context);
  });
  if (bias && !transposed)
    site.outputs = {
        arithmetic(site, "Add", result, try_reshape(bias, channel_shape(x.rank(), channels)))};
}

}  // namespace

Operators conv_operators() {
  const std::string shared = join(window_attributes, " group:int");
  return {{"Conv", prepare_conv, shared},
          {"ConvInteger", prepare_conv, shared},
          {"ConvTranspose", prepare_conv, shared + " output_padding:ints output_shape:ints"}};
}

}  // namespace runner
