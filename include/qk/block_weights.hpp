/// @file
/// Block-scaled weights in the form that `block_dense` reads.
#pragma once

#include <cstddef>

#include "qk/block_desc.hpp"
#include "qk/blocks/array_source.hpp"
#include "qk/blocks/gguf_source.hpp"
#include "qk/core/float_views.hpp"
#include "qk/core/quiet_floats.hpp"

namespace qk {

/// What `pack_gguf` and `pack_blocks` make. Immutable and move-only. One copy serves every
/// instruction set and any number of rows.
/// @snippet blocks.cpp pack_gguf
class BlockWeights {
 public:
  /// The columns of a layer's y.
  [[nodiscard]] QK_INLINE std::size_t output_channels() const {
    return detail_panels() != nullptr ? shape_.outputs : 0;
  }
  /// The columns of a layer's x.
  [[nodiscard]] QK_INLINE std::size_t input_channels() const {
    return detail_panels() != nullptr ? shape_.depth : 0;
  }
  /// How many activations share a scale: the weights' block, or 32 where that is 16.
  [[nodiscard]] QK_INLINE std::size_t activation_block() const {
    return detail_panels() != nullptr ? shape_.activation_block() : 0;
  }
  /// The memory that they take, as the size query gave it.
  [[nodiscard]] QK_INLINE std::size_t size_bytes() const {
    return detail_panels() != nullptr ? detail::Block::size_for(bytes_) : 0;
  }
  /// Whether `open_block_weights` left them in the stored bytes, which must then outlive them.
  [[nodiscard]] QK_INLINE bool in_place() const { return in_place_ && detail_panels() != nullptr; }

  QK_INLINE BlockWeights() = default;
  QK_INLINE BlockWeights(detail::Block block, const detail::BlockLayout& layout,
                         bool in_stored_bytes = false)
      : block_(static_cast<detail::Block&&>(block)),
        shape_(layout.shape()),
        bytes_(layout.bytes),
        in_place_(in_stored_bytes) {}
  QK_INLINE BlockWeights(BlockWeights&&) noexcept = default;
  QK_INLINE BlockWeights& operator=(BlockWeights&&) noexcept = default;
  QK_INLINE ~BlockWeights() = default;

  // Null if empty.
  [[nodiscard]] QK_INLINE const detail::Byte* detail_panels() const { return block_.at(); }
  [[nodiscard]] QK_INLINE const detail::BlockShape& detail_shape() const { return shape_; }

 private:
  detail::Block block_;
  detail::BlockShape shape_{};
  std::size_t bytes_ = 0;
  bool in_place_ = false;
};

inline namespace QK_BUILD {

/// The bytes that a file has for such a tensor. Like the size queries, it ignores the data.
/// @snippet blocks.cpp pack_gguf
inline Result<std::size_t> gguf_size(const GgufDesc& desc);

/// The bytes of memory that `pack_gguf` needs.
/// @snippet blocks.cpp pack_gguf
inline Result<std::size_t> packed_gguf_size(const GgufDesc& desc);
/// The bytes of memory that `pack_blocks` needs.
/// @snippet blocks.cpp pack_blocks
inline Result<std::size_t> packed_blocks_size(const BlockDesc& desc);

/// Packs a GGUF tensor `[output channels, input channels]`. It loses nothing, and keeps no pointer
/// to the source. `memory`, if given, must outlive the weights.
/// @snippet blocks.cpp pack_gguf
inline Result<BlockWeights> pack_gguf(const GgufDesc& desc, Memory memory = {});
/// Packs weights `[output channels, input channels]` from separate arrays of codes, scales and zero
/// points. It loses nothing, and keeps no pointer to the source. `memory`, if given, must outlive
/// the weights.
/// @snippet blocks.cpp pack_blocks
inline Result<BlockWeights> pack_blocks(const BlockDesc& desc, Memory memory = {});

/// Row i of y, which is float32 `[rows, input channels]`, gets the weights of output channel
/// `first + i`, as for an embedding.
/// @snippet blocks.cpp pack_blocks
inline Status read_block_rows(const BlockWeights& weights, std::size_t first, const Matrix& y);

}  // namespace QK_BUILD

namespace detail {
inline namespace QK_BUILD {

template <class Source, class Desc>
Result<size_t> packed_source_size(const Desc& desc) {
  Source source;
  QK_TRY(source.open(desc));
  return Block::size_for(source.layout().bytes);
}

template <class Source, class Desc>
Result<BlockWeights> pack_described(const Desc& desc, Memory memory) {
  Source source;
  QK_TRY(source.open(desc));
  QK_TRY(source.check_data(memory));
  Block packed;
  QK_TRY(pack_source(source.layout(), source, memory, packed));
  return BlockWeights(static_cast<Block&&>(packed), source.layout());
}

// Not for empty weights.
QK_INLINE BlockLayout layout_of(const BlockWeights& weights) {
  const BlockShape& shape = weights.detail_shape();
  return block_layout(shape.kind, shape.outputs, shape.depth, shape.block);
}

// All their bytes.
inline Fault resolve_weights(const BlockWeights& weights, Strided& view) {
  const Byte* const panels = weights.detail_panels();
  if (panels == nullptr) return invalid("weights", "were moved from, or never packed");
  return resolve("weights", ConstTensor{panels, {weights.size_bytes() - Block::size_for(0)}}, view);
}

inline Fault resolve_floats(const char* name, const ConstMatrix& matrix, size_t columns,
                            Strided& view) {
  QK_TRY(check_float(name, matrix.data.type));
  if (matrix.columns != columns)
    return invalid(name, "has % columns, and needs %", matrix.columns, columns);
  return resolve(name, as_image(matrix), view);
}

// Of a view that was a matrix.
QK_INLINE Byte* matrix_row(const Strided& view, size_t row) {
  return view.elements == 0 ? nullptr : address_in(view, {0, 0, row});
}

}  // namespace QK_BUILD
}  // namespace detail

inline namespace QK_BUILD {

inline Result<std::size_t> gguf_size(const GgufDesc& desc) {
  detail::GgufSource source;
  QK_TRY(source.open(desc));
  return source.size();
}

inline Result<std::size_t> packed_gguf_size(const GgufDesc& desc) {
  return detail::packed_source_size<detail::GgufSource>(desc);
}

inline Result<std::size_t> packed_blocks_size(const BlockDesc& desc) {
  return detail::packed_source_size<detail::ArraySource>(desc);
}

inline Result<BlockWeights> pack_gguf(const GgufDesc& desc, Memory memory) {
  return detail::pack_described<detail::GgufSource>(desc, memory);
}

inline Result<BlockWeights> pack_blocks(const BlockDesc& desc, Memory memory) {
  return detail::pack_described<detail::ArraySource>(desc, memory);
}

inline Status read_block_rows(const BlockWeights& weights, std::size_t first, const Matrix& y) {
  using namespace detail;
  Strided packed{};
  Strided out{};
  QK_TRY(resolve_weights(weights, packed));
  QK_TRY(resolve_floats("y", y, weights.input_channels(), out));
  const size_t channels = weights.output_channels();
  if (first > channels || y.rows > channels - first)
    return invalid("first", "% rows from % on pass the weights' %", y.rows, first, channels);
  QK_TRY(check_output_apart(out, {&packed}, {}));
  const BlockLayout layout = layout_of(weights);
  const QuietFloats quiet;
  for (size_t row = 0; row < y.rows; ++row)
    read_channel(layout, weights.detail_panels(), first + row, matrix_row(out, row));
  return {};
}

}  // namespace QK_BUILD
}  // namespace qk
