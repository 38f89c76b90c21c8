inline void look_up_codes(const Byte* table, const Byte* x, Byte* y, size_t count) {
  size_t i = 0;
  for (; i + vector_bytes <= count; i += vector_bytes) store(y + i, look_up(table, load(x + i)));
  for (; i < count; ++i) y[i] = table[x[i]];
}

inline constexpr LookupKernels lookup_kernels{look_up_codes};
