# The kernels are slow to compile, so the tests reach them through support/lib.hpp.
file(GLOB kernel_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} support/lib_*.cpp)

function(qk_test_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC qk_program GTest::gtest_main)
endfunction()

qk_test_objects(library_kernels ${kernel_sources})
file(GLOB support_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} support/*.cpp)
list(REMOVE_ITEM support_sources ${kernel_sources})
qk_test_objects(library_support ${support_sources})

# operators/    each public function against the reference and against worked values
# algorithms/   each way of computing a layer, forced, up to its bounds; and the choice among them
# contracts/    what holds for all: errors, threads, digests, detection, stack and float exceptions
file(GLOB cases CONFIGURE_DEPENDS operators/*.cpp algorithms/*.cpp contracts/*.cpp)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  # The others start no threads.
  list(FILTER cases INCLUDE REGEX "(digest|thread)_test.cpp$")
endif()
option(QK_TEST_ONLY_DIGESTS "Of the library's tests, build the digests and the size limits" OFF)
if(QK_TEST_ONLY_DIGESTS)
  list(FILTER cases INCLUDE REGEX "(digest|size_limit)_test.cpp$")
endif()
if(EMSCRIPTEN)
  # WebAssembly has no floating-point flags.
  list(FILTER cases EXCLUDE REGEX "/float_exception_test.cpp$")
endif()
if(NOT (qk_native_x86_linux AND NOT qk_sanitized AND CMAKE_BUILD_TYPE STREQUAL "Release"))
  list(FILTER cases EXCLUDE REGEX "/stack_test.cpp$")
endif()
qk_test_objects(library_cases ${cases})
if(NOT MSVC)
  # The time goes to the library and the reference. Programs link the optimized objects first, so
  # that the linker takes its inline functions from those.
  target_compile_options(library_cases PRIVATE -O0)
endif()
target_compile_definitions(
  library_cases
  PRIVATE QK_FRAMEWORK_VECTORS="${CMAKE_CURRENT_SOURCE_DIR}/operators/framework_vectors.txt")

qk_compile_in_batches(60 library_kernels library_support library_cases)

add_executable(library_tests)
target_link_libraries(library_tests PRIVATE library_kernels library_support library_cases)

if(qk_sanitized)
  # Otherwise watching the reference would take most of the time.
  target_compile_options(library_support PRIVATE -O2 -fno-sanitize=all)
endif()
if(CMAKE_CROSSCOMPILING_EMULATOR MATCHES "qemu-aarch64")
  set(under_qemu_aarch64 ON)
elseif(CMAKE_CROSSCOMPILING_EMULATOR MATCHES "qemu-")
  set(under_other_qemu ON)
elseif(NOT EMSCRIPTEN)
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

# Suites whose kernels no set replaces by adding dot products.
set(without_dot_products AddAndMultiply.*:Convert.*:Pooling.*:Softmax.*:QuantizeDynamic.*:FloatSteps.*)
string(APPEND without_dot_products :Norms.*:MaskedSoftmax.*:QuantizeRows.*:FloatProduct.*)

include(qemu.cmake)
if(EMSCRIPTEN)
  include(node.cmake)
endif()
if(qk_native_x86_linux AND NOT qk_sanitized)
  add_subdirectory(emulated)
endif()
if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  add_subdirectory(programs)
endif()
