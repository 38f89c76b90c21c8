// The one form that every view takes once it is checked, and whether two of them overlap.
#pragma once

#include <cstdint>

#include "qk/core/prefetch.hpp"
#include "qk/core/sizes.hpp"
#include "qk/core/status.hpp"
#include "qk/core/views.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

struct Strided {
  Byte* data;  // Never written through for an input.
  Type type;
  size_t rank;
  size_t shape[max_rank];
  size_t strides[max_rank];  // In bytes.
  size_t elements;
  size_t extent;  // Bytes from the first element to the end of the last.
};

// `strides` count elements.
QK_INLINE Fault measure(const char* name, ConstPointer pointer, size_t rank, const size_t* shape,
                        const size_t* strides, Strided& view) {
  if (pointer.type < Type::uint8 || pointer.type > Type::float32) {
    return invalid(name, "unknown element type %", pointer.type);
  }
  view.data = static_cast<Byte*>(const_cast<void*>(pointer.address));
  view.type = pointer.type;
  const size_t size = size_of(view.type);
  size_t elements = 1;
  size_t extent = size;
  view.rank = rank;
  size_t all_bits = 0;
  QK_UNROLL
  for (size_t axis = 0; axis < rank; ++axis) {
    view.shape[axis] = shape[axis];
    view.strides[axis] = strides[axis] * size;
    all_bits |= shape[axis] | strides[axis];
  }
  // Four small lengths cannot overflow, and small calls would feel the checks.
  if (sizeof(size_t) == 8 && rank <= 4 && all_bits < 8192) {
    QK_UNROLL
    for (size_t axis = 0; axis < rank; ++axis) {
      elements *= shape[axis];
      extent += (shape[axis] - 1) * view.strides[axis];
    }
  } else {
    for (size_t axis = 0; axis < rank; ++axis) {
      // Any stride will do for a length of 1, but a window's step must not wrap around memory.
      const size_t most = shape[axis] == 1 && sizeof(size_t) == 8 ? too_large >> 24U : too_large;
      view.strides[axis] = capped_product(lesser(strides[axis], most), size);
      elements = capped_product(elements, shape[axis]);
      extent = lesser(too_large, extent + capped_product(shape[axis] - 1, view.strides[axis]));
    }
  }
  view.elements = elements;
  view.extent = extent;
  if (view.elements == 0) {
    view.extent = 0;
    return {};
  }
  if (view.elements >= too_large || view.extent >= too_large) {
    return invalid(name, "its size overflows");
  }
  return view.data == nullptr ? invalid(name, "data is null") : Fault{};
}

inline Fault resolve(const char* name, const ConstTensor& tensor, Strided& view) {
  const size_t rank = tensor.shape.size();
  if (rank > max_rank)
    return unsupported(name, "rank % is above qk::max_rank, which is %", rank, max_rank);
  if (tensor.strides.size() != 0 && tensor.strides.size() != rank) {
    return invalid(name, "has % strides for rank %", tensor.strides.size(), rank);
  }
  size_t shape[max_rank] = {};
  size_t strides[max_rank] = {};
  size_t packed = 1;
  for (size_t axis = rank; axis-- > 0;) {
    shape[axis] = tensor.shape[axis];
    strides[axis] = tensor.strides.size() != 0 ? tensor.strides[axis] : packed;
    packed = capped_product(packed, shape[axis]);
  }
  return measure(name, tensor.data, rank, shape, strides, view);
}

// The axes of an image's view.
enum ImageAxis : size_t { batch_axis, height_axis, width_axis, channel_axis };

// Inlined, so that a matrix pays nothing for the axes that it lacks.
QK_INLINE Fault resolve(const char* name, const ConstImage& image, Strided& view) {
  const size_t pixel = image.pixel_stride != 0 ? image.pixel_stride : image.channels;
  const size_t row = image.row_stride != 0 ? image.row_stride : capped_product(pixel, image.width);
  const size_t batch =
      image.batch_stride != 0 ? image.batch_stride : capped_product(row, image.height);
  if (pixel < image.channels && image.width > 1) {
    return invalid(name, "stride % is less than the % columns or channels", pixel, image.channels);
  }
  const size_t shape[] = {image.batch, image.height, image.width, image.channels};
  const size_t strides[] = {batch, row, pixel, 1};
  return measure(name, image.data, 4, shape, strides, view);
}

struct Pixel {
  size_t image;
  size_t row;
  size_t column;
};

QK_INLINE Byte* address_in(const Strided& view, Pixel pixel) {
  return view.data + pixel.image * view.strides[batch_axis] +
         pixel.row * view.strides[height_axis] + pixel.column * view.strides[width_axis];
}

// Whether each row follows the last as each pixel does, so that they count as one row.
QK_INLINE bool rows_are_joined(const Strided& view) {
  return view.shape[height_axis] == 1 ||
         view.strides[height_axis] == view.shape[width_axis] * view.strides[width_axis];
}

// A matrix is an image of one row of pixels.
template <class Void>
QK_INLINE BasicImage<Void> as_image(const BasicMatrix<Void>& matrix) {
  return {matrix.data, 1, 1, matrix.rows, matrix.columns, matrix.row_stride, 0, 0};
}

inline bool same_shape(const Strided& a, const Strided& b) {
  if (a.rank != b.rank) return false;
  for (size_t axis = 0; axis < a.rank; ++axis) {
    if (a.shape[axis] != b.shape[axis]) return false;
  }
  return true;
}

inline Fault check_same_shape(const Strided& y, const Strided& x) {
  if (y.rank != x.rank) return invalid("y", "has rank %, and x has %", y.rank, x.rank);
  for (size_t axis = 0; axis < y.rank; ++axis) {
    if (y.shape[axis] == x.shape[axis]) continue;
    return invalid("y", "axis % has length %, and x's has %", axis, y.shape[axis], x.shape[axis]);
  }
  return {};
}

// The end of a tensor of bytes, or null if there are gaps between them.
QK_INLINE const Byte* end_if_dense(const Strided& view) {
  return view.extent == view.elements ? view.data + view.extent : nullptr;
}

// Gives `view` the shape of `target`, to which it must broadcast. Its extent and its number of
// elements stay those of the stored data.
inline void stretch(Strided& view, const Strided& target) {
  const size_t added = target.rank - view.rank;
  for (size_t axis = target.rank; axis-- > 0;) {
    const bool repeats = axis < added || view.shape[axis - added] == 1;
    view.strides[axis] = repeats ? 0 : view.strides[axis - added];
    view.shape[axis] = target.shape[axis];
  }
  view.rank = target.rank;
}

// The address of entry `index` of the first `rank` axes, counted in row-major order.
inline Byte* entry_address(const Strided& view, size_t rank, size_t index) {
  Byte* address = view.data;
  for (size_t axis = rank; axis-- > 0 && index != 0; index /= view.shape[axis]) {
    address += index % view.shape[axis] * view.strides[axis];
  }
  return address;
}

// Each axis must step over everything that the axes with smaller strides reach.
QK_NOINLINE Fault check_any_strides(const char* name, const Strided& view) {
  for (size_t axis = 0; axis < view.rank && view.elements != 0; ++axis) {
    if (view.shape[axis] == 1) continue;
    size_t inner = size_of(view.type);
    for (size_t other = 0; other < view.rank; ++other) {
      if (other != axis && view.strides[other] <= view.strides[axis]) {
        inner += (view.shape[other] - 1) * view.strides[other];
      }
    }
    if (view.strides[axis] < inner) {
      const size_t size = size_of(view.type);
      return invalid(name, "its strides make elements overlap: axis % has stride %, and needs %",
                     axis, view.strides[axis] / size, inner / size);
    }
  }
  return {};
}

QK_INLINE Fault check_writable(const char* name, const Strided& view) {
  size_t inner = size_of(view.type);
  for (size_t axis = view.rank; axis-- > 0;) {
    if (view.shape[axis] <= 1) continue;
    if (view.strides[axis] < inner) return check_any_strides(name, view);
    inner += (view.shape[axis] - 1) * view.strides[axis];
  }
  return {};
}

QK_INLINE bool spans_meet(const void* a, size_t a_size, const void* b, size_t b_size) {
  return a_size != 0 && b_size != 0 && address_of(a) < address_of(b) + b_size &&
         address_of(b) < address_of(a) + a_size;
}

// How many bytes of each stretch of `period` bytes the view can touch.
inline size_t width_modulo(const Strided& view, size_t period) {
  size_t width = size_of(view.type);
  for (size_t axis = 0; axis < view.rank; ++axis) {
    if (view.strides[axis] % period != 0) width += (view.shape[axis] - 1) * view.strides[axis];
  }
  return width;
}

// Views whose spans meet are still apart if they take different columns of the same rows.
QK_NOINLINE bool interleaved(const Strided& a, const Strided& b) {
  const Strided& first = address_of(a.data) <= address_of(b.data) ? a : b;
  const Strided& second = &first == &a ? b : a;
  for (size_t axis = 0; axis < a.rank + b.rank; ++axis) {
    const size_t period = axis < a.rank ? a.strides[axis] : b.strides[axis - a.rank];
    if (period == 0) continue;
    const size_t gap = (address_of(second.data) - address_of(first.data)) % period;
    if (width_modulo(first, period) <= gap && gap + width_modulo(second, period) <= period) {
      return true;
    }
  }
  return false;
}

QK_INLINE bool overlap(const Strided& a, const Strided& b) {
  return spans_meet(a.data, a.extent, b.data, b.extent) && !interleaved(a, b);
}

QK_INLINE Fault check_apart(const Strided& y, const Strided& input) {
  return overlap(y, input) ? invalid("y", "overlaps an input") : Fault{};
}

// For an input of y's shape that may also be y itself.
inline Fault check_apart_or_same(const Strided& y, const Strided& input) {
  bool same = y.data == input.data && size_of(y.type) == size_of(input.type);
  for (size_t axis = 0; axis < y.rank && same; ++axis) {
    same = y.shape[axis] == 1 || y.strides[axis] == input.strides[axis];
  }
  return same ? Fault{} : check_apart(y, input);
}

// The views of an operator that maps each element of x to one of y.
inline Fault resolve_unary(const ConstTensor& x, const Tensor& y, Strided& in, Strided& out) {
  QK_TRY(resolve("x", x, in));
  QK_TRY(resolve("y", y, out));
  QK_TRY(check_same_shape(out, in));
  QK_TRY(check_writable("y", out));
  return check_apart_or_same(out, in);
}

}  // namespace QK_BUILD
}  // namespace qk::detail
