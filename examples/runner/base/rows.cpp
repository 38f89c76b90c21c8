#include "base/rows.hpp"

#include <cmath>

namespace runner {
namespace {

template <class To, class From>
To cast(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    // ONNX leaves values out of range open, but in C++ they would be undefined behaviour.
    const double bounded = std::isnan(value) ? 0 : std::clamp<double>(value, -9.2e18, 9.2e18);
    return static_cast<To>(static_cast<Index>(bounded));
  } else {
    return static_cast<To>(value);
  }
}

template <class To, class From>
void copy_rows(Rows rows) {
  const Index length = rows.length();
  const Index to_stride = rows.stride(0);
  const Index from_stride = rows.stride(1);
  while (rows.next()) {
    To* to = rows.row<To>(0);
    const From* from = rows.row<From>(1);
    if (std::is_same_v<To, From> && to_stride == 1 && from_stride == 1) {
      std::copy_n(rows.row<To>(1), length, to);
    } else {
      for (Index i = 0; i < length; ++i) to[i * to_stride] = cast<To>(from[i * from_stride]);
    }
  }
}

}  // namespace

Rows::Rows(std::initializer_list<const Tensor*> tensors) : empty_((*tensors.begin())->size() == 0) {
  const Tensor& first = **tensors.begin();
  const Shape order = memory_order(first);
  std::transform(tensors.begin(), tensors.end(), bases_, [](auto* each) { return each->data(); });
  for (auto place = order.rbegin(); place != order.rend(); ++place) {
    Axis axis{first.shape[*place]};
    if (axis.length == 1) continue;
    Axis& inner = axes_[std::max(rank_ - 1, 0)];
    bool continues = rank_ > 0;
    for (Index i = 0; i < count(tensors); ++i) {
      const Tensor& tensor = *tensors.begin()[i];
      const Index own = *place - (first.rank() - tensor.rank());
      axis.strides[i] = own < 0 || tensor.shape[own] == 1 ? 0 : tensor.strides[own];
      continues = continues && axis.strides[i] == inner.strides[i] * inner.length;
    }
    if (continues) {
      inner.length *= axis.length;
    } else {
      axes_[rank_++] = axis;
    }
  }
}

void copy(const Tensor& to, const Tensor& from) {
  with_type(to.type, [&](auto to_zero) {
    using To = decltype(to_zero);
    with_type(from.type, [&](auto from_zero) { copy_rows<To, decltype(from_zero)>({&to, &from}); });
  });
}

}  // namespace runner
