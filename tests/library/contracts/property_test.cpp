// Every operator on drawn arguments, valid and invalid: it gives the reference's bytes, or an error
// with all memory untouched. QK_PROPERTY_TRIALS sets the number of seeds.
#include <cstdlib>
#include <cstring>

#include "qk/reference/reference.hpp"
#include "support/each_isa.hpp"
#include "support/geometry.hpp"
#include "support/lib.hpp"
#include "support/wild_call.hpp"

namespace qk::test::property {
namespace {

namespace reference = detail::reference;

QK_SUITE_ON_EACH_ISA(Property);

void run_calls(const std::function<Outcome(Trial&, WildCall&)>& body) {
  const char* wanted = std::getenv("QK_PROPERTY_TRIALS");
  const std::size_t count = wanted != nullptr ? std::strtoul(wanted, nullptr, 10) : 300;
  std::size_t computed = 0;
  std::size_t refused = 0;
  run_all_trials(count, [&](Trial& trial) {
    WildCall call(trial);
    const Outcome outcome = body(trial, call);
    computed += outcome == Outcome::computed ? 1 : 0;
    refused += outcome == Outcome::refused ? 1 : 0;
  });
  if (testing::Test::HasFailure()) return;
  testing::Test::RecordProperty("computed", static_cast<int>(computed));
  testing::Test::RecordProperty("refused", static_cast<int>(refused));
  EXPECT_GT(computed, count / 4);
  EXPECT_GT(refused, count / 6);
}

// Some of its last axes, with some lengths of 1.
Shape narrowed(Trial& trial, const Shape& shape) {
  Shape part(shape.begin() + trial.integer(0, static_cast<int>(shape.size())), shape.end());
  for (std::size_t& length : part) length = trial.one_in(3) ? 1 : length;
  return part;
}

std::pair<Shape, Shape> broadcasting_to(Trial& trial, const Shape& shape) {
  const Shape other = trial.one_in(2) ? shape : narrowed(trial, shape);
  return trial.one_in(2) ? std::pair(shape, other) : std::pair(other, shape);
}

template <class Library, class Reference>
void run_binary(Library library, Reference specification) {
  run_calls([&](Trial& trial, WildCall& call) {
    const Shape shape = call.shape(trial.shape(trial.size(0, 3)));
    const auto shapes = broadcasting_to(trial, shape);
    const auto operand = [&](Use use, const Shape& lengths) -> const Operand& {
      return call.operand(use, Form::tensor, trial.byte_type(), lengths, Strides::any);
    };
    const Operand& a = operand(Use::input_or_output, shapes.first);
    const Operand& b = operand(Use::input_or_output, shapes.second);
    const Operand& y = operand(Use::output, shape);
    BinaryParams params{call.quantization(a.type), call.quantization(b.type),
                        call.quantization(y.type)};
    params.activation = call.activation(params.y.scale);
    params.rounding = call.rounding();
    params.multipliers = call.binary_multipliers();
    const Context context{call.parallel()};
    return call.check([&] { return library(a.tensor(), b.tensor(), y.tensor(), params, context); },
                      [&] { specification(a.tensor(), b.tensor(), y.tensor(), params); });
  });
}

TEST_P(Property, Add) { run_binary(lib::qadd, reference::qadd); }
TEST_P(Property, Subtract) { run_binary(lib::qsub, reference::qsub); }
TEST_P(Property, Multiply) { run_binary(lib::qmul, reference::qmul); }

// The tensors of an operator that keeps the shape, and one of their axes.
struct Unary {
  Unary(Trial& trial, WildCall& call, std::initializer_list<Type> from,
        std::initializer_list<Type> to)
      : shape(call.shape(trial.shape(trial.size(1, 3)))),
        x(call.operand(Use::input_or_output, Form::tensor, trial.pick(from), shape, Strides::any)),
        y(call.operand(Use::output, Form::tensor, trial.pick(to), shape, Strides::any)),
        context{call.parallel()} {
    const std::size_t chosen = trial.size(0, shape.size() - 1);
    channels = shape[chosen];
    axis = call.axis(chosen, shape.size());
  }

  template <class Library, class Reference, class Params>
  Outcome check(WildCall& call, Library library, Reference specification,
                const Params& params) const {
    return call.check([&] { return library(x.tensor(), y.tensor(), params, context); },
                      [&] { specification(x.tensor(), y.tensor(), params); });
  }

  Shape shape;
  const Operand& x;
  const Operand& y;
  Context context;
  std::size_t channels;
  int axis;
};

TEST_P(Property, Requantize) {
  run_calls([](Trial& trial, WildCall& call) {
    const Unary on(trial, call, {u8, s8, s32}, {u8, s8});
    const RequantizeParams params{call.channels(on.x.type, on.channels),
                                  call.channels(on.y.type, on.channels),
                                  call.activation(0.03F),
                                  on.axis,
                                  call.rounding(),
                                  call.multipliers(on.channels)};
    return on.check(call, lib::requantize, reference::requantize, params);
  });
}

TEST_P(Property, Quantize) {
  run_calls([](Trial& trial, WildCall& call) {
    const Unary on(trial, call, {f32}, {u8, s8});
    const QuantizeParams params{call.channels(on.y.type, on.channels), call.activation(0.03F),
                                on.axis, call.rounding()};
    return on.check(call, lib::quantize, reference::quantize, params);
  });
}

TEST_P(Property, Dequantize) {
  run_calls([](Trial& trial, WildCall& call) {
    const Unary on(trial, call, {u8, s8, s32}, {f32});
    const QuantizeParams params{call.channels(on.x.type, on.channels), call.activation(0.03F),
                                on.axis, call.rounding()};
    return on.check(call, lib::dequantize, reference::dequantize, params);
  });
}

TEST_P(Property, Softmax) {
  run_calls([](Trial& trial, WildCall& call) {
    const Unary on(trial, call, {u8, s8}, {u8, s8});
    const SoftmaxParams params{call.quantization(on.x.type), call.quantization(on.y.type), on.axis,
                               call.rounding()};
    return on.check(call, lib::qsoftmax, reference::qsoftmax, params);
  });
}

TEST_P(Property, Lookup) {
  run_calls([](Trial& trial, WildCall& call) {
    const Unary on(trial, call, {u8, s8}, {u8, s8});
    const Type from = call.type(on.x.type);
    const Type to = call.type(on.y.type);
    const UnaryParams params{call.quantization(from), call.quantization(to), call.activation(0.03F),
                             call.rounding()};
    const lib::RealFunction parabola = [](double x) { return x * (x - 1); };
    return call.check(
        [&] {
          const Result<LookupTable> table = lib::lookup_table(from, to, params, parabola);
          return table.ok() ? lib::qlookup(on.x.tensor(), *table, on.y.tensor(), on.context)
                            : table.status();
        },
        [&] {
          reference::qlookup(on.x.tensor(), reference::lookup_table(from, to, params, parabola),
                             on.y.tensor());
        });
  });
}

TEST_P(Property, QuantizeDynamic) {
  run_calls([](Trial& trial, WildCall& call) {
    const Unary on(trial, call, {f32}, {u8, s8});
    Quantization found;
    return call.check(
        [&] {
          const auto result = lib::quantize_dynamic(on.x.tensor(), on.y.tensor(), on.context);
          found = *result;
          return result.status();
        },
        [&] {
          const Quantization expected = reference::quantize_dynamic(on.x.tensor(), on.y.tensor());
          EXPECT_TRUE(found.scale == expected.scale && found.zero_point == expected.zero_point);
        });
  });
}

TEST_P(Property, QuantizeDynamicRows) {
  run_calls([](Trial& trial, WildCall& call) {
    const Shape shape = call.shape(trial.shape(2));
    const Operand& x = call.operand(Use::input, Form::matrix, f32, shape, Strides::gaps);
    const Operand& y =
        call.operand(Use::output, Form::matrix, trial.byte_type(), shape, Strides::gaps);
    const Operand& scales = call.operand(Use::packed_output, Form::tensor, f32, {x.shape[0]}, {});
    const Operand& zeros = call.operand(Use::packed_output, Form::tensor, s32, {x.shape[0]}, {});
    const auto floats = [&] { return static_cast<float*>(scales.pointer().address); };
    const auto integers = [&] { return static_cast<std::int32_t*>(zeros.pointer().address); };
    const Context context{call.parallel()};
    return call.check(
        [&] {
          return lib::quantize_dynamic_rows(x.matrix(), y.matrix(), floats(), integers(), context);
        },
        [&] { reference::quantize_dynamic_rows(x.matrix(), y.matrix(), floats(), integers()); });
  });
}

TEST_P(Property, Matmul) {
  run_calls([](Trial& trial, WildCall& call) {
    Shape shape(trial.size(0, 2));
    for (std::size_t& length : shape) length = trial.size(1, 3);
    auto shapes = broadcasting_to(trial, shape);
    const Shape sizes = call.shape({trial.size(1, 9), trial.size(1, 40), trial.size(1, 20)});
    shapes.first.insert(shapes.first.end(), {sizes[0], sizes[1]});
    shapes.second.insert(shapes.second.end(), {sizes[1], sizes[2]});
    shape.insert(shape.end(), {sizes[0], sizes[2]});
    const Operand& a =
        call.operand(Use::input, Form::tensor, trial.byte_type(), shapes.first, Strides::any);
    const Operand& b =
        call.operand(Use::input, Form::tensor, trial.byte_type(), shapes.second, Strides::any);
    const Operand& y = call.operand(Use::output, Form::tensor, trial.pick({u8, s8, s32, f32}),
                                    shape, Strides::gaps);
    MatmulParams params{call.channels(a.type, sizes[0]), call.channels(b.type, sizes[2]),
                        call.quantization(y.type)};
    if (y.type != s32 || call.changes()) params.activation = call.activation(params.y.scale);
    params.rounding = call.rounding();
    params.multipliers = call.multipliers(sizes[2]);
    if ((y.type != s32 && params.rounding == Rounding::ort) || call.changes())
      params.gain = call.factor(0.125F);
    const ParallelFor parallel = call.parallel();
    return call.check(
        [&] {
          const std::size_t needed =
              *lib::matmul_workspace_size(a.shape, b.shape, parallel.concurrency);
          const Context context{parallel, call.workspace(needed, *trial.pick({&a, &b, &y}))};
          return lib::qmatmul(a.tensor(), b.tensor(), y.tensor(), params, context);
        },
        [&] { reference::qmatmul(a.tensor(), b.tensor(), y.tensor(), params); });
  });
}

Shape draw_images(Trial& trial, WildCall& call, std::size_t channels) {
  return call.shape({trial.size(1, 2), trial.size(1, 6), trial.size(1, 6), channels});
}

// By the reference's geometry, if that can take these numbers. Otherwise any size will do.
template <class Axes>
Shape output_images(const Shape& x, const Window& w, Size2 extra, std::size_t channels, Axes axes) {
  const std::size_t all_bits = x[1] | x[2] | w.kernel.height | w.kernel.width | w.stride.height |
                               w.stride.width | w.dilation.height | w.dilation.width |
                               w.padding.top | w.padding.left | w.padding.right | extra.height |
                               extra.width;
  const bool tame = all_bits < 1U << 26 && w.stride.height != 0 && w.stride.width != 0;
  const Size2 size = tame ? axes().output() : Size2{x[1], x[2]};
  return {x[0], size.height, size.width, channels};
}

template <class Library, class Reference>
void run_pool(Library library, Reference specification) {
  run_calls([&](Trial& trial, WildCall& call) {
    const Shape in = draw_images(trial, call, trial.size(1, 40));
    PoolParams params{call.window({in[1], in[2]})};
    params.ceil_mode = trial.one_in(3);
    params.count_padding = trial.one_in(2);
    const Shape out = output_images(in, params.window, {}, in[3], [&] {
      return reference::sliding_axes(params.window, {in[1], in[2]}, params.ceil_mode);
    });
    const Operand& x = call.operand(Use::input, Form::image, trial.byte_type(), in, Strides::gaps);
    const Operand& y =
        call.operand(Use::output, Form::image, trial.byte_type(), out, Strides::gaps);
    params.x = call.quantization(x.type);
    params.y = call.quantization(y.type);
    params.activation = call.activation(params.y.scale);
    params.rounding = call.rounding();
    params.multiplier = call.multiplier();
    const Context context{call.parallel()};
    return call.check([&] { return library(x.image(), y.image(), params, context); },
                      [&] { specification(x.image(), y.image(), params); });
  });
}

TEST_P(Property, MaxPool) { run_pool(lib::max_pool, reference::max_pool); }
TEST_P(Property, AveragePool) { run_pool(lib::average_pool, reference::average_pool); }

TEST_P(Property, GlobalAveragePool) {
  run_calls([](Trial& trial, WildCall& call) {
    const Shape in = draw_images(trial, call, trial.size(1, 40));
    const Operand& x = call.operand(Use::input, Form::image, trial.byte_type(), in, Strides::gaps);
    const Operand& y = call.operand(Use::output, Form::image, trial.byte_type(),
                                    {in[0], 1, 1, in[3]}, Strides::gaps);
    const UnaryParams params{call.quantization(x.type), call.quantization(y.type),
                             call.activation(0.03F), call.rounding(), call.multiplier()};
    const Context context{call.parallel()};
    return call.check(
        [&] { return lib::global_average_pool(x.image(), y.image(), params, context); },
        [&] { reference::global_average_pool(x.image(), y.image(), params); });
  });
}

// Packing, making the stage and running count as one call. A dense layer's tensors are images of
// one row.
class WildLayer {
 public:
  WildLayer(Trial& trial, WildCall& call, Kind kind) : trial_(trial), call_(call), kind_(kind) {
    draw_weights();
    draw_tensors();
    draw_stage();
    if (y_->type != s32 || call_.changes()) draw_real_steps();
  }

  Outcome check() {
    return call_.check([&] { return run(); }, [&] { run_reference(); });
  }

 private:
  void draw_weights() {
    ConvDesc& conv = desc_.conv;
    const bool depthwise = kind_ != Kind::dense && trial_.one_in(3);
    const std::size_t groups = kind_ == Kind::dense ? 1 : trial_.size(1, depthwise ? 20 : 2);
    conv.input_channels = call_.size(groups * (depthwise ? 1 : trial_.size(1, 18)));
    conv.output_channels = call_.size(groups * trial_.size(1, depthwise ? 2 : 18));
    if (kind_ == Kind::dense) {
      in_ = {1, 1, call_.size(trial_.size(1, 20)), conv.input_channels};
      dense_layout_ = call_.choice({DenseLayout::nk, DenseLayout::kn});
    } else {
      in_ = draw_images(trial_, call_, conv.input_channels);
      conv.groups = call_.size(groups);
      conv.window = call_.window({in_[1], in_[2]});
      conv.layout =
          call_.choice({ConvLayout::oihw, ConvLayout::ohwi, ConvLayout::hwio, ConvLayout::iohw});
    }
    if (kind_ == Kind::transposed) {
      // Enough to make up for the padding, so that some output is left.
      const Padding& padding = conv.window.padding;
      desc_.output_padding = {call_.size(padding.top + padding.bottom),
                              padding.left + padding.right};
    }
    const auto few = [](std::size_t size) { return size < 1000 ? size : 1; };
    const std::size_t depth = few(conv.input_channels / std::max<std::size_t>(conv.groups, 1)) *
                              few(conv.window.kernel.height) * few(conv.window.kernel.width);
    weights_ = trial_.array(call_.type(trial_.byte_type()), {few(conv.output_channels) * depth});
    conv.quantization = call_.channels(weights_.type(), conv.output_channels);
    options_.compact = trial_.one_in(4);
    options_.typical_rows = call_.size(trial_.size(0, 20));
    options_.typical_input = {call_.size(trial_.size(0, 20)), trial_.size(0, 20)};
  }

  void draw_tensors() {
    const Window& window = desc_.conv.window;
    const Shape out =
        output_images(in_, window, desc_.output_padding, desc_.conv.output_channels, [&] {
          return kind_ == Kind::transposed
                     ? reference::transposed_axes(window, {in_[1], in_[2]}, desc_.output_padding)
                     : reference::sliding_axes(window, {in_[1], in_[2]});
        });
    const auto operand = [&](Use use, Type type, const Shape& shape) {
      return kind_ == Kind::dense
                 ? &call_.operand(use, Form::matrix, type, {shape[2], shape[3]}, Strides::gaps)
                 : &call_.operand(use, Form::image, type, shape, Strides::gaps);
    };
    const Type type = trial_.pick({u8, s8, u8, s8, s32, f32});
    x_ = operand(Use::input, trial_.byte_type(), in_);
    if (is_byte(type) ? trial_.one_in(3) : call_.changes())
      residual_ = operand(Use::input_or_output, trial_.byte_type(), out);
    y_ = operand(Use::output, type, out);
  }

  void draw_stage() {
    const ConvDesc& conv = desc_.conv;
    const bool depthwise = kind_ == Kind::conv && conv.groups == conv.input_channels;
    stage_.input = call_.channels(x_->type, depthwise || call_.changes() ? conv.input_channels : 1);
    stage_.output = call_.quantization(y_->type);
    stage_.options.rounding = call_.rounding();
    stage_.options.multipliers = call_.multipliers(conv.output_channels);
    if (trial_.one_in(3)) {
      bias_ = trial_.array(s32, {std::min<std::size_t>(call_.size(conv.output_channels), 1000)});
      bias_.fill([&](std::size_t) { return trial_.integer(-9999, 9999); });
      stage_.bias = {bias_.pointer(), bias_.shape()[0]};
    }
    if (stage_.bias.size == 0 ? trial_.one_in(3) : call_.changes()) {
      dynamic_ = call_.channels(x_->type, kind_ == Kind::dense ? in_[2] : 1);
      dynamic_input_ = &dynamic_;
    }
    if (is_byte(y_->type) ? trial_.one_in(4) : call_.changes()) {
      table_ = {call_.type(y_->type), y_->type, {}, call_.quantization(y_->type)};
      for (std::uint8_t& byte : table_.bytes) byte = static_cast<std::uint8_t>(trial_.size(0, 255));
      stage_.options.table = &table_;
    }
    // A null residual for a stage without an add would just be no residual.
    if (residual_ != nullptr ? residual_->null || !call_.changes() : call_.changes()) {
      add_ = {call_.quantization(residual_ != nullptr ? residual_->type : u8),
              call_.quantization(y_->type), call_.activation(0.03F), trial_.one_in(2),
              call_.binary_multipliers()};
      stage_.options.residual = &add_;
    }
  }

  void draw_real_steps() {
    const std::size_t channels = desc_.conv.output_channels;
    stage_.activation = call_.activation(stage_.output.scale);
    if (stage_.options.rounding != Rounding::ort && !call_.changes()) return;
    // Without a small gain, nearly every 8-bit result would saturate.
    stage_.options.gain = call_.factors(channels, -0.02F, 0.02F);
    if (trial_.one_in(3)) stage_.options.shift = call_.factors(channels, -1.0F, 1.0F);
    if (trial_.one_in(3)) stage_.options.slope = call_.factors(channels, -1.0F, 1.0F);
    if (stage_.bias.size != 0 || trial_.one_in(2)) return;
    const PerChannel<float> bias = call_.factors(channels, -9.0F, 9.0F);
    if (bias.size() != 0) stage_.bias = {bias.data(), bias.size()};
  }

  [[nodiscard]] DenseDesc dense_desc() const {
    return {desc_.conv.output_channels, desc_.conv.input_channels, desc_.conv.quantization,
            dense_layout_};
  }
  [[nodiscard]] DenseExtras dense_extras() const {
    return {dynamic_input_, residual_ != nullptr ? residual_->matrix() : Matrix{}};
  }
  [[nodiscard]] ConvExtras conv_extras() const {
    return {dynamic_input_, residual_ != nullptr ? residual_->image() : Image{}};
  }

  Status run() {
    const ConstPointer w = weights_.pointer();
    const Result<PackedWeights> packed =
        kind_ == Kind::dense  ? lib::pack_dense(w, dense_desc(), options_)
        : kind_ == Kind::conv ? lib::pack_conv(w, desc_.conv, options_)
                              : lib::pack_conv_transpose(w, desc_, options_);
    if (!packed.ok()) return packed.status();
    const Result<OutputStage> stage =
        lib::output_stage(call_.type(y_->type), *packed, stage_.input, stage_.output, stage_.bias,
                          stage_.activation, stage_.options);
    if (!stage.ok()) return stage.status();
    const ParallelFor parallel = call_.parallel();
    const Result<std::size_t> needed =
        kind_ == Kind::dense
            ? lib::dense_workspace_size(*packed, in_[2], parallel.concurrency)
            : lib::conv_workspace_size(*packed, in_[0], {in_[1], in_[2]}, parallel.concurrency);
    const Context context{parallel, call_.workspace(*needed, *trial_.pick({x_, y_}))};
    if (kind_ == Kind::dense)
      return lib::qdense(x_->matrix(), *packed, *stage, y_->matrix(), context, dense_extras());
    const auto convolve = kind_ == Kind::conv ? lib::qconv : lib::qconv_transpose;
    return convolve(x_->image(), *packed, *stage, y_->image(), context, conv_extras());
  }

  void run_reference() const {
    const ConstPointer w = weights_.pointer();
    if (kind_ == Kind::dense) {
      reference::qdense(x_->matrix(), w, dense_desc(), stage_, y_->matrix(), dense_extras());
    } else if (kind_ == Kind::conv) {
      reference::qconv(x_->image(), w, desc_.conv, stage_, y_->image(), conv_extras());
    } else {
      reference::qconv_transpose(x_->image(), w, desc_, stage_, y_->image(), conv_extras());
    }
  }

  Trial& trial_;
  WildCall& call_;
  Kind kind_;
  ConvTransposeDesc desc_{};
  DenseLayout dense_layout_ = DenseLayout::nk;
  PackOptions options_{};
  Shape in_;
  Array weights_, bias_;
  const Operand* x_ = nullptr;
  const Operand* residual_ = nullptr;
  const Operand* y_ = nullptr;
  reference::Stage stage_{};
  LookupTable table_{};
  ResidualAdd add_{};
  ChannelQuantization dynamic_{};
  const ChannelQuantization* dynamic_input_ = nullptr;
};

void run_layers(Kind kind) {
  run_calls([=](Trial& trial, WildCall& call) { return WildLayer(trial, call, kind).check(); });
}

TEST_P(Property, Dense) { run_layers(Kind::dense); }
TEST_P(Property, Conv) { run_layers(Kind::conv); }
TEST_P(Property, ConvTranspose) { run_layers(Kind::transposed); }

}  // namespace
}  // namespace qk::test::property
