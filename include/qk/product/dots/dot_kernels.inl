namespace bytes {

struct Instruction {
  template <size_t part, class Weights>
  QK_INLINE static Ints add(Ints sums, DotInputs inputs, Weights weights) {
    return add_dots<part>(sums, inputs, weights);
  }
};

#include "qk/product/dots/tiles.inl"
// These need the first.
#include "qk/product/dots/finishing.inl"

inline size_t in_whole_steps(size_t depth) { return round_up(depth, step_bytes); }

}  // namespace bytes

inline constexpr DotKernels dot_kernels{dot_format,
                                        dot_tiles[bytes::tile_shapes - 1],
                                        /*output_unit=*/has_masks ? 1 : panel_width,
                                        bytes::in_whole_steps,
                                        &bytes::tile_kernels,
                                        &bytes::finishing_tiles<bytes::CodeEnding>};
