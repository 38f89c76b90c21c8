// Views of temporaries. check_dangling.cmake compiles this, and expects a warning on each line that
// names the compiler, and on no other.
#include <array>
#include <cstdint>
#include <qk/output_stage.hpp>
#include <qk/quantize.hpp>
#include <qk/thread_pool.hpp>
#include <vector>

std::vector<float> scales();
std::array<std::int32_t, 2> zeros();
qk::Status status();
qk::Result<qk::PackedWeights> packed();
template <class... Values>
void use(const Values&...);

struct Span {
  using value_type = float;
  [[nodiscard]] const float* data() const;
  [[nodiscard]] std::size_t size() const;
};

// clang-format off
void wrong(qk::ChannelQuantization& kept, qk::StageOptions& options, qk::Bias& bias) {
  const qk::ChannelQuantization a = {scales()};      // Clang
  const qk::ChannelQuantization b{1.0F, zeros()};    // Clang
  const qk::PerChannel<float> c = scales();          // Clang
  const qk::StageOptions d{{}, nullptr, scales()};   // Clang
  const qk::QuantizeParams e{{scales()}};            // Clang
  const qk::ChannelFixedPoint f{zeros(), 0};         // Clang
  const qk::Bias g = scales();                       // Clang
  const qk::Status& h = packed().status();           // Clang
  const char* i = status().message();                // Clang
  const qk::PackedWeights& j = *packed();            // Clang
  const auto k = qk::ThreadPool(2).parallel_for();   // Clang
  kept = {scales()};                                 // Clang GNU
  kept.zero_point = zeros();                         // Clang GNU
  options.gain = scales();                           // Clang GNU
  bias = scales();                                   // Clang GNU
  use(a, b, c, d, e, f, g, h, i, j, k);
}
// clang-format on

qk::ChannelQuantization right(qk::ChannelQuantization& kept, const qk::Tensor& y) {
  static std::vector<float> named = scales();
  use(qk::quantize({scales().data(), {2}}, y, {{scales(), zeros()}}).message());
  use(qk::output_stage<float>(*packed(), {scales()}, {}, scales()));
  const qk::ChannelQuantization of_span = {Span()};
  const qk::Bias bias = Span();
  const qk::PackedWeights moved = *packed();
  kept = {};
  kept = {named};
  kept = {Span()};
  kept = {2.0F};
  kept = {2.0F, 3};
  kept.scale = named;
  kept.scale = Span();
  kept.scale = 1.0F;
  use(of_span, bias, moved);
  const qk::PerChannel<float> local = named;
  return {local, 3};
}
