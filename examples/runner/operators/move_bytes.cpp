// Copies between strided codes or floats: changes of layout, channel shuffles, Concat and Split.
// They go a plane at a time. A plane's first axis is the fastest of the target, and its second the
// fastest of the source.
#include <cstring>

#include "operators/loops.hpp"
#include "operators/operators.hpp"

namespace runner {
namespace {

struct Stride {
  Index length, to, from;
};

// Calls block(at) to cover `length`, which is at least `size`. The last block overlaps.
template <Index size, class Block>
void cover(Index length, const Block& block) {
  for (Index at = 0; at + size < length; at += size) block(at);
  block(length - size);
}

// From `ways` rows, 16 elements of each, to a0 b0 c0 a1 b1 c1...
template <Index ways, class T>
void interleave(T* __restrict to, const T* __restrict from, Index stride) {
#pragma GCC unroll 1  // Unrolled, it would not be vectorized.
  for (Index i = 0; i < 16; ++i) {
    for (Index way = 0; way < ways; ++way) to[i * ways + way] = from[way * stride + i];
  }
}

// 8 by 8. Interleaving the halves rotates the bits of each element's place by one, and three
// such rounds swap its row and column.
template <class T>
void transpose(T* to, Index to_stride, const T* from, Index from_stride) {
  T rounds[4][64];
  for (Index i = 0; i < 8; ++i)
    std::memcpy(rounds[0] + 8 * i, from + i * from_stride, 8 * sizeof(T));
  for (Index i = 0; i < 6; ++i)
    interleave<2>(rounds[i / 2 + 1] + i % 2 * 32, rounds[i / 2] + i % 2 * 16, 32);
  for (Index i = 0; i < 8; ++i) std::memcpy(to + i * to_stride, rounds[3] + 8 * i, 8 * sizeof(T));
}

template <class T>
void move_plane(Stride a, Stride b, T* to, const T* from) {
  const bool crosses = a.to == 1 && b.from == 1;
  if (a.to == 1 && a.from == 1) {
    for (Index i = 0; i < b.length; ++i) std::copy_n(from + i * b.from, a.length, to + i * b.to);
  } else if (crosses && b.to == a.length && a.length <= 4 && b.length >= 16) {
    cover<16>(b.length, [&](Index i) {
      a.length == 2   ? interleave<2>(to + i * 2, from + i, a.from)
      : a.length == 3 ? interleave<3>(to + i * 3, from + i, a.from)
                      : interleave<4>(to + i * 4, from + i, a.from);
    });
  } else if (crosses && a.length >= 8 && b.length >= 8) {
    cover<8>(b.length, [&](Index j) {
      cover<8>(a.length,
               [&](Index i) { transpose(to + j * b.to + i, b.to, from + i * a.from + j, a.from); });
    });
  } else {
    if (b.length > a.length) std::swap(a, b);
    for (Index j = 0; j < b.length; ++j) {
      for (Index i = 0; i < a.length; ++i) to[j * b.to + i * a.to] = from[j * b.from + i * a.from];
    }
  }
}

template <class T>
void move_planes(const Tensor& to, const Tensor& from) {
  const Rows inner{&to, &from};
  const Stride first{inner.length(), inner.stride(0), inner.stride(1)};
  // The other axes are walked in the source's order, so their rows are the plane's second axis.
  Tensor target = to, source = broadcast(from, to.shape);
  for (Index axis = 0; axis < to.rank(); ++axis) {
    if (to.strides[axis] < first.length * first.to) target.shape[axis] = source.shape[axis] = 1;
  }
  vectorized([&] {
    for (Rows rows{&source, &target}; rows.next();)
      move_plane(first, {rows.length(), rows.stride(1), rows.stride(0)}, rows.row<T>(1),
                 rows.row<T>(0));
  });
}

}  // namespace

void fast_copy(const Tensor& to, const Tensor& from, const qk::Context& context) {
  const bool moves = to.type == from.type && to.size() > 0;
  in_parts(context,
           moves && size_of(to.type) == 1   ? move_planes<char>
           : moves && to.type == DType::f32 ? move_planes<float>
                                            : copy,
           to, from);
}

}  // namespace runner
