# The C interface. ./dev ctypes runs ctypes_test.py, which needs NumPy and an installed library.

function(qk_add_c_test name)
  add_test(NAME C.${name} COMMAND_EXPAND_LISTS COMMAND ${ARGN})
  set_tests_properties(C.${name} PROPERTIES LABELS c)
endfunction()

if(TARGET hello_qdense_c)
  qk_add_c_test(Hello hello_qdense_c)
  set_tests_properties(C.Hello PROPERTIES PASS_REGULAR_EXPRESSION "\n113 10 10\n10 142 99\n")
endif()

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR CMAKE_CROSSCOMPILING)
  return()
endif()

qk_add_c_program(c_contracts contracts_test.c throwing.cpp)
target_link_options(c_contracts PRIVATE LINKER:--wrap=malloc,--wrap=_Znwm,--wrap=_ZnwmRKSt9nothrow_t)
qk_add_c_test(Contracts c_contracts)

if(qk_sanitized)
  # Optimizing the sanitizers' checks takes far longer than the test runs.
  target_compile_options(qk_c_objects PRIVATE -O0)
  return()
endif()

# It compares packed sizes, so like the installed library it does without cpuinfo.
add_executable(c_counterparts counterparts.cpp)
target_link_libraries(c_counterparts PRIVATE qk_program)
target_compile_options(c_counterparts PRIVATE -O0 -UQK_HAS_CPUINFO)
# The linter would spend its time on the headers again.
set_target_properties(c_counterparts PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

find_package(Python3 3.10 QUIET COMPONENTS Interpreter)
if(Python3_FOUND)
  qk_add_c_test(Declarations ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/declarations_test.py
                $<TARGET_FILE:qk_c_shared>)
else()
  qk_leave_out("the test of qk.h's declarations, which needs Python")
endif()

if(NOT QK_TEST_COMPILATION)
  return()
endif()

set(strict -fsyntax-only -Werror -Wall -Wextra -pedantic -Wconversion -I${PROJECT_SOURCE_DIR}/include)
set(hello ${PROJECT_SOURCE_DIR}/examples/hello_qdense.c)
foreach(compiler ${CMAKE_CXX_COMPILER} ${QK_TEST_COMPILERS} ${QK_TEST_MINGW})
  get_filename_component(name ${compiler} NAME)
  qk_add_c_test(CompilesAsC99/${name} ${compiler} ${strict} -x c -std=c99 -Wstrict-prototypes
                -DQK_C_SHARED ${hello})
endforeach()
if(QK_TEST_MINGW)
  qk_add_c_test(CompilesAsADll ${QK_TEST_MINGW} ${strict} -std=c++17 -fno-exceptions -DQK_C_EXPORTS
                -DQK_SEPARATE_KERNELS ${PROJECT_SOURCE_DIR}/c_api/qk.cpp)
endif()
