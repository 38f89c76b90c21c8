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
    qk_fetch(xsimd xtensor-stack/xsimd 14.2.0)
    # Its warnings are not ours to fix.
    set_target_properties(xsimd PROPERTIES INTERFACE_SYSTEM_INCLUDE_DIRECTORIES
                                           $<BUILD_INTERFACE:${xsimd_SOURCE_DIR}/include>)
  endif()
endmacro()

# Never fetched: the library is complete without it. Found by its files, because loading Debian 12's
# package configuration is a fatal error.
macro(qk_link_cpuinfo_if_found target)
  if(NOT TARGET cpuinfo::cpuinfo)
    find_path(QK_CPUINFO_INCLUDE_DIR cpuinfo.h)
    find_library(QK_CPUINFO_LIBRARY cpuinfo)
    if(QK_CPUINFO_INCLUDE_DIR AND QK_CPUINFO_LIBRARY)
      add_library(cpuinfo::cpuinfo UNKNOWN IMPORTED)
      set_target_properties(cpuinfo::cpuinfo PROPERTIES IMPORTED_LOCATION ${QK_CPUINFO_LIBRARY}
                            INTERFACE_INCLUDE_DIRECTORIES ${QK_CPUINFO_INCLUDE_DIR})
    endif()
  endif()
  if(TARGET cpuinfo::cpuinfo)
    target_link_libraries(${target} INTERFACE cpuinfo::cpuinfo)
    target_compile_definitions(${target} INTERFACE QK_HAS_CPUINFO=1)
  endif()
endmacro()

macro(qk_require_googletest)
  find_package(GTest 1.11 CONFIG QUIET)
  if(NOT TARGET GTest::gtest_main)
    set(INSTALL_GTEST OFF)
    qk_fetch(googletest google/googletest v1.15.2)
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
