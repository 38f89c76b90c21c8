/// @file
/// Sum and difference of two quantized tensors, with NumPy's broadcasting.
#pragma once

#include "qk/elementwise/add_kernels.hpp"
#include "qk/elementwise/binary.hpp"
#include "qk/elementwise/fixed_point_add.hpp"
#include "qk/isa.hpp"

namespace qk {

namespace detail {
inline namespace QK_BUILD {

inline Fault add_tensors_in_fixed_point(const BinaryViews& views, const BinaryParams& params,
                                        bool subtract, const Context& context) {
  FixedPointAdd add;
  QK_TRY(prepare_fixed_point_add("y", params, subtract, views.y.type, add));
  const Isa isa = active_isa();
  const FixedPointAddKernels& kernels = *fixed_point_add_kernels_for(isa);
  map_binary(
      views.a, views.b, views.y, isa, context,
      [&](const Byte* a, const Byte* b, Byte* y, size_t count) {
        kernels.add(add, {a, b, views.a.type == Type::int8, views.b.type == Type::int8}, y, count);
      });
  return {};
}

inline Fault add_tensors(const ConstTensor& a, const ConstTensor& b, const Tensor& y,
                         const BinaryParams& params, bool subtract, const Context& context) {
  BinaryViews views;
  QK_TRY(resolve_binary(a, b, y, params, views));
  if (params.rounding != Rounding::ort || params.multipliers != nullptr) {
    return add_tensors_in_fixed_point(views, params, subtract, context);
  }
  // The convention puts a broadcast scalar second, and the order can decide a tie.
  const bool swap = views.a.elements == 1 && views.b.elements > 1;
  const Strided& first = swap ? views.b : views.a;
  const Strided& second = swap ? views.a : views.b;
  const AddFactors factors =
      add_factors(swap ? params.b : params.a, swap ? params.a : params.b, subtract && swap,
                  subtract && !swap, views.y.type, params.y, params.activation);
  const Isa isa = active_isa();
  const AddKernels& kernels = *add_kernels_for(isa);
  map_binary(first, second, views.y, isa, context,
             [&](const Byte* from_first, const Byte* from_second, Byte* to, size_t count) {
               kernels.add(
                   factors,
                   {from_first, from_second, first.type == Type::int8, second.type == Type::int8},
                   to, count);
             });
  return {};
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

/// `y = a + b`, in any mix of int8 and uint8. y has the broadcast shape, and may be a or b.
/// @snippet elementwise.cpp qadd
inline Status qadd(const ConstTensor& a, const ConstTensor& b, const Tensor& y,
                   const BinaryParams& params, const Context& context = {}) {
  return detail::add_tensors(a, b, y, params, false, context);
}

/// `y = a - b`, with the types and shapes of `qadd`.
/// @snippet elementwise.cpp qsub
inline Status qsub(const ConstTensor& a, const ConstTensor& b, const Tensor& y,
                   const BinaryParams& params, const Context& context = {}) {
  return detail::add_tensors(a, b, y, params, true, context);
}

}  // namespace QK_BUILD
}  // namespace qk
