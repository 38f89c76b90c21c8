namespace words {

struct Instruction {
  template <size_t part>
  QK_INLINE static Ints add(Ints sums, Ints inputs, Ints weights) {
    return add_word_dots(sums, inputs, weights);
  }
};

#include "qk/product/dots/tiles.inl"

}  // namespace words
