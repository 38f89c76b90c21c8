# Each dependency is taken from the system if it is there, and fetched at a pinned release if not.

include(FetchContent)

function(qk_fetch name repository tag)
  message(STATUS "qk: ${name} not found, fetching ${tag}")
  FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag}
                       GIT_SHALLOW ON ${ARGN})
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
    qk_fetch(xsimd xtensor-stack/xsimd 14.2.0 SOURCE_SUBDIR include)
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
    qk_fetch(googletest google/googletest v1.15.2)
    if(NOT MSVC)
      # It takes longer to optimize than it ever runs.
      target_compile_options(gtest PRIVATE -O0)
    endif()
  endif()
  include(GoogleTest)
endmacro()

macro(qk_require_benchmark)
  find_package(benchmark 1.7 CONFIG QUIET)
  if(NOT TARGET benchmark::benchmark)
    set(BENCHMARK_ENABLE_TESTING OFF)
    set(BENCHMARK_ENABLE_INSTALL OFF)
    qk_fetch(benchmark google/benchmark v1.9.1)
  endif()
endmacro()
