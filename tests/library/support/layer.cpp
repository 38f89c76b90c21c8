#include "support/layer.hpp"

#include <algorithm>
#include <sstream>

#include "qk/reference/conv.hpp"
#include "qk/reference/dense.hpp"

namespace qk::test {
namespace {

namespace reference = detail::reference;

// Copies arrays into guarded memory, which lasts as long as this object.
class Copies {
 public:
  explicit Copies(Edge edge) : edge_(edge) {}

  template <class T>
  PerChannel<T> of(const std::vector<T>& values) {
    void* copy = buffers_.emplace_back(values.size() * sizeof(T), edge_).data();
    std::copy(values.begin(), values.end(), static_cast<T*>(copy));
    return {static_cast<const T*>(copy), values.size()};
  }
  ChannelQuantization of(const Channels& channels) {
    return {of(channels.scales), of(channels.zero_points)};
  }
  ConstPointer of(const Array& array) { return arrays_.emplace_back(array.clone()).pointer(); }

 private:
  Edge edge_;
  std::vector<Buffer> buffers_;
  std::vector<Array> arrays_;
};

Edge edge_of(const Layer& layer) { return layer.x.buffer().edge(); }

// Exactly `size` bytes. At a start edge they are misaligned for about half of all layers.
Buffer memory_for(const Layer& layer, std::size_t size) {
  const bool misaligned = edge_of(layer) == Edge::start && layer.geometry.output_channels % 2 == 1;
  return {size, edge_of(layer), misaligned ? std::size_t{1} : 0};
}

DenseDesc dense_desc(const Layer& layer, Copies& copies) {
  const Geometry& g = layer.geometry;
  return {g.output_channels, g.input_channels, copies.of(layer.weight_quantization),
          g.dense_layout};
}

ConvDesc conv_desc(const Layer& layer, Copies& copies) {
  const Geometry& g = layer.geometry;
  return {g.output_channels, g.input_channels, g.window, copies.of(layer.weight_quantization),
          g.groups,          g.conv_layout};
}

reference::Stage stage_arguments(const Layer& layer, Copies& copies) {
  reference::Stage stage{copies.of(layer.input), layer.output, {}, layer.activation};
  if (layer.bias) stage.bias = {copies.of(*layer.bias), layer.bias->shape()[0]};
  stage.options.rounding = layer.rounding;
  stage.options.multipliers = layer.multipliers;
  stage.options.gain = copies.of(layer.gain);
  stage.options.shift = copies.of(layer.shift);
  stage.options.slope = copies.of(layer.slope);
  if (layer.table) stage.options.table = &*layer.table;
  if (layer.add) stage.options.residual = &*layer.add;
  stage.options.float_step = layer.float_step;
  stage.options.dynamic = layer.dynamic_stage;
  return stage;
}

// The last argument of a run. Making it allocates nothing.
class Extras {
 public:
  Extras(const Layer& layer, const Array& y)
      : input_(layer.dynamic_input ? layer.dynamic_input->view() : ChannelQuantization{}),
        dynamic_(layer.dynamic_input.has_value()) {
    if (layer.add || layer.float_step.step.combine != FloatCombine::none)
      residual_ = layer.residual ? &*layer.residual : &y;
  }
  [[nodiscard]] DenseExtras dense() const {
    return {dynamic_ ? &input_ : nullptr, residual_ != nullptr ? residual_->matrix() : Matrix{}};
  }
  [[nodiscard]] ConvExtras conv() const {
    return {dynamic_ ? &input_ : nullptr, residual_ != nullptr ? residual_->image() : Image{}};
  }

 private:
  ChannelQuantization input_;
  bool dynamic_;
  const Array* residual_ = nullptr;
};

testing::AssertionResult check(const Layer& layer, const Array& y, const ParallelFor& parallel) {
  const Prepared prepared(layer);
  if (!prepared.status().ok()) return succeeded(prepared.status()) << "\n" << describe(layer);
  Buffer workspace;
  if (layer.callers_memory) {
    workspace = memory_for(layer, prepared.workspace_size(parallel.concurrency));
  }
  layer.x.buffer().set_writable(false);
  testing::AssertionResult result = agree(
      y,
      [&](const Array& out) {
        return prepared.run(out, {parallel, workspace.memory()});
      },
      [&](const Array& out) { run_reference(layer, out); });
  layer.x.buffer().set_writable(true);
  if (!workspace.margins_intact() || !prepared.margins_intact()) {
    result = testing::AssertionFailure() << "bytes outside the caller's memory were written";
  }
  if (!result) result << "\n" << prepared.weights().algorithm() << ", " << describe(layer);
  return result;
}

}  // namespace

Prepared::Prepared(const Layer& layer) : layer_(layer) {
  const Isa own = active_isa();
  if (layer.stage_isa) {
    EXPECT_TRUE(set_max_isa(*layer.stage_isa).ok());
  }
  status_ = pack(layer.stage_isa ? Algorithm::automatic : layer.algorithm);
  if (status_.ok()) status_ = make_stage();
  if (layer.stage_isa) {
    EXPECT_TRUE(set_max_isa(own).ok());
    if (status_.ok()) status_ = pack(layer.algorithm);
  }
  weight_memory_.set_writable(false);
  stage_memory_.set_writable(false);
}

Status Prepared::pack(Algorithm algorithm) {
  Copies copies(edge_of(layer_));
  const Kind kind = layer_.geometry.kind;
  const ConstPointer weights = copies.of(layer_.weights);
  const DenseDesc matrix = dense_desc(layer_, copies);
  const ConvTransposeDesc filters{conv_desc(layer_, copies), layer_.geometry.output_padding};
  PackOptions options = layer_.pack_options;
  const bool forced = algorithm != Algorithm::automatic;

  // The size queries answer for the automatic choice.
  if (layer_.callers_memory && !forced) {
    const Result<std::size_t> size = kind == Kind::dense ? lib::packed_dense_size(matrix, options)
                                     : kind == Kind::conv
                                         ? lib::packed_conv_size(filters.conv, options)
                                         : lib::packed_conv_transpose_size(filters, options);
    if (!size.ok()) return size.status();
    weight_memory_ = memory_for(layer_, *size);
    options.memory = weight_memory_.memory();
  }
  Result<PackedWeights> packed = [&] {
    if (kind == Kind::transposed) return lib::pack_conv_transpose(weights, filters, options);
    if (kind == Kind::dense) {
      return forced ? lib::pack_dense_as(name_of(algorithm), weights, matrix, options)
                    : lib::pack_dense(weights, matrix, options);
    }
    return forced ? lib::pack_conv_as(name_of(algorithm), weights, filters.conv, options)
                  : lib::pack_conv(weights, filters.conv, options);
  }();
  if (packed.ok() && layer_.replace_weights) packed = layer_.replace_weights(*packed);
  weights_ = std::move(*packed);
  return packed.status();
}

Status Prepared::make_stage() {
  Copies copies(edge_of(layer_));
  reference::Stage given = stage_arguments(layer_, copies);
  if (layer_.callers_memory) {
    stage_memory_ = memory_for(layer_, output_stage_size(weights_, given.options));
    given.options.memory = stage_memory_.memory();
  }
  Result<OutputStage> stage = lib::output_stage(layer_.y_type, weights_, given.input, given.output,
                                                given.bias, given.activation, given.options);
  stage_ = std::move(*stage);
  return stage.status();
}

bool Prepared::margins_intact() const {
  return weight_memory_.margins_intact() && stage_memory_.margins_intact();
}

std::size_t Prepared::workspace_size(std::size_t concurrency) const {
  const Geometry& g = layer_.geometry;
  const Result<std::size_t> size =
      g.kind == Kind::dense ? lib::dense_workspace_size(weights_, g.batch, concurrency)
                            : lib::conv_workspace_size(weights_, g.batch, g.input, concurrency);
  EXPECT_TRUE(succeeded(size.status()));
  return *size;
}

Status Prepared::run(const Array& y, const Context& context) const {
  const Extras extras(layer_, y);
  if (layer_.geometry.kind == Kind::dense) {
    return lib::qdense(layer_.x.matrix(), weights_, stage_, y.matrix(), context, extras.dense());
  }
  const auto convolve = layer_.geometry.kind == Kind::conv ? lib::qconv : lib::qconv_transpose;
  return convolve(layer_.x.image(), weights_, stage_, y.image(), context, extras.conv());
}

void run_reference(const Layer& layer, const Array& y) {
  Copies copies(edge_of(layer));
  const reference::Stage stage = stage_arguments(layer, copies);
  const ConstPointer weights = layer.weights.pointer();
  const Extras extras(layer, y);
  if (layer.geometry.kind == Kind::dense) {
    reference::qdense(layer.x.matrix(), weights, dense_desc(layer, copies), stage, y.matrix(),
                      extras.dense());
  } else if (layer.geometry.kind == Kind::conv) {
    reference::qconv(layer.x.image(), weights, conv_desc(layer, copies), stage, y.image(),
                     extras.conv());
  } else {
    reference::qconv_transpose(layer.x.image(), weights,
                               {conv_desc(layer, copies), layer.geometry.output_padding}, stage,
                               y.image(), extras.conv());
  }
}

Array make_output(const Layer& layer) {
  const auto seed = static_cast<std::uint32_t>(layer.x.buffer().size());
  return Trial(seed, edge_of(layer)).array(layer.y_type, layer.geometry.y_shape(), layer.y_strides);
}

testing::AssertionResult matches_reference(const Layer& layer, const ParallelFor& parallel) {
  return check(layer, make_output(layer), parallel);
}

testing::AssertionResult gives(const Layer& layer, const Values& expected) {
  const Array y = make_output(layer);
  testing::AssertionResult result = check(layer, y, {});
  if (!result || y.values() == expected) return result;
  return testing::AssertionFailure() << "both give " << testing::PrintToString(y.values());
}

std::string describe(const Layer& layer) {
  const Geometry& g = layer.geometry;
  const Window& w = g.window;
  const auto name = [](Type type) {
    return is_byte(type) ? (type == u8 ? "uint8" : "int8") : (type == s32 ? "int32" : "float32");
  };
  const auto list = [](const Shape& values) { return testing::PrintToString(values); };
  std::ostringstream out;
  out << name(layer.x.type()) << list(g.x_shape()) << " by " << name(layer.weights.type()) << " to "
      << name(layer.y_type) << list(g.y_shape());
  if (g.kind != Kind::dense) {
    out << ", kernel " << list({w.kernel.height, w.kernel.width}) << ", stride "
        << list({w.stride.height, w.stride.width}) << ", dilation "
        << list({w.dilation.height, w.dilation.width}) << ", padding "
        << list({w.padding.top, w.padding.left, w.padding.bottom, w.padding.right}) << ", pad mode "
        << static_cast<int>(w.pad_mode) << ", groups " << g.groups;
  }
  out << ", scales " << layer.input.scales[0] << ' ' << layer.weight_quantization.scales[0] << ' '
      << layer.output.scale << ", weight zero point " << layer.weight_quantization.zero_points[0];
  if (layer.rounding != Rounding::ort) out << ", rounding " << static_cast<int>(layer.rounding);
  if (layer.bias) out << ", " << name(layer.bias->type()) << " bias";
  if (layer.dynamic_input) out << ", dynamic input";
  if (layer.table) out << ", table";
  if (layer.add) out << ", residual";
  return out.str();
}

}  // namespace qk::test
