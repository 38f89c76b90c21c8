# Builds for WebAssembly with the Emscripten that ./dev installs, and runs the programs under Node.

get_filename_component(prefix ${CMAKE_CURRENT_LIST_DIR}/../../.deps/emscripten REALPATH)
set(CMAKE_CROSSCOMPILING_EMULATOR ${prefix}/bin/node)
# The host's header-only packages are of use.
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE BOTH)
file(GLOB platform ${prefix}/lib/emscripten-*/cmake/Modules/Platform/Emscripten.cmake)
include(${platform})

# Emscripten comes with the system libraries of an unoptimized link without threads or exceptions,
# and takes minutes to build any others. The objects stay optimized. Its stack is otherwise 64 KiB.
set(CMAKE_EXE_LINKER_FLAGS_INIT "-O0 -sNODERAWFS -sALLOW_MEMORY_GROWTH -sSTACK_SIZE=4MB")
