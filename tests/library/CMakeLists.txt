# The kernels are slow to compile, so the tests reach them through support/lib.hpp.
set(kernel_sources support/lib_layers.cpp support/lib_stateless.cpp)

function(qk_test_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC qk_program GTest::gtest_main)
endfunction()

qk_test_objects(library_kernels ${kernel_sources})
qk_test_objects(library_support support/algorithms.cpp support/array.cpp support/buffer.cpp support/geometry.cpp
                support/layer.cpp support/random_layer.cpp support/stateless.cpp support/trial.cpp
                support/wild_call.cpp)
set(cases digest_test.cpp thread_test.cpp)
# The others start no threads.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  list(APPEND cases algorithm_test.cpp binary_test.cpp chain_test.cpp conv_test.cpp
       conv_transpose_test.cpp convert_test.cpp dense_test.cpp detection_test.cpp
       direct_3x3_test.cpp dynamic_test.cpp empty_test.cpp exact_sum_test.cpp
       framework_vectors_test.cpp isa_test.cpp layer_error_test.cpp lookup_test.cpp matmul_test.cpp
       output_stage_test.cpp pitfall_test.cpp pool_test.cpp property_test.cpp rounding_test.cpp
       softmax_test.cpp stateless_error_test.cpp status_test.cpp float_exception_test.cpp)
endif()
if(qk_native_x86_linux AND NOT qk_sanitized AND CMAKE_BUILD_TYPE STREQUAL "Release")
  list(APPEND cases stack_test.cpp)
endif()
qk_test_objects(library_cases ${cases})
if(NOT MSVC)
  # The time goes to the library and the reference. Programs link the optimized objects first, so
  # that the linker takes its inline functions from those.
  target_compile_options(library_cases PRIVATE -O0)
endif()
target_compile_definitions(
  library_cases PRIVATE QK_FRAMEWORK_VECTORS="${CMAKE_CURRENT_SOURCE_DIR}/framework_vectors.txt")

qk_compile_in_batches(30 library_kernels library_support library_cases)

add_executable(library_tests)
target_link_libraries(library_tests PRIVATE library_kernels library_support library_cases)

if(qk_sanitized)
  # Otherwise watching the reference would take most of the time.
  target_compile_options(library_support PRIVATE -O2 -fno-sanitize=all)
endif()
if(CMAKE_CROSSCOMPILING_EMULATOR MATCHES "qemu-aarch64")
  set(under_qemu_aarch64 ON)
else()
  # The instruction sets, and so the tests, depend on the CPU that runs them.
  gtest_discover_tests(library_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
                       PROPERTIES LABELS library)
endif()

function(qk_add_library_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS library)
endfunction()

# Runs the tests that match `filter`, and fails if there are none.
function(qk_add_selection name filter)
  qk_add_library_test(${name} ${ARGN} --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "PASSED  . 0 tests")
endfunction()

include(qemu.cmake)
if(qk_native_x86_linux AND NOT qk_sanitized)
  add_subdirectory(emulated)
endif()
if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  add_subdirectory(programs)
endif()
