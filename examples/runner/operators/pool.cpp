// Pooling of floats, and of codes where the library has no kernel.
#include <cmath>

#include "operators/loops.hpp"
#include "qk/pool.hpp"

namespace runner {
namespace {

// Both tensors have their channels last in memory.
template <class T>
void pool(const Window& window, const Tensor& x, const Tensor& y, bool is_max, bool count_padding,
          const Context& context) {
  T start = std::numeric_limits<T>::lowest();
  if constexpr (std::is_same_v<T, float>) start = is_max ? -INFINITY : 0;
  const Index channels = y.shape[1];
  run_tasks(context, y.size() / std::max<Index>(channels, 1), x.size(),
            [&, image = x.data<T>(), result = y.data<T>()](Index pixel) {
              T* to = std::fill_n(result + pixel * channels, channels, start) - channels;
              float size = 0;
              window.for_each_tap(pixel, [&](Index /*tap*/, Index source, float extent) {
                const auto take = [&](auto join) {
                  std::transform(to, to + channels, image + source * channels, to, join);
                };
                is_max ? take([](T a, T b) { return std::max(a, b); }) : take(std::plus<T>{});
                size = count_padding ? extent : size + 1;
              });
              for (Index c = 0; !is_max && c < channels; ++c)
                to[c] = static_cast<T>(to[c] / std::max(size, 1.0F));
            });
}

void prepare_pool(Site& site) {
  const bool is_max = site.node.op != "AveragePool";
  const Tensor& input =
      is_max && is_8bit(site.input(0).type) ? site.input(0) : site.input(0, DType::f32);
  const Window window = window_of(site.node);
  Shape shape = window.output;
  shape.insert(shape.begin(), {input.shape[0], input.shape[1]});
  const Shape order = with_axis_last(input.rank(), 1);
  const Tensor x = site.packed(input, order), y = site.output(x.type, shape, order);
  if (is_8bit(x.type) && window.suits_library()) {
    return site.run(
        [=, from = permuted(x, order), to = permuted(y, order)](const Context& context) {
          const qk::PoolParams params{qk_window(window), {}, {}, {}, window.ceil_mode};
          check(qk::max_pool(qk_image(from), qk_image(to), params, context));
        });
  }
  const bool count_padding = site.node.is_set("count_include_pad");
  const auto run = x.type == DType::f32  ? pool<float>
                   : x.type == DType::u8 ? pool<std::uint8_t>
                                         : pool<std::int8_t>;
  site.run([=](const Context& context) { run(window, x, y, is_max, count_padding, context); });
}

}  // namespace

Operators pool_operators() {
  const std::string shared = join(window_attributes, " ceil_mode:0|1");
  return {{"AveragePool", prepare_pool, shared + " count_include_pad:0|1"},
          {"GlobalMaxPool", prepare_pool},
          {"MaxPool", prepare_pool, shared + " storage_order:0|1"}};
}

}  // namespace runner
