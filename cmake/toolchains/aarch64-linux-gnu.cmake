# Builds for 64-bit Arm Linux with Debian's cross compiler, and runs the programs under QEMU.

set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(triple aarch64-linux-gnu)
include(${CMAKE_CURRENT_LIST_DIR}/debian-cross.cmake)
