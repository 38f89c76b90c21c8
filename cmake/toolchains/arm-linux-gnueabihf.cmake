# Builds for 32-bit Arm Linux with Debian's cross compiler, and runs the programs under QEMU.

set(CMAKE_SYSTEM_PROCESSOR arm)
set(triple arm-linux-gnueabihf)
include(${CMAKE_CURRENT_LIST_DIR}/debian-cross.cmake)
