// Linked with --wrap=main, this starts main QK_STACK_SHIFT bytes further down the stack. Windows
// aligns the stack to 16 bytes, so code that counts on 32 fails at a shift of either 0 or 16.
#include <cstdlib>

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names.
extern "C" int __real_main(int count, char** words);

extern "C" int __wrap_main(int count, char** words) {
  const char* shift = std::getenv("QK_STACK_SHIFT");
  auto* gap = static_cast<volatile char*>(
      __builtin_alloca(16 + (shift != nullptr ? std::strtoul(shift, nullptr, 10) : 0)));
  *gap = 0;
  return __real_main(count, words) + *gap;
}
// NOLINTEND(bugprone-reserved-identifier)
