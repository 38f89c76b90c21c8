#include <oneapi/dnnl/dnnl.hpp>

#include <algorithm>
#include <cstring>
#include <memory>
#include <unordered_map>

#include "peers/peers.hpp"

// From the OpenMP runtime that oneDNN was built with, whose header may not be installed.
extern "C" void omp_set_num_threads(int count);

namespace bench {
namespace {

using dnnl::memory;
using Type = memory::data_type;
using Tag = memory::format_tag;
using Arguments = std::unordered_map<int, memory>;
constexpr auto inference = dnnl::prop_kind::forward_inference;

const dnnl::engine& cpu() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

template <class... Sizes>
memory::dims dims(Sizes... sizes) {
  return {static_cast<memory::dim>(sizes)...};
}
memory::dims dims(qk::Size2 size) { return dims(size.height, size.width); }
memory::dims padding(const Problem& p) { return dims(p.window.padding.top, p.window.padding.left); }
memory::dims gaps(const Problem& p) {
  return dims(p.window.dilation.height - 1, p.window.dilation.width - 1);
}

// A dense layer's rows become the pixels of one image.
memory::desc image(const Problem& p, std::size_t channels, qk::Size2 size, Type type, Tag tag) {
  if (p.op == Op::dense) return {dims(1, channels, 1, p.batch), type, tag};
  return {dims(p.batch, channels, size.height, size.width), type, tag};
}
memory::desc input(const Problem& p, Type type, Tag tag = Tag::nhwc) {
  return image(p, p.input_channels, p.input, type, tag);
}
memory::desc output(const Problem& p, Type type, Tag tag = Tag::nhwc) {
  return image(p, p.output_channels, p.output(), type, tag);
}

memory::desc filter(const Problem& p, Type type) {
  const std::size_t outputs = p.output_channels / p.groups;
  const std::size_t inputs = p.input_channels / p.groups;
  const auto [height, width] = p.window.kernel;
  if (p.groups == 1) return {dims(outputs, inputs, height, width), type, Tag::ohwi};
  return {dims(p.groups, outputs, inputs, height, width), type, Tag::gohwi};
}

memory::desc any_layout(const memory::desc& desc) {
  return {desc.get_dims(), desc.get_data_type(), Tag::any};
}

memory filled(const memory::desc& desc, const void* data) {
  memory result(desc, cpu());
  std::memcpy(result.get_data_handle(), data, desc.get_size());
  return result;
}

memory floats(const std::vector<float>& values) {
  return filled({dims(values.size()), Type::f32, Tag::a}, values.data());
}

memory reordered(memory from, const memory::desc& desc) {
  memory to(desc, cpu());
  dnnl::stream stream(cpu());
  dnnl::reorder(from, to).execute(stream, from, to);
  stream.wait();
  return to;
}

dnnl::primitive_attr own_scratchpad() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

// The scalar fallback never wins, and takes seconds to lose.
bool is_scalar(const dnnl::primitive_desc_base& desc) {
  return std::strncmp(desc.impl_info_str(), "ref", 3) == 0;
}

// Calls the C interface, since the C++ one builds its argument list anew on each call.
Contender contender(const std::string& setup, const dnnl::primitive_desc_base& desc,
                    Arguments arguments, std::size_t weight_copies = 1) {
  const memory y = arguments.try_emplace(DNNL_ARG_DST, desc.dst_desc(0), cpu()).first->second;
  arguments[DNNL_ARG_SCRATCHPAD] = memory(desc.scratchpad_desc(), cpu());
  std::vector<Arguments> owners(weight_copies, arguments);
  std::vector<std::vector<dnnl_exec_arg_t>> lists;
  for (Arguments& own : owners) {
    if (!lists.empty()) {
      memory& weights = own.at(DNNL_ARG_WEIGHTS);
      weights = filled(weights.get_desc(), weights.get_data_handle());
    }
    lists.emplace_back();
    for (const auto& [role, tensor] : own) lists.back().push_back({role, tensor.get()});
  }

  Contender result;
  result.setup = setup + " " + desc.impl_info_str();
  result.time = timer_of([primitive = dnnl::primitive(desc.get()), stream = dnnl::stream(cpu()),
                          lists, owners, turn = Turn(weight_copies)] {
    const std::vector<dnnl_exec_arg_t>& list = lists[turn.next()];
    dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive.get(), stream.get(),
                                                   static_cast<int>(list.size()), list.data()),
                            "oneDNN failed to run");
  });
  result.output = [y] {
    Bytes values(y.get_desc().get_size());
    std::memcpy(values.data(), y.get_data_handle(), values.size());
    return y.get_desc().get_data_type() == Type::s8 ? flip_sign(values) : values;
  };
  return result;
}

// A layer's output stage. The scales are folded into one per channel, and where nothing follows,
// the output's zero point into the bias. A step works on the unrounded result, as a post-op.
struct OutputStage {
  std::vector<float> scales, bias;
  Type type = Type::u8;

  explicit OutputStage(const Problem& p) {
    float unit = p.step == Step::residual ? p.step_q.scale : p.y_q.scale;
    if (p.float_output || p.step == Step::table) unit = 1;
    const bool folds_zero_point = !p.float_output && p.step == Step::none;
    if (p.float_output) type = Type::f32;
    if (p.step == Step::residual || p.step == Step::slope) type = Type::s8;
    for (std::size_t c = 0; c < p.output_channels; ++c) {
      scales.push_back(p.x_q.scale * p.channel_scales[c] / unit);
      bias.push_back(static_cast<float>(p.bias[c]) * scales[c] +
                     (folds_zero_point ? static_cast<float>(p.y_q.zero_point) : 0));
    }
  }
};

dnnl::primitive_attr layer_attributes(const Problem& p, int channel_mask) {
  dnnl::primitive_attr attributes = own_scratchpad();
  attributes.set_scales_mask(DNNL_ARG_WEIGHTS, channel_mask);
  if (p.x_q.zero_point != 0) attributes.set_zero_points_mask(DNNL_ARG_SRC, 0);
  dnnl::post_ops steps;
  if (p.step == Step::residual) steps.append_sum(p.operand_q.scale / p.step_q.scale);
  if (p.step == Step::slope) steps.append_eltwise(dnnl::algorithm::eltwise_relu, Problem::slope, 0);
  if (p.step == Step::table) {
    steps.append_eltwise(dnnl::algorithm::eltwise_logistic, 0, 0);
    steps.append_eltwise(dnnl::algorithm::eltwise_linear, 1 / p.step_q.scale, 0);
  }
  attributes.set_post_ops(steps);
  return attributes;
}

std::vector<Contender> weighted(const Problem& p) {
  const OutputStage stage(p);
  std::vector<Contender> all;
  const auto add = [&](const char* setup, const dnnl::primitive_desc_base& desc,
                       const memory::desc& given_weights) {
    if (!all.empty() && is_scalar(desc)) return;
    const memory y(desc.dst_desc(0), cpu());
    Contender& added = all.emplace_back(
        contender(setup, desc,
                  {{DNNL_ARG_SRC, filled(desc.src_desc(0), p.x.data())},
                   {DNNL_ARG_WEIGHTS,
                    reordered(filled(given_weights, p.weights.data()), desc.weights_desc(0))},
                   {DNNL_ARG_BIAS, filled(desc.weights_desc(1), stage.bias.data())},
                   {DNNL_ARG_DST, y},
                   {DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, floats(stage.scales)},
                   {DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_SRC,
                    filled({dims(1), Type::s32, Tag::a}, &p.x_q.zero_point)}},
                  p.copies));
    if (p.step != Step::residual) return;
    // It adds to what its output holds. So the residual is put there, but only to check it.
    added.output = [y, &p, run = added.time, output = added.output] {
      std::memcpy(y.get_data_handle(), flip_sign(p.operand).data(), p.operand.size());
      run(0);
      return output();
    };
  };

  const memory::desc bias_vector(dims(p.output_channels), Type::f32, Tag::a);
  const dnnl::primitive_attr of_filters = layer_attributes(p, p.groups == 1 ? 1 : 3);
  if (p.op == Op::conv_transpose) {
    dnnl::deconvolution_forward::primitive_desc desc(
        cpu(), inference, dnnl::algorithm::deconvolution_direct, input(p, Type::u8),
        any_layout(filter(p, Type::s8)), bias_vector, output(p, stage.type), dims(p.window.stride),
        padding(p), padding(p), of_filters);
    // With AVX-512, its first choice for a depthwise one is many times slower than a later one.
    do {
      add("deconvolution", desc, filter(p, Type::s8));
    } while (desc.next_impl());
    return all;
  }
  add("convolution",
      dnnl::convolution_forward::primitive_desc(
          cpu(), inference, dnnl::algorithm::convolution_auto, input(p, Type::u8),
          any_layout(filter(p, Type::s8)), bias_vector, output(p, stage.type),
          dims(p.window.stride), gaps(p), padding(p), padding(p), of_filters),
      filter(p, Type::s8));
  const bool is_matrix_product = p.groups == 1 && p.depth() == p.input_channels &&
                                 p.output_count() == p.input_pixels() * p.output_channels;
  if (!is_matrix_product) return all;

  const memory::desc x(dims(p.input_pixels(), p.input_channels), Type::u8, Tag::ab);
  const memory::desc y(dims(p.input_pixels(), p.output_channels), stage.type, Tag::ab);
  const memory::desc nk(dims(p.output_channels, p.input_channels), Type::s8, Tag::ab);
  const memory::desc kn(dims(p.input_channels, p.output_channels), Type::s8, Tag::ba);
  const memory::desc bias_row(dims(1, p.output_channels), Type::f32, Tag::ab);
  add("matmul",
      dnnl::matmul::primitive_desc(cpu(), x, any_layout(kn), bias_row, y, layer_attributes(p, 2)),
      kn);
  if (p.x_q.zero_point != 0) return all;  // The inner product takes none.
  for (const bool any : {true, false}) {
    add(any ? "inner product" : "inner product NxK",
        dnnl::inner_product_forward::primitive_desc(cpu(), inference, x, any ? any_layout(nk) : nk,
                                                    bias_vector, y, layer_attributes(p, 1)),
        nk);
  }
  return all;
}

// b stays in the layout that it comes in.
std::vector<Contender> matmul(const Problem& p) {
  const memory::desc a(dims(p.batch, p.input.width, p.depth()), Type::u8, Tag::abc);
  const memory::desc b(dims(p.batch, p.depth(), p.output_channels), Type::s8,
                       p.transposed ? Tag::acb : Tag::abc);
  const memory::desc y(dims(p.batch, p.input.width, p.output_channels), Type::s8, Tag::abc);
  dnnl::primitive_attr attributes = own_scratchpad();
  attributes.set_scales_mask(DNNL_ARG_WEIGHTS, 0);
  return {contender("matmul", dnnl::matmul::primitive_desc(cpu(), a, b, y, attributes),
                    {{DNNL_ARG_SRC, filled(a, p.x.data())},
                     {DNNL_ARG_WEIGHTS, filled(b, p.weights.data())},
                     {DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS,
                      floats({p.x_q.scale * p.channel_scales[0] / p.y_q.scale})}})};
}

// As int8 where that makes the zero point 0.
memory codes(const memory::dims& shape, const Bytes& values, qk::Quantization quantization) {
  if (quantization.zero_point == 0) return filled({shape, Type::u8, Tag::nhwc}, values.data());
  return filled({shape, Type::s8, Tag::nhwc}, flip_sign(values).data());
}

std::vector<Contender> binary(const Problem& p) {
  const memory::dims shape = input(p, Type::u8).get_dims();
  const memory a = codes(shape, p.x, p.x_q);
  const memory b = codes(p.per_channel_operand ? dims(1, p.input_channels, 1, 1) : shape, p.operand,
                         p.operand_q);
  const bool is_add = p.op == Op::add;
  const float a_scale = p.x_q.scale * (is_add ? 1 : p.operand_q.scale) / p.y_q.scale;
  const float b_scale = p.operand_q.scale / p.y_q.scale;

  dnnl::primitive_attr attributes = own_scratchpad();
  Arguments arguments{{DNNL_ARG_SRC_0, a}, {DNNL_ARG_SRC_1, b}};
  const auto scale = [&](int role, float value) {
    attributes.set_scales_mask(role, 0);
    arguments[DNNL_ARG_ATTR_SCALES | role] = floats({value});
  };
  scale(DNNL_ARG_SRC_0, a_scale);
  if (is_add) scale(DNNL_ARG_SRC_1, b_scale);
  const auto algorithm = is_add ? dnnl::algorithm::binary_add : dnnl::algorithm::binary_mul;
  return {contender("binary",
                    dnnl::binary::primitive_desc(cpu(), algorithm, a.get_desc(), b.get_desc(),
                                                 output(p, Type::s8), attributes),
                    arguments)};
}

// As a reorder or as a product, from x to y with a factor for each index along `axis`, or one.
std::vector<Contender> scale(const memory& x, const memory::desc& y,
                             const std::vector<float>& scales, std::size_t axis) {
  dnnl::primitive_attr attributes = own_scratchpad();
  attributes.set_scales_mask(DNNL_ARG_SRC, scales.size() > 1 ? 1 << axis : 0);
  memory::dims shape{1, 1};
  shape[axis] = static_cast<memory::dim>(scales.size());
  const memory factors = filled({shape, Type::f32, Tag::ab}, scales.data());
  std::vector<Contender> all{
      contender("reorder", dnnl::reorder::primitive_desc(cpu(), x.get_desc(), cpu(), y, attributes),
                {{DNNL_ARG_SRC, x}, {DNNL_ARG_ATTR_SCALES | DNNL_ARG_SRC, floats(scales)}})};
  const dnnl::binary::primitive_desc product(cpu(), dnnl::algorithm::binary_mul, x.get_desc(),
                                             factors.get_desc(), y, own_scratchpad());
  if (!is_scalar(product)) {
    all.push_back(contender("binary", product, {{DNNL_ARG_SRC_0, x}, {DNNL_ARG_SRC_1, factors}}));
  }
  return all;
}

std::vector<Contender> convert(const Problem& p) {
  const memory::dims shape = dims(p.input_pixels(), p.input_channels);
  if (p.op == Op::dequantize) {
    const memory x = filled({shape, Type::s8, Tag::ab}, flip_sign(p.x).data());
    return scale(x, {shape, Type::f32, Tag::ab}, p.channel_scales, 0);
  }
  const bool per_channel = p.op == Op::requantize;
  std::vector<float> scales = per_channel ? p.channel_scales : std::vector<float>{1};
  for (float& factor : scales) factor /= p.y_q.scale;
  const memory::desc x(shape, per_channel ? Type::s32 : Type::f32, p.nchw ? Tag::ba : Tag::ab);
  return scale(filled(x, p.x.data()), {shape, Type::s8, Tag::ab}, scales, 1);
}

// Its scale for the input multiplies the result, so it cannot take codes. They are made real first.
std::vector<Contender> softmax(const Problem& p) {
  const memory::dims shape = dims(p.input_pixels(), p.input_channels);
  const Tag tag = p.nchw ? Tag::ba : Tag::ab;
  const memory::desc real(shape, Type::f32, tag);
  const memory between(real, cpu());
  const memory x = filled({shape, Type::u8, tag}, p.x.data());
  dnnl::primitive_attr first = own_scratchpad();
  first.set_scales_mask(DNNL_ARG_SRC, 0);
  const Timer dequantize =
      contender("", dnnl::reorder::primitive_desc(cpu(), x.get_desc(), cpu(), real, first),
                {{DNNL_ARG_SRC, x},
                 {DNNL_ARG_DST, between},
                 {DNNL_ARG_ATTR_SCALES | DNNL_ARG_SRC, floats({p.x_q.scale})}})
          .time;
  dnnl::primitive_attr second = own_scratchpad();
  second.set_scales_mask(DNNL_ARG_DST, 0);
  Contender both = contender(
      "reorder and softmax",
      dnnl::softmax_forward::primitive_desc(cpu(), inference, dnnl::algorithm::softmax_accurate,
                                            real, x.get_desc(), 1, second),
      {{DNNL_ARG_SRC, between}, {DNNL_ARG_ATTR_SCALES | DNNL_ARG_DST, floats({p.y_q.scale})}});
  both.time = [dequantize, rest = both.time](std::size_t calls) {
    const double seconds = dequantize(calls);
    return seconds + rest(calls);
  };
  return {both};
}

std::vector<Contender> pool(const Problem& p) {
  const bool is_global = p.op == Op::global_average_pool;
  auto algorithm = dnnl::algorithm::pooling_max;
  if (is_global) algorithm = dnnl::algorithm::pooling_avg_include_padding;
  if (p.op == Op::average_pool) algorithm = dnnl::algorithm::pooling_avg_exclude_padding;
  const dnnl::pooling_forward::primitive_desc desc(
      cpu(), inference, algorithm, input(p, Type::u8), output(p, Type::u8), dims(p.window.stride),
      dims(is_global ? p.input : p.window.kernel), gaps(p), padding(p), padding(p),
      own_scratchpad());
  return {contender("pooling", desc, {{DNNL_ARG_SRC, filled(desc.src_desc(), p.x.data())}})};
}

std::vector<Contender> int8_configurations(const Problem& p) {
  // Its convolutions take no zero point for the weights.
  if (p.zero_points || p.op == Op::quantize_rows) return {};
  if (p.is_layer()) return weighted(p);
  if (p.op == Op::matmul) return matmul(p);
  if (p.op == Op::add || p.op == Op::mul) return binary(p);
  if (p.op == Op::requantize || p.op == Op::quantize || p.op == Op::dequantize) return convert(p);
  if (p.op == Op::softmax) return softmax(p);
  return pool(p);
}

// Activations too may be in the layout that oneDNN likes best, at no charge.
std::vector<Contender> float_configurations(const Problem& p) {
  const memory bias = floats({p.bias.begin(), p.bias.end()});
  const memory x = filled(input(p, Type::u8), p.x.data());
  const memory weights =
      reordered(filled(filter(p, Type::s8), p.weights.data()), filter(p, Type::f32));
  std::vector<Contender> all;
  for (const auto& [name, tag] :
       {std::pair{"own layout", Tag::any}, {"NHWC", Tag::nhwc}, {"NCHW", Tag::nchw}}) {
    const dnnl::convolution_forward::primitive_desc desc(
        cpu(), inference, dnnl::algorithm::convolution_auto, input(p, Type::f32, tag),
        any_layout(weights.get_desc()), bias.get_desc(), output(p, Type::f32, tag),
        dims(p.window.stride), gaps(p), padding(p), padding(p), own_scratchpad());
    all.push_back(contender(name, desc,
                            {{DNNL_ARG_SRC, reordered(x, desc.src_desc())},
                             {DNNL_ARG_WEIGHTS, reordered(weights, desc.weights_desc())},
                             {DNNL_ARG_BIAS, bias}}));
    all.back().output = nullptr;
  }
  return all;
}

std::string start() {
  omp_set_num_threads(1);
  const dnnl::version_t& version = *dnnl::version();
  return std::to_string(version.major) + "." + std::to_string(version.minor) + "." +
         std::to_string(version.patch);
}

}  // namespace

Peer onednn_peer() { return {"onednn", start(), int8_configurations}; }
Peer onednn_float_peer() { return {"onednn_float32", start(), float_configurations}; }

}  // namespace bench
