// Copying a tensor a plane at a time. A plane's columns run along the target's fastest axis. Its
// rows run along the source's, if that is another one, so that the copy is a transposition.
#pragma once

#include "qk/core/merged_axes.hpp"
#include "qk/core/parallel.hpp"
#include "qk/elementwise/strided_copy.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

// The views have one shape and one type.
inline void copy_by_planes(const Strided& x, const Strided& y, Isa isa, const Context& context) {
  if (y.elements == 0) return;
  const size_t size = size_of(y.type);
  MergedAxes<2> axes(y, {y.strides, x.strides});
  for (size_t axis = 2; axis < axes.rank && axes.strides[0][1] != size; ++axis) {
    if (axes.strides[axis][1] == size) axes.swap(1, axis);
  }
  // Threads that would find too few planes share the longer side of each.
  constexpr size_t shortest_piece = 64;
  const size_t cycles = y.elements * size / 8;
  const size_t workers = useful_workers(context, cycles);
  const size_t planes = axes.entries(2);
  const size_t cut = axes.shape[0] > axes.shape[1] ? 0 : 1;
  const size_t pieces =
      planes >= 4 * workers ? 1 : clamped<size_t>(axes.shape[cut] / shortest_piece, 1, workers);
  const CopyKernels& kernels = *copy_kernels_for(isa);
  run_ranges(context, planes * pieces, cycles, [&](Range tasks, size_t /*worker*/) {
    for (size_t task = tasks.begin; task < tasks.end; ++task) {
      size_t offsets[2];
      axes.locate(2, task / pieces, offsets);
      const Range piece = share_of(axes.shape[cut], pieces, task % pieces);
      const auto plane = [&](Byte* data, size_t i) {
        return Plane{data + offsets[i] + piece.begin * axes.strides[cut][i], axes.strides[1][i],
                     axes.strides[0][i]};
      };
      (size == 1 ? copy_bytes : copy_quads)(kernels, plane(y.data, 0), plane(x.data, 1),
                                            cut == 1 ? piece.size() : axes.shape[1],
                                            cut == 0 ? piece.size() : axes.shape[0]);
    }
  });
}

}  // namespace QK_BUILD
}  // namespace qk::detail
