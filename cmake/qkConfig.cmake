# find_package(qk) defines qk::qk and qk::kernels.

if(TARGET qk::qk)
  return()
endif()
if(CMAKE_VERSION VERSION_LESS 3.21)
  set(qk_FOUND FALSE)
  set(qk_NOT_FOUND_MESSAGE "qk needs CMake 3.21 or later")
  return()
endif()
cmake_policy(VERSION 3.21)

# A program should have one xsimd, so the project's or the system's goes before qk's copy.
if(NOT TARGET xsimd)
  find_package(xsimd 14 CONFIG QUIET)
endif()
if(NOT TARGET xsimd AND NOT EXISTS ${CMAKE_CURRENT_LIST_DIR}/qkXsimd.cmake)
  set(qk_FOUND FALSE)
  set(qk_NOT_FOUND_MESSAGE "qk needs xsimd 14, and was installed without its own copy")
  return()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/qkTargets.cmake)
if(TARGET xsimd)
  target_link_libraries(qk::qk INTERFACE xsimd)
else()
  include(${CMAKE_CURRENT_LIST_DIR}/qkXsimd.cmake)
  target_link_libraries(qk::qk INTERFACE qk::xsimd)
endif()

include(${CMAKE_CURRENT_LIST_DIR}/targets.cmake)
qk_apply_options(qk::qk)
qk_add_kernels()
