# Programs written against release 0.1.0, which must keep building and giving the same bytes.
# The sources in this folder are never edited. A new function gets a test and a digest elsewhere.

function(qk_add_released_test name)
  add_test(NAME Released.${name} COMMAND ${ARGN})
  set_tests_properties(Released.${name} PROPERTIES LABELS released)
endfunction()

add_executable(released_tests types_test.cpp calls_test.cpp digest_test.cpp)
target_link_libraries(released_tests PRIVATE qk_program GTest::gtest_main)
qk_compile_in_batches(3 released_tests)
if(NOT MSVC)
  target_compile_options(released_tests PRIVATE -O0)
endif()
# Stored weights of format 1. The files in stored/ never change either.
target_sources(released_tests PRIVATE stored_test.cpp)
target_compile_definitions(released_tests
                           PRIVATE QK_RELEASED_FILES="${CMAKE_CURRENT_SOURCE_DIR}/stored")
qk_compile_in_batches(4 released_tests)
qk_add_released_test(Library released_tests --gtest_brief=1)

# The rest is about what compiles, which other builds would only repeat.
if(NOT QK_TEST_COMPILATION)
  return()
endif()

set(sources "")
foreach(header version isa qadd qmul qlookup qsoftmax quantize requantize pool qmatmul weights
               output_stage conv_desc qdense qconv qconv_transpose thread_pool)
  string(TOUPPER ${header} name)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/only_${header}.cpp)
  file(CONFIGURE OUTPUT ${source}
       CONTENT "#include <qk/${header}.hpp>\n#define HAS_${name}\n#include \"one_header.inl\"\n")
  list(APPEND sources ${source})
endforeach()
qk_add_compile_test(Released.EachHeaderKeepsItsNames released -std=c++17 -DQK_SEPARATE_KERNELS
                    -I${CMAKE_CURRENT_SOURCE_DIR} ${sources})

foreach(sets "AVX2;NEON" "AVX512;NEON_DOT" "AVX_VNNI;AVX512_VNNI;NEON_I8MM" AMX)
  list(GET sets 0 name)
  list(TRANSFORM sets PREPEND QK_WITHOUT_)
  add_executable(released_without_${name} without.cpp)
  target_link_libraries(released_without_${name} PRIVATE qk::qk)
  target_compile_definitions(released_without_${name} PRIVATE ${sets})
  target_compile_options(released_without_${name} PRIVATE -O0)
  qk_add_released_test(Without/${name} released_without_${name})
endforeach()
# The linter needs the file only once.
set_target_properties(released_without_AVX512 released_without_AVX_VNNI released_without_AMX
                      PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
qk_add_released_test(CapFromTheEnvironment released_without_AMX portable)
set_tests_properties(Released.CapFromTheEnvironment PROPERTIES ENVIRONMENT QK_MAX_ISA=portable)
