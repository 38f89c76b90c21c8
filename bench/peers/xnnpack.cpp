// XNNPACK through the operator interface of early 2022, which Debian 12 ships. Setting up an
// operator for its tensors is outside the timing.

#include <cpuinfo.h>
#include <xnnpack.h>

#include <limits>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "peers/peers.hpp"

namespace bench {
namespace {

void check(xnn_status status) {
  if (status != xnn_status_success) {
    throw std::runtime_error("XNNPACK failed with status " + std::to_string(status));
  }
}

std::uint32_t u32(std::size_t value) { return static_cast<std::uint32_t>(value); }

// T is the type of the codes that XNNPACK sees.
template <class T>
struct Operator {
  static constexpr bool is_signed = std::is_signed_v<T>;
  static constexpr T min = std::numeric_limits<T>::min();
  static constexpr T max = std::numeric_limits<T>::max();
  static Bytes recode(const Bytes& codes) { return is_signed ? flip_sign(codes) : codes; }
  static T zero(qk::Quantization q) { return static_cast<T>(q.zero_point + min); }
  template <class Signed, class Unsigned>
  static auto pick(Signed for_int8, Unsigned for_uint8) {
    return std::get < is_signed ? 0 : 1 > (std::pair{for_int8, for_uint8});
  }

  const Problem& p;
  Bytes x = p.op == Op::quantize ? p.x : recode(p.x);
  Bytes operand = recode(p.operand);
  Bytes y{p.output_bytes()};
  xnn_operator_t handle = nullptr;       // The last that was made.
  std::vector<xnn_operator_t> copies{};  // One for each copy of the weights.
  xnn_operator_t step = nullptr;         // It fuses none, so this follows in place.

  explicit Operator(const Problem& problem) : p(problem) {}
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  ~Operator() {
    for (xnn_operator_t copy : copies) xnn_delete_operator(copy);
    if (step != nullptr) xnn_delete_operator(step);
  }

  // Only int8 convolution has per-channel scales, so it serves for dense layers too.
  void convolution() {
    const qk::Window& w = p.window;
    check(xnn_create_convolution2d_nhwc_qc8(
        u32(w.padding.top), u32(w.padding.right), u32(w.padding.bottom), u32(w.padding.left),
        u32(w.kernel.height), u32(w.kernel.width), u32(w.stride.height), u32(w.stride.width),
        u32(w.dilation.height), u32(w.dilation.width), u32(p.groups), p.input_channels / p.groups,
        p.output_channels / p.groups, p.input_channels, p.output_channels, zero(p.x_q), p.x_q.scale,
        p.channel_scales.data(), p.weights.data<std::int8_t>(), p.bias.data(), zero(p.y_q),
        p.y_q.scale, min, max, 0, &handle));
    check(xnn_setup_convolution2d_nhwc_qc8(handle, p.batch, p.input.height, p.input.width,
                                           x.data<T>(), y.data<T>(), nullptr));
  }

  void residual() {
    const std::size_t count = p.output_count();
    check(xnn_create_add_nd_qs8(zero(p.y_q), p.y_q.scale, zero(p.operand_q), p.operand_q.scale,
                                zero(p.step_q), p.step_q.scale, min, max, 0, &step));
    check(xnn_setup_add_nd_qs8(step, 1, &count, 1, &count, y.data<T>(), operand.data<T>(),
                               y.data<T>(), nullptr));
  }

  void sigmoid() {
    const std::size_t count = p.output_count();
    check(xnn_create_sigmoid_nc_qs8(count, count, count, zero(p.y_q), p.y_q.scale, zero(p.step_q),
                                    p.step_q.scale, min, max, 0, &step));
    check(xnn_setup_sigmoid_nc_qs8(step, 1, y.data<T>(), y.data<T>(), nullptr));
  }

  void softmax() {
    const std::size_t channels = p.input_channels;
    check(xnn_create_softmax_nc_qu8(channels, channels, channels, p.x_q.scale, zero(p.y_q),
                                    p.y_q.scale, 0, &handle));
    check(xnn_setup_softmax_nc_qu8(handle, p.input_pixels(), x.data(), y.data(), nullptr));
  }

  void dequantize() {
    const std::size_t count = p.input_count();
    check(pick(xnn_create_convert_nc_qs8_f32, xnn_create_convert_nc_qu8_f32)(
        count, count, count, p.channel_scales[0], zero(p.x_q), 0, &handle));
    check(pick(xnn_setup_convert_nc_qs8_f32, xnn_setup_convert_nc_qu8_f32)(
        handle, 1, x.data<T>(), y.data<float>(), nullptr));
  }

  void binary() {
    const bool is_add = p.op == Op::add;
    const auto create = is_add ? pick(xnn_create_add_nd_qs8, xnn_create_add_nd_qu8)
                               : pick(xnn_create_multiply_nd_qs8, xnn_create_multiply_nd_qu8);
    const auto setup = is_add ? pick(xnn_setup_add_nd_qs8, xnn_setup_add_nd_qu8)
                              : pick(xnn_setup_multiply_nd_qs8, xnn_setup_multiply_nd_qu8);
    check(create(zero(p.x_q), p.x_q.scale, zero(p.operand_q), p.operand_q.scale, zero(p.y_q),
                 p.y_q.scale, min, max, 0, &handle));
    const std::size_t x_shape[] = {p.input_pixels(), p.input_channels};
    const std::size_t operand_shape[] = {operand.size() / p.input_channels, p.input_channels};
    check(setup(handle, 2, x_shape, 2, operand_shape, x.data<T>(), operand.data<T>(), y.data<T>(),
                nullptr));
  }

  void quantize() {
    const std::size_t count = p.input_count();
    check(pick(xnn_create_convert_nc_f32_qs8, xnn_create_convert_nc_f32_qu8)(
        count, count, count, p.y_q.scale, zero(p.y_q), min, max, 0, &handle));
    check(pick(xnn_setup_convert_nc_f32_qs8, xnn_setup_convert_nc_f32_qu8)(
        handle, 1, x.data<float>(), y.data<T>(), nullptr));
  }

  void global_average_pool() {
    const std::size_t channels = p.input_channels;
    check(pick(xnn_create_global_average_pooling_nwc_qs8,
               xnn_create_global_average_pooling_nwc_qu8)(channels, channels, channels, zero(p.x_q),
                                                          p.x_q.scale, zero(p.y_q), p.y_q.scale,
                                                          min, max, 0, &handle));
    check(pick(xnn_setup_global_average_pooling_nwc_qs8, xnn_setup_global_average_pooling_nwc_qu8)(
        handle, p.batch, p.input.height * p.input.width, x.data<T>(), y.data<T>(), nullptr));
  }

  void max_pool() {
    const qk::Window& w = p.window;
    const std::size_t channels = p.input_channels;
    check(pick(xnn_create_max_pooling2d_nhwc_s8, xnn_create_max_pooling2d_nhwc_u8)(
        u32(w.padding.top), u32(w.padding.right), u32(w.padding.bottom), u32(w.padding.left),
        u32(w.kernel.height), u32(w.kernel.width), u32(w.stride.height), u32(w.stride.width),
        u32(w.dilation.height), u32(w.dilation.width), channels, channels, channels, min, max, 0,
        &handle));
    check(pick(xnn_setup_max_pooling2d_nhwc_s8, xnn_setup_max_pooling2d_nhwc_u8)(
        handle, p.batch, p.input.height, p.input.width, x.data<T>(), y.data<T>(), nullptr));
  }
};

// Its leaky ReLU is for uint8, and its per-channel convolution for int8.
bool is_beyond_xnnpack(const Problem& p) {
  return p.step == Step::slope || p.zero_points || p.nchw || p.per_row ||
         (p.is_layer() && p.float_output);
}

template <class T>
void add_if_supported(const Problem& p, std::vector<Contender>& all) {
  const auto op = std::make_shared<Operator<T>>(p);
  while (op->copies.size() < p.copies) {
    if constexpr (std::is_signed_v<T>) {
      if (p.op == Op::dense || p.op == Op::conv) op->convolution();
    } else {
      if (p.op == Op::softmax) op->softmax();
    }
    if (p.op == Op::add || p.op == Op::mul) op->binary();
    if (p.op == Op::quantize) op->quantize();
    if (p.op == Op::dequantize) op->dequantize();
    if (p.op == Op::global_average_pool) op->global_average_pool();
    if (p.op == Op::max_pool) op->max_pool();
    if (op->handle == nullptr) return;
    op->copies.push_back(op->handle);
  }
  if constexpr (std::is_signed_v<T>) {
    if (p.step == Step::residual) op->residual();
    if (p.step == Step::table) op->sigmoid();
  }
  Contender& contender = all.emplace_back();
  contender.setup = std::is_signed_v<T> ? "int8" : "uint8";
  contender.time = timer_of([op, turn = Turn(p.copies)] {
    check(xnn_run_operator(op->copies[turn.next()], nullptr));
    if (op->step != nullptr) check(xnn_run_operator(op->step, nullptr));
  });
  contender.output = [op] { return op->p.float_output ? op->y : Operator<T>::recode(op->y); };
}

// It picks its kernels by cpuinfo's flags, and all that go beyond AVX2 need AVX-512F.
void cap_to_avx2() {
#if CPUINFO_ARCH_X86_64
  if (cpuinfo_initialize()) cpuinfo_isa.avx512f = false;
#endif
}

}  // namespace

Peer xnnpack_peer(bool capped_to_avx2) {
  if (capped_to_avx2) cap_to_avx2();
  check(xnn_initialize(nullptr));
  return {"xnnpack", "2022", [](const Problem& problem) {
            std::vector<Contender> all;
            if (is_beyond_xnnpack(problem)) return all;
            add_if_supported<std::int8_t>(problem, all);
            add_if_supported<std::uint8_t>(problem, all);
            return all;
          }};
}

}  // namespace bench
