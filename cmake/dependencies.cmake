# Each dependency is taken from the system if it is there, and fetched if not. A tag can be moved, so
# a download is pinned by its commit, or by the hash of its archive.

if(POLICY CMP0135)
  cmake_policy(SET CMP0135 NEW)
endif()
include(FetchContent)

# The arguments after the release say where it is, as for FetchContent_Declare.
function(qk_fetch name release)
  message(STATUS "qk: ${name} not found, fetching ${release}")
  FetchContent_Declare(${name} ${ARGN})
  FetchContent_MakeAvailable(${name})
  set(${name}_SOURCE_DIR ${${name}_SOURCE_DIR} PARENT_SCOPE)
endfunction()

macro(qk_require_xsimd)
  if(NOT TARGET xsimd)
    find_package(xsimd 14 CONFIG QUIET HINTS ${PROJECT_SOURCE_DIR}/.deps/xsimd)
  endif()
  if(NOT TARGET xsimd)
    # That folder has no CMakeLists.txt, so xsimd's options and install rules stay out. The target
    # is global, because a project that asks FetchContent for xsimd afterwards gets nothing more.
    qk_fetch(xsimd 14.2.0 URL https://github.com/xtensor-stack/xsimd/archive/14.2.0.tar.gz
             URL_HASH SHA256=21e841ab684b05331e81e7f782431753a029ef7b7d9d6d3ddab837e7782a40ee
             SOURCE_SUBDIR include)
  endif()
  if(NOT TARGET xsimd)
    add_library(xsimd INTERFACE IMPORTED GLOBAL)
    target_include_directories(xsimd INTERFACE ${xsimd_SOURCE_DIR}/include)
  endif()
endmacro()

macro(qk_require_googletest)
  find_package(GTest 1.11 CONFIG QUIET)
  if(NOT TARGET GTest::gtest_main)
    set(INSTALL_GTEST OFF)
    qk_fetch(googletest v1.15.2 GIT_REPOSITORY https://github.com/google/googletest.git
             GIT_TAG b514bdc898e2951020cbdca1304b75f5950d1f59)
    if(NOT MSVC)
      # It takes longer to optimize than it ever runs.
      target_compile_options(gtest PRIVATE -O0)
    endif()
    if(EMSCRIPTEN)
      # Its own flags ask for exceptions, which need other system libraries.
      set_target_properties(gtest gtest_main PROPERTIES COMPILE_FLAGS -fignore-exceptions)
    endif()
  endif()
  include(GoogleTest)
endmacro()

macro(qk_require_benchmark)
  find_package(benchmark 1.7 CONFIG QUIET)
  if(NOT TARGET benchmark::benchmark)
    set(BENCHMARK_ENABLE_TESTING OFF)
    set(BENCHMARK_ENABLE_INSTALL OFF)
    qk_fetch(benchmark v1.9.1 GIT_REPOSITORY https://github.com/google/benchmark.git
             GIT_TAG c58e6d0710581e3a08d65c349664128a8d9a2461)
  endif()
endmacro()
