# Promises that depend on how a program is compiled, linked or started.

if(NOT qk_sanitized AND NOT WIN32)
  include(other_builds.cmake)
endif()

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR CMAKE_CROSSCOMPILING)
  return()
endif()

add_executable(allocation_tests allocation_test.cpp)
target_link_libraries(allocation_tests PRIVATE library_support library_kernels)
target_link_options(allocation_tests PRIVATE LINKER:--wrap=malloc,--wrap=_Znwm)
gtest_discover_tests(allocation_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
                     PROPERTIES LABELS library)

# Sanitizers do not follow a fork of a process with threads.
if(NOT qk_sanitized)
  add_executable(fork_tests fork_test.cpp)
  target_link_libraries(fork_tests PRIVATE qk_header_only GTest::gtest_main)
  target_compile_options(fork_tests PRIVATE -O0)
  qk_add_selection(Fork Fork.* fork_tests)
endif()

if(QK_TEST_COMPILATION)
  foreach(compiler ${CMAKE_CXX_COMPILER} ${QK_TEST_COMPILERS})
    get_filename_component(name ${compiler} NAME)
    set(id GNU)
    if(name MATCHES "clang" OR (compiler STREQUAL CMAKE_CXX_COMPILER
                                AND CMAKE_CXX_COMPILER_ID MATCHES "Clang"))
      set(id Clang)
    endif()
    qk_add_library_test(DanglingViewsWarn/${name} ${CMAKE_COMMAND} -DCOMPILER=${compiler} -DID=${id}
                        -P ${CMAKE_CURRENT_SOURCE_DIR}/check_dangling.cmake)
  endforeach()
endif()

if(NOT qk_native_x86_linux OR qk_sanitized)
  return()
endif()

if(TARGET hello_qdense)
  qk_add_library_test(Hello.PicksTheBestKernels ${CMAKE_COMMAND} -DHELLO=$<TARGET_FILE:hello_qdense>
                      -DQEMU=${qemu_x86_64} -P ${CMAKE_CURRENT_SOURCE_DIR}/check_hello.cmake)
endif()

include(two_versions.cmake)

# At -O0 every inline function is a symbol, and the linker keeps the first copy that it meets.
foreach(file baseline sse42 avx512)
  add_library(link_${file} OBJECT link_operators.cpp)
  target_link_libraries(link_${file} PRIVATE qk_header_only)
  target_compile_options(link_${file} PRIVATE -O0)
  target_compile_definitions(link_${file} PRIVATE QK_LINKED_FILE=${file} ${qk_only_isas_here})
endforeach()
target_compile_options(link_sse42 PRIVATE -msse4.2)
target_compile_options(link_avx512 PRIVATE -march=skylake-avx512)
set_target_properties(link_sse42 link_avx512 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_library(link_main OBJECT link_main.cpp)
target_link_libraries(link_main PRIVATE qk_header_only)
target_compile_definitions(link_main PRIVATE ${qk_only_isas_here})

function(qk_add_link_test name)
  add_executable(link_${name})
  foreach(file IN LISTS ARGN)
    target_sources(link_${name} PRIVATE $<TARGET_OBJECTS:link_${file}>)
  endforeach()
  target_link_libraries(link_${name} PRIVATE qk_header_only)
  qk_add_library_test(MixedFlags.${name}/here link_${name})
  if(qemu_x86_64)
    qk_add_library_test(MixedFlags.${name}/Nehalem ${qemu_x86_64} -cpu Nehalem
                        $<TARGET_FILE:link_${name}>)
  endif()
endfunction()
qk_add_link_test(avx512_first avx512 sse42 baseline main)
qk_add_link_test(avx512_last main baseline sse42 avx512)
