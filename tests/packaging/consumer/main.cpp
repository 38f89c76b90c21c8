// Adds two tensors, and prints what it was built with.
#include <cstdint>
#include <cstdio>
#include <qk/qadd.hpp>
#include <qk/version.hpp>

int main() {
  const std::uint8_t a[3] = {10, 100, 250};
  const std::int8_t b[3] = {-3, 20, 127};
  std::uint8_t y[3] = {};
  const qk::Status status =
      qk::qadd({&a[0], {3}}, {&b[0], {3}}, {&y[0], {3}}, {{0.5F, 0}, {1.0F, 0}, {0.5F, 1}});
  std::printf("sum=%d,%d,%d%s\n", y[0], y[1], y[2], status.message());
  std::printf("version=%d.%d.%d\n", QK_VERSION / 10000, QK_VERSION / 100 % 100, QK_VERSION % 100);
  std::printf("isa=%s\n", qk::isa_name(qk::active_isa()));
#ifdef QK_HAS_CPUINFO
  std::puts("cpuinfo");
#endif
#ifdef QK_SEPARATE_KERNELS
  std::puts("separate");
#endif
}
