// Saturation that a host's floating-point traps and flags do not see.
#pragma once

#include <cstdint>

#include "qk/core/config.hpp"

#if !QK_GNU || !(QK_X86_64 || defined(__aarch64__) || defined(__wasm__))
#include <cfenv>
#endif

namespace qk::detail {
inline namespace QK_BUILD {

// Kernels saturate by letting a product overflow, or a conversion leave int32, because clamping
// first would cost a third more. While one of these lives, that traps nothing on this thread, and
// afterwards its flags are gone. Make one for each task, and call the kernels through pointers, so
// that the compiler cannot move their arithmetic out of its life.
//
// <cfenv> takes over 100 ns for this, and reading the control register takes about 5.
class QuietFloats {
 public:
  QuietFloats(const QuietFloats&) = delete;
  QuietFloats& operator=(const QuietFloats&) = delete;

#if QK_GNU && QK_X86_64
  QK_INLINE QuietFloats() : saved_(read()) {
    if ((saved_ & masks) != masks) write(saved_ | masks);
  }
  QK_INLINE ~QuietFloats() {
    if (((read() ^ saved_) & ~inexact) != 0) write(saved_);
  }

 private:
  static constexpr std::uint32_t masks = 0x1F80;  // Of MXCSR.
  static constexpr std::uint32_t inexact = 0x20;  // Any arithmetic raises it, so it may stay.

  QK_INLINE static std::uint32_t read() {
    std::uint32_t state;
    __asm__ volatile("stmxcsr %0" : "=m"(state) : : "memory");
    return state;
  }
  QK_INLINE static void write(std::uint32_t state) {
    __asm__ volatile("ldmxcsr %0" : : "m"(state) : "memory");
  }

  std::uint32_t saved_;
#elif QK_GNU && defined(__aarch64__)
  QK_INLINE QuietFloats() {
    __asm__ volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(control_), "=r"(flags_) : : "memory");
    if ((control_ & traps) != 0) set_control(control_ & ~traps);
  }
  QK_INLINE ~QuietFloats() {
    __asm__ volatile("msr fpsr, %0" : : "r"(flags_) : "memory");
    if ((control_ & traps) != 0) set_control(control_);
  }

 private:
  static constexpr std::uint64_t traps = 0x9F00;  // Of FPCR.

  QK_INLINE static void set_control(std::uint64_t control) {
    __asm__ volatile("msr fpcr, %0" : : "r"(control) : "memory");
  }

  std::uint64_t control_;
  std::uint64_t flags_;
#elif defined(__wasm__)
  // It has neither traps nor flags. These have bodies so that no variable of this type is unused.
  QK_INLINE QuietFloats() {}
  QK_INLINE ~QuietFloats() {}
#else
  QK_INLINE QuietFloats() { std::feholdexcept(&saved_); }
  QK_INLINE ~QuietFloats() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
#endif
};

}  // namespace QK_BUILD
}  // namespace qk::detail
