# Promises that depend on how a program is compiled, linked or started.

include(CheckCXXCompilerFlag)

# The user's flags compile the kernels. The same tests, with the reference built as usual, must pass
# on kernels built with flags that let the compiler fuse, reorder and assume away NaN.
list(TRANSFORM kernel_sources PREPEND ../)
add_executable(fast_math_tests ${kernel_sources} ${QK_KERNELS_SOURCE})
target_link_libraries(fast_math_tests PRIVATE library_cases library_support)
target_compile_options(fast_math_tests PRIVATE -O3 -ffast-math -fno-exceptions -fno-rtti)
target_link_options(fast_math_tests PRIVATE -ffast-math)
check_cxx_compiler_flag(-march=native QK_HAS_MARCH_NATIVE)
if(QK_HAS_MARCH_NATIVE AND NOT CMAKE_CROSSCOMPILING)
  target_compile_options(fast_math_tests PRIVATE -march=native)
endif()
# The suites left out are about integer sums and shapes.
qk_add_library_test(FastMath.SameBytes fast_math_tests --gtest_brief=1
                    --gtest_filter=-Algorithms.*:Chains.*:Conv.*:Dense.*:ExactSums.*:Threads*)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()

add_executable(allocation_tests allocation_test.cpp)
target_link_libraries(allocation_tests PRIVATE library_support library_kernels)
target_link_options(allocation_tests PRIVATE LINKER:--wrap=malloc,--wrap=_Znwm)
gtest_discover_tests(allocation_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
                     PROPERTIES LABELS library)

if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" OR CMAKE_CROSSCOMPILING)
  return()
endif()

# Sanitizers reserve more address space than QEMU can give.
find_program(QK_QEMU_X86_64 qemu-x86_64)
set(emulator "")
if(QK_QEMU_X86_64 AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  set(emulator ${QK_QEMU_X86_64})
else()
  message(STATUS "qk: the tests on an emulated old CPU are left out")
endif()

if(TARGET hello_qdense)
  qk_add_library_test(Hello.PicksTheBestKernels ${CMAKE_COMMAND} -DHELLO=$<TARGET_FILE:hello_qdense>
                      -DQEMU=${emulator} -P ${CMAKE_CURRENT_SOURCE_DIR}/check_hello.cmake)
endif()

# At -O0 every inline function is a symbol, and the linker keeps the first copy that it meets.
foreach(file baseline sse42 avx512)
  add_library(link_${file} OBJECT link_operators.cpp)
  target_link_libraries(link_${file} PRIVATE qk_header_only)
  target_compile_options(link_${file} PRIVATE -O0)
  target_compile_definitions(link_${file} PRIVATE QK_LINKED_FILE=${file})
endforeach()
target_compile_options(link_sse42 PRIVATE -msse4.2)
target_compile_options(link_avx512 PRIVATE -march=skylake-avx512)
add_library(link_main OBJECT link_main.cpp)
target_link_libraries(link_main PRIVATE qk_header_only)

function(qk_add_link_test name)
  add_executable(link_${name})
  foreach(file IN LISTS ARGN)
    target_sources(link_${name} PRIVATE $<TARGET_OBJECTS:link_${file}>)
  endforeach()
  target_link_libraries(link_${name} PRIVATE qk_header_only)
  qk_add_library_test(MixedFlags.${name}/here link_${name})
  if(emulator)
    qk_add_library_test(MixedFlags.${name}/Nehalem ${emulator} -cpu Nehalem
                        $<TARGET_FILE:link_${name}>)
  endif()
endfunction()
qk_add_link_test(avx512_first avx512 sse42 baseline main)
qk_add_link_test(avx512_last main baseline sse42 avx512)
