# Builds for 64-bit RISC-V Linux with Debian's cross compiler, and runs the programs under QEMU.

set(CMAKE_SYSTEM_PROCESSOR riscv64)
set(triple riscv64-linux-gnu)
include(${CMAKE_CURRENT_LIST_DIR}/debian-cross.cmake)
