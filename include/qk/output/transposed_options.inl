// Clang warns about a set's region that defines no function, so these have names of their own.

inline void write_sloped(const Stage& stage, const SumBlock& block, Target y) {
  write_transposed<Encoding::sloped>(stage, block, y);
}

inline void write_rounded(const Stage& stage, const SumBlock& block, Target y) {
  write_transposed<Encoding::rounded>(stage, block, y);
}

inline constexpr TransposedOptionWriters transposed_option_writers{write_sloped, write_rounded};
