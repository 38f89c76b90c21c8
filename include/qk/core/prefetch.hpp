// Hints about addresses, for the CPU and for the compiler.
#pragma once

#include <cstdint>

#include "qk/core/exact_float.hpp"

namespace qk::detail {
inline namespace QK_BUILD {

QK_INLINE std::uintptr_t address_of(const void* data) {
  return reinterpret_cast<std::uintptr_t>(data);
}

// Takes an integer, because the address may lie past the end of an array.
QK_INLINE void prefetch([[maybe_unused]] std::uintptr_t address) {
#if defined(__GNUC__) && !defined(__clang__) && QK_X86_64
  // GCC gathers the builtin's prefetches into bursts, which stall.
  __asm__ volatile("prefetcht0 %a0" : : "p"(bits_as<const char*>(address)));
#elif QK_GNU && !defined(__wasm__)
  __builtin_prefetch(bits_as<const void*>(address));
#endif
}

// The same pointer, from which the compiler can derive no other.
template <class T>
QK_INLINE T* untraced(T* pointer) {
#if QK_GNU
  __asm__("" : "+r"(pointer));
#endif
  return pointer;
}

// Also hides that it is the pointer of last time. Otherwise GCC keeps what it has loaded through it
// for the next turn of a loop, on the stack.
template <class T>
QK_INLINE T* forgotten(T* pointer) {
#if QK_GNU
  __asm__ volatile("" : "+r"(pointer));
#endif
  return pointer;
}

}  // namespace QK_BUILD
}  // namespace qk::detail
