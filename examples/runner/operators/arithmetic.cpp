// Element-wise operators that broadcast and take any type. Integers are computed as int64.
#include <cmath>

#include "base/rows.hpp"
#include "operators/operators.hpp"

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
constexpr auto equal = [](auto a, auto b) { return a == b; };
constexpr auto differ = [](auto a, auto b) { return a != b; };
constexpr auto less = [](auto a, auto b) { return a < b; };
constexpr auto less_equal = [](auto a, auto b) { return a <= b; };
constexpr auto greater = [](auto a, auto b) { return a > b; };
constexpr auto greater_equal = [](auto a, auto b) { return a >= b; };

template <class T>
T saturated(double value) {
  constexpr T lowest = std::numeric_limits<T>::lowest(), highest = std::numeric_limits<T>::max();
  if (value >= static_cast<double>(highest)) return highest;
  return value <= static_cast<double>(lowest) ? lowest
                                              : static_cast<T>(std::isnan(value) ? 0 : value);
}

template <class T, const auto& function>
void combine_rows(Rows rows) {
  const Index length = rows.length();
  const Index a_stride = rows.stride(1);
  const Index b_stride = rows.stride(2);
  constexpr bool vectorize = std::is_same_v<T, float>;
  while (rows.next()) {
    T* y = rows.row<T>(0);
    const T* a = rows.row<T>(1);
    const T* b = rows.row<T>(2);
    const auto loop = [&](Index a_step, Index b_step) {
      for (Index i = 0; i < length; ++i)
        y[i] = static_cast<T>(function(a[i * a_step], b[i * b_step]));
    };
    if (vectorize && a_stride == 1 && b_stride == 1) {
      loop(1, 1);
    } else if (vectorize && a_stride == 1 && b_stride == 0) {
      loop(1, 0);
    } else {
      loop(a_stride, b_stride);
    }
  }
}

template <const auto& function>
Tensor combine(Site& site, const Tensor& first, const Tensor& second) {
  require(first.type == second.type, "the operands' types differ: ", first.type, " and ",
          second.type);
  const DType type = is_float(first.type) ? first.type : DType::s64;
  const Shape shape = broadcast_shapes(first.shape, second.shape);
  const Tensor a = site.cast(first, type);
  const Tensor b = site.cast(second, type);
  const Tensor y = site.temporary(type, shape, site.preferred_order(shape));
  const auto rows = type == DType::f32   ? combine_rows<float, function>
                    : type == DType::f64 ? combine_rows<double, function>
                                         : combine_rows<Index, function>;
  site.run([=](const qk::Context&) { rows({&y, &a, &b}); });
  return site.cast(y, first.type);
}

template <const auto& function>
void binary(Site& site) {
  site.outputs = {combine<function>(site, site.input(0), site.input(1))};
}

template <const auto& function>
void with_zero(Site& site) {
  site.outputs = {combine<function>(site, site.input(0), scalar(0, site.input(0).type))};
}

template <const auto& function>
void variadic(Site& site) {
  Tensor y = site.input(0);
  for (Index i = 1; i < count(site.node.inputs); ++i) y = combine<function>(site, y, site.input(i));
  site.outputs = {y};
}

template <const auto& function>
void compare(Site& site) {
  site.outputs = {site.cast(combine<function>(site, site.input(0), site.input(1)), DType::boolean)};
}

void prepare_pow(Site& site) {
  const Tensor& base = site.input(0);
  const Tensor& exponent = site.input(1);
  if (exponent.has_data() && exponent.rank() == 0 && to_vector<double>(exponent)[0] == 2) {
    site.outputs = {combine<multiply>(site, base, base)};  // As in a spelled-out LayerNorm.
    return;
  }
  const DType type = is_float(base.type)       ? base.type
                     : is_float(exponent.type) ? DType::f64
                                               : DType::s64;
  const Tensor y = combine<power>(site, site.cast(base, type), site.cast(exponent, type));
  site.outputs = {saturating_cast(site, y, base.type, std::trunc)};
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
  const Tensor condition = site.input(0, DType::boolean);
  const Tensor a = site.input(1);
  const Tensor b = site.input(2, a.type);
  const Shape shape = broadcast_shapes(condition.shape, broadcast_shapes(a.shape, b.shape));
  const Tensor y = site.output(a.type, shape, site.preferred_order(shape));
  with_type(y.type, [&](auto zero) {
    using T = decltype(zero);
    site.run([=](const qk::Context&) {
      for (Rows rows{&y, &a, &b, &condition}; rows.next();) {
        for (Index i = 0; i < rows.length(); ++i) {
          rows.at<T>(0, i) = rows.at<T>(rows.at<bool>(3, i) ? 1 : 2, i);
        }
      }
    });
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

Tensor saturating_cast(Site& site, const Tensor& x, DType type, double (*round)(double)) {
  if (!is_float(x.type) || is_float(type)) return site.cast(x, type);
  const Tensor wide = site.cast(x, DType::f64);
  Tensor y = site.temporary(type, x.shape, memory_order(wide));
  with_type(type, [&](auto zero) {
    using T = decltype(zero);
    site.run([=](const qk::Context&) {
      for (Rows rows{&y, &wide}; rows.next();) {
        for (Index i = 0; i < rows.length(); ++i)
          rows.at<T>(0, i) = saturated<T>(round(rows.at<double>(1, i)));
      }
    });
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
  Operators list{{"Abs", with_zero<absolute>},
                 {"Add", binary<add>},
                 {"And", binary<minimum>},
                 {"Cast", prepare_cast, "to:int " + float8},
                 {"Clip", prepare_clip, "min:float@1 max:float@2"},
                 {"Div", binary<divide>},
                 {"Equal", compare<equal>},
                 {"Greater", compare<greater>},
                 {"GreaterOrEqual", compare<greater_equal>},
                 {"Less", compare<less>},
                 {"LessOrEqual", compare<less_equal>},
                 {"Max", variadic<maximum>},
                 {"Min", variadic<minimum>},
                 {"Mul", binary<multiply>},
                 {"Neg", with_zero<negate>},
                 {"Not", with_zero<equal>},
                 {"Or", binary<maximum>},
                 {"PRelu", binary<prelu>},
                 {"Pow", prepare_pow},
                 {"Relu", with_zero<maximum>},
                 {"Sub", binary<subtract>},
                 {"Sum", variadic<add>},
                 {"Where", prepare_where},
                 {"Xor", compare<differ>}};
  for (Operator& each : list) each.role = Role::elementwise;
  list.push_back({"BatchNormalization", prepare_batch_normalization,
                  "epsilon:float momentum:float spatial:1 training_mode:0"});
  list.push_back({"CastLike", prepare_cast, float8});
  return list;
}

}  // namespace runner
