// Exporters spell out GELU, SiLU, the norms and attention. Each form becomes one kernel. A Q that
// the kernel does not have keeps a form from matching, so no quantization is added or removed.
#include <cfloat>
#include <cmath>

#include "operators/operators.hpp"
#include "rewrite/passes.hpp"
#include "rewrite/pattern.hpp"

namespace runner {
namespace {

// `node`, the last of the match, takes the place of them all.
void become(Node& node, const Kernel& kernel, Match match, const std::vector<std::string>& inputs) {
  node.kernel = kernel;
  node.inputs.clear();
  for (const std::string& name : inputs) node.inputs.push_back(match.values[name]);
  for (auto each = match.nodes.rbegin(); each != match.nodes.rend(); ++each)
    append(node.absorbed, (*each)->op);
}

// Only of a float x that no constant broadcasts.
std::optional<Match> function_of_x(const Pattern& pattern, const Node& node) {
  const auto match = node.output()->type == DType::f32 ? find_match(pattern, node) : std::nullopt;
  return match && match->values.at("x")->shape == node.output()->shape ? match : std::nullopt;
}

Pattern gelu_with(const Pattern& sigmoid) {
  const Pattern gate = sigmoid + 1;
  return "x" * gate * 0.5 | Pattern("x") * 0.5 * gate | gate * 0.5 * "x";
}

Pattern normalized(const Pattern& x) {
  const Pattern root("Sqrt",
                     {Pattern("ReduceMean", {Pattern("Pow", {x, 2}) | x * x}) + "#epsilon"});
  return x / root | x * (Pattern("Reciprocal", {root}) | 1 / root);
}

Pattern attention_pattern() {
  const auto scaled = [](const Pattern& x, const char* by) { return maybe({"Mul Div", {x, by}}); };
  const auto reshaped = [](const Pattern& x) { return maybe({"Reshape Flatten", {x}}); };
  Pattern x("MatMul qmatmul", {scaled("q", "#q"), scaled("k", "#k")}, "product");
  x = maybe({"qadd", {maybe({"qlookup", {x}, "table"}), "mask"}, "qadd"});
  x = scaled(maybe({"dequantize", {x}, "dequantize"}), "#scores");
  x = (x + "bias" + "mask") | maybe(x + "mask");  // T5 adds a bias for each pair of positions.
  x = {"Softmax qsoftmax", {reshaped(x)}, "softmax"};
  // PyTorch gives zeros to a query that sees no key, as the kernels do.
  x = Pattern("Where", {Pattern("IsNaN", {x}), 0.0, x}) | x;
  return {"MatMul qmatmul", {reshaped(maybe({"quantize", {x}, "probabilities"})), "v"}};
}

// Whether qattention has this step: one constant scale for each tensor, and no clamp.
bool suits_attention(const Node* step) {
  const Fusion& fusion = step->fusion;
  for (const Quant* quant : {&fusion.a, &fusion.b, &fusion.y}) {
    if (!quant->per_tensor() || quant->scale[0] < FLT_MIN) return false;
  }
  return fusion.clamp.is_open() && fusion.rounding == qk::Rounding::ort &&
         ((step->op == "MatMul" && has_fixed_quantization(*step)) || !step->runs(Kernel::matmul));
}

}  // namespace

void recognize_function(Graph& /*graph*/, Node& node) {
  static const Pattern x = "x", cube = Pattern("Pow", {x, 3}) | x * x * x;
  static const double root = std::sqrt(2), slope = 0.7978845608, bend = 0.044715;
  static const std::pair<qk::FloatFunction, Pattern> forms[] = {
      {qk::FloatFunction::silu, x * Pattern("Sigmoid", {x})},
      {qk::FloatFunction::gelu, gelu_with({"Erf", {x / root | x * (1 / root)}})},
      {qk::FloatFunction::gelu_tanh, gelu_with({"Tanh",
                                                {(x + (cube * bend | x * bend * x * x)) * slope |
                                                 x * slope * (x * bend * x + 1)}})}};
  for (const auto& [function, pattern] : forms) {
    const auto match = node.is("Mul") ? function_of_x(pattern, node) : std::nullopt;
    if (!match) continue;
    node.fusion.step.function = function;
    become(node, Kernel::float_step, *match, {"x"});
  }
}

// Over the last axis. A spelled-out gain and shift are left to fuse_affine.
void recognize_norm(Graph& /*graph*/, Node& node) {
  static const Pattern forms = normalized({"Sub", {"x", Pattern("ReduceMean", {"x"})}, "centred"}) |
                               normalized("x") |
                               Pattern("LayerNormalization RMSNormalization", {"x"});
  auto match = node.is("Mul", "Div", "LayerNormalization", "RMSNormalization")
                   ? function_of_x(forms, node)
                   : std::nullopt;
  if (!match || node.outputs.size() != 1 || node.output()->rank() == 0) return;
  const Shape& shape = node.output()->shape;
  const Index last = count(shape) - 1;
  for (const Node* mean : match->nodes) {
    if (mean->is("ReduceMean") &&
        (reduced_axes(*mean) != Shape{last} || mean->output()->rank() == last))
      return;
  }
  const auto factors = [&](Index i, float fallback) {
    return node.is("Mul", "Div") || !node.input(i) ? Floats(shape[last], fallback)
                                                   : channel_values(node.input(i), shape, last);
  };
  const auto gain = factors(1, 1), shift = factors(2, 0);
  const float epsilon =
      scalar_of(match->values["#epsilon"]).value_or(node.get_float("epsilon", 1e-5F));
  if (!gain || !shift || normal_axis(node.get_int("axis", -1), last + 1) != last ||
      !(epsilon >= 0 && epsilon <= FLT_MAX))
    return;
  node.attributes["epsilon"].floats = {epsilon};
  node.fusion.gain = *gain;
  node.fusion.shift = *shift;
  node.fusion.channel_axis = last;
  const bool centres = node.is("LayerNormalization") || match->values.count("centred") != 0;
  become(node, centres ? Kernel::layer_norm : Kernel::rms_norm, *match, {"x"});
}

// Both products are float, or both are 8-bit.
void recognize_attention(Graph& graph, Node& node) {
  static const Pattern pattern = attention_pattern();
  auto match = node.op == "MatMul" ? find_match(pattern, node) : std::nullopt;
  if (!match || !all_of(match->nodes, suits_attention)) return;
  auto& values = match->values;
  values.emplace("probabilities", values["softmax"]);
  node.parts = values;
  const Node& product = *node.part("product");
  const Shape& scores = product.output()->shape;
  const auto adds_no_axis = [&](const Value* x) { return !x || x->rank() <= count(scores); };
  if (product.kernel != node.kernel || node.output()->rank() > 4 ||
      node.input(0)->shape != scores ||
      std::min({values["q"]->rank(), values["k"]->rank(), values["v"]->rank()}) < 2 ||
      values["q"]->size() * values["k"]->size() == 0 || !adds_no_axis(values["mask"]) ||
      !adds_no_axis(values["bias"]) ||
      softmax_shape(*node.part("softmax")) !=
          Shape{product.output()->size() / scores.back(), scores.back(), 1})
    return;
  // Apart from the first product's, codes must be read at the scale at which they were written.
  const Node *add = node.part("qadd"),
             *reader = node.part(node.part("dequantize") ? "dequantize" : "softmax");
  if (!(node.part("probabilities")->fusion.y == node.fusion.a) ||
      (add && !(add->fusion.y == reader->fusion.a)) || !node.fusion.gain.empty())
    return;
  float scale = 1;
  for (const Node* step : match->nodes) {
    const float factor = scalar_of(step->input(1)).value_or(scalar_of(step->input(0)).value_or(1));
    if (step->is("Mul", "Div")) scale = step->is("Mul") ? scale * factor : scale / factor;
  }
  if (!std::isfinite(scale)) return;
  if (values["bias"])
    values["mask"] = add_arithmetic(graph, node, "Add", values["bias"], values["mask"]);
  node.attributes["scale"].floats = {scale};
  become(node, node.runs(Kernel::matmul) ? Kernel::qattention : Kernel::attention, *match,
         {"q", "k", "v", "mask"});
}

}  // namespace runner
