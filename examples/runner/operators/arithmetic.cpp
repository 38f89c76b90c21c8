// Element-wise operators that broadcast and take any type. Integers are computed as int64.
#include <cmath>

#include "operators/loops.hpp"

namespace runner {
namespace {

constexpr auto add = [](auto a, auto b) { return wrapping(a) + wrapping(b); };
constexpr auto subtract = [](auto a, auto b) { return wrapping(a) - wrapping(b); };
constexpr auto multiply = [](auto a, auto b) { return wrapping(a) * wrapping(b); };
constexpr auto divide = [](auto a, auto b) {
  if constexpr (std::is_integral_v<decltype(a)>) {
    if (b == 0 || b == -1) return multiply(a, b);
  }
  return wrapping(a / b);
};
constexpr auto truncated_rest = [](auto a, auto b) {
  if constexpr (std::is_integral_v<decltype(a)>)
    return b == 0 || b == -1 ? 0 : a % b;
  else
    return std::fmod(a, b);
};
constexpr auto floored_rest = [](auto a, auto b) {  // Has the divisor's sign.
  const auto rest = truncated_rest(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
};
constexpr auto power = [](auto a, auto b) {
  if constexpr (std::is_integral_v<decltype(a)>) {
    // A negative power is a fraction, which truncates to 0, unless the base is 1 or -1.
    std::uint64_t result = b >= 0 || a == 1 || a == -1 ? 1 : 0;
    for (auto base = wrapping(a), bits = wrapping(b); bits != 0; bits /= 2, base *= base)
      result *= bits % 2 != 0 ? base : 1;
    return result;
  } else {
    return std::pow(a, b);
  }
};
constexpr auto minimum = [](auto a, auto b) { return b < a || std::isnan(b) ? b : a; };
constexpr auto maximum = [](auto a, auto b) { return b > a || std::isnan(b) ? b : a; };
constexpr auto prelu = [](auto a, auto b) { return a < 0 ? multiply(a, b) : wrapping(a); };
constexpr auto negate = [](auto a, auto /*b*/) { return -wrapping(a); };
constexpr auto absolute = [](auto a, auto /*b*/) {
  return std::signbit(a) ? -wrapping(a) : wrapping(a);
};

template <class T>
T saturated(double value) {
  constexpr T lowest = std::numeric_limits<T>::lowest(), highest = std::numeric_limits<T>::max();
  if (value >= static_cast<double>(highest)) return highest;
  return value <= static_cast<double>(lowest) ? lowest
                                              : static_cast<T>(std::isnan(value) ? 0 : value);
}

// A comparison gives bool, and the rest their operands' type.
template <const auto& function>
Tensor combine(Site& site, const Tensor& a, const Tensor& b) {
  require(a.type == b.type, "the operands' types differ: ", a.type, " and ", b.type);
  const auto in = [&](auto zero) {
    using T = decltype(zero);
    constexpr bool compares = std::is_same_v<decltype(function(zero, zero)), bool>;
    const Tensor first = site.cast(a, dtype_of<T>), second = site.cast(b, dtype_of<T>);
    const Tensor y =
        map_elements<std::conditional_t<compares, bool, T>, T, T>(site, function, first, second);
    return compares ? y : site.cast(y, a.type);
  };
  return a.type == DType::f32 ? in(0.0F) : a.type == DType::f64 ? in(0.0) : in(Index{0});
}

Tensor to_power(Site& site, const Tensor& base, const Tensor& exponent) {
  // Squares and cubes, as in a spelled-out LayerNorm or GELU, are products.
  const double known =
      exponent.has_data() && exponent.rank() == 0 ? to_vector<double>(exponent)[0] : 0;
  if (known == 2) return combine<multiply>(site, base, base);
  if (known == 3 && is_float(base.type))
    return combine<multiply>(site, combine<multiply>(site, base, base), base);
  const DType type = is_float(base.type)       ? base.type
                     : is_float(exponent.type) ? DType::f64
                                               : DType::s64;
  const Tensor y = combine<power>(site, site.cast(base, type), site.cast(exponent, type));
  return saturating_cast(site, y, base.type, std::trunc);
}

Tensor modulo(Site& site, const Tensor& a, const Tensor& b) {
  return (site.node.is_set("fmod") ? combine<truncated_rest> : combine<floored_rest>)(site, a, b);
}

template <class Relation>
constexpr Relation relation{};

// What stands beside input 0: input 1, each of any number of inputs in turn, a zero, or itself.
enum class Second { input, inputs, zero, itself };
struct Arithmetic {
  Tensor (*function)(Site&, const Tensor&, const Tensor&);
  Second second = Second::input;
  const char* attributes = "";
};

const std::map<std::string, Arithmetic>& arithmetic_table() {
  static const std::map<std::string, Arithmetic> table{
      {"Abs", {combine<absolute>, Second::itself}},
      {"Add", {combine<add>}},
      {"And", {combine<minimum>}},
      {"Div", {combine<divide>}},
      {"Equal", {combine<relation<std::equal_to<>>>}},
      {"Greater", {combine<relation<std::greater<>>>}},
      {"GreaterOrEqual", {combine<relation<std::greater_equal<>>>}},
      {"IsNaN", {combine<relation<std::not_equal_to<>>>, Second::itself}},
      {"Less", {combine<relation<std::less<>>>}},
      {"LessOrEqual", {combine<relation<std::less_equal<>>>}},
      {"Max", {combine<maximum>, Second::inputs}},
      {"Min", {combine<minimum>, Second::inputs}},
      {"Mod", {modulo, Second::input, "fmod:0|1"}},
      {"Mul", {combine<multiply>}},
      {"Neg", {combine<negate>, Second::itself}},
      {"Not", {combine<relation<std::equal_to<>>>, Second::zero}},
      {"Or", {combine<maximum>}},
      {"PRelu", {combine<prelu>}},
      {"Pow", {to_power}},
      {"Relu", {combine<maximum>, Second::zero}},
      {"Sub", {combine<subtract>}},
      {"Sum", {combine<add>, Second::inputs}},
      {"Xor", {combine<relation<std::not_equal_to<>>>}}};
  return table;
}

void prepare_arithmetic(Site& site) {
  const auto [function, second, attributes] = arithmetic_table().at(site.node.op);
  Tensor y = site.input(0);
  for (Index i = 1; i < (second == Second::inputs ? count(site.node.inputs) : 2); ++i)
    y = function(site, y,
                 second == Second::zero     ? scalar(0, y.type)
                 : second == Second::itself ? y
                                            : site.input(i));
  site.outputs = {y};
}

void prepare_clip(Site& site) {
  Tensor y = site.input(0);
  const auto bound = [&](Index i, const char* key) {
    if (site.has(i)) return site.reshaped(site.input(i), {});
    return site.node.has(key) ? nearest_scalar(site.node.get_float(key, 0), y.type) : Tensor{};
  };
  if (const Tensor low = bound(1, "min")) y = combine<maximum>(site, y, low);
  if (const Tensor high = bound(2, "max")) y = combine<minimum>(site, y, high);
  site.outputs = {y};
}

void prepare_where(Site& site) {
  const Tensor &condition = site.input(0, DType::boolean), &a = site.input(1);
  with_type(a.type, [&](auto zero) {
    using T = decltype(zero);
    const auto pick = [](std::uint8_t first, T x, T y) { return first != 0 ? x : y; };
    site.outputs = {
        map_elements<T, std::uint8_t, T, T>(site, pick, condition, a, site.input(2, a.type))};
  });
}

// ONNX leaves floats beyond an integer type open. They saturate, but 8-bit types keep the low byte,
// as ONNX Runtime's do: quantize_dynamic computes a zero point that way at opset 10.
void prepare_cast(Site& site) {
  const Tensor& x = site.input(0);
  const DType type =
      site.node.op == "CastLike" ? site.input(1).type : dtype_from_onnx(site.node.get_int("to"));
  site.outputs = {size_of(type) == 1 ? site.cast(x, type)
                                     : saturating_cast(site, x, type, std::trunc)};
}

void prepare_batch_normalization(Site& site) {
  const Tensor& x = site.input(0, DType::f32);
  require(x.rank() >= 2, "the input needs a channel axis");
  const Shape shape = channel_shape(x.rank(), x.shape[1]);
  const auto channels = [&](Index i) { return site.reshaped(site.input(i, DType::f32), shape); };
  const Tensor variance =
      combine<add>(site, channels(4), scalar(site.node.get_float("epsilon", 1e-5F)));
  const Tensor gain =
      combine<divide>(site, channels(1), combine<power>(site, variance, scalar(0.5)));
  const Tensor scaled = combine<multiply>(site, combine<subtract>(site, x, channels(3)), gain);
  site.outputs = {combine<add>(site, scaled, channels(2))};
}

}  // namespace

Tensor arithmetic(Site& site, const std::string& op, const Tensor& a, const Tensor& b) {
  return arithmetic_table().at(op).function(site, a, b);
}

Tensor saturating_cast(Site& site, const Tensor& x, DType type, double (*round)(double)) {
  if (!is_float(x.type) || is_float(type)) return site.cast(x, type);
  Tensor y = site.cast(x, DType::f64);
  with_type(type, [&](auto zero) {
    using T = decltype(zero);
    y = map_elements<T, double>(
        site, [=](double real) { return saturated<T>(round(real)); }, y);
  });
  return y;
}

Tensor nearest_scalar(double value, DType type) {
  Tensor y = scalar(value, type);
  with_type(type, [&](auto zero) {
    if (!is_float(type)) *y.data<decltype(zero)>() = saturated<decltype(zero)>(std::rint(value));
  });
  return y;
}

Operators arithmetic_operators() {
  const std::string float8 = "saturate:0|1 round_mode:up|down|nearest";  // Affect no other type.
  Operators list{{"BatchNormalization", prepare_batch_normalization,
                  "epsilon:float momentum:float spatial:1 training_mode:0"},
                 {"Cast", prepare_cast, "to:int " + float8, Role::elementwise},
                 {"CastLike", prepare_cast, float8},
                 {"Clip", prepare_clip, "min:float@1 max:float@2", Role::elementwise},
                 {"Where", prepare_where, "", Role::elementwise}};
  for (const auto& [name, each] : arithmetic_table())
    list.push_back({name.c_str(), prepare_arithmetic, each.attributes, Role::elementwise});
  return list;
}

}  // namespace runner
