# Tests that pass if some code compiles. Parsing is enough, and much quicker than a build.

include(CMakeDependentOption)

# A build with sanitizers would only repeat them.
set(plain_build OFF)
if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang" AND NOT MSVC AND NOT qk_sanitized)
  set(plain_build ON)
endif()
cmake_dependent_option(QK_TEST_COMPILATION "Test that the headers and the docs' code compile" ON
                       plain_build OFF)

# For compiler lines that the tests write themselves.
set(xsimd_dirs $<TARGET_PROPERTY:xsimd,INTERFACE_INCLUDE_DIRECTORIES>)
# Naming a compiler's own folder again would reorder its search.
set(xsimd_dirs "$<FILTER:${xsimd_dirs},EXCLUDE,^(/usr/include)?$>")
set(qk_include_flags -I${PROJECT_SOURCE_DIR}/include
                     "$<$<BOOL:${xsimd_dirs}>:-isystem$<JOIN:${xsimd_dirs},$<SEMICOLON>-isystem>>")

# The arguments after the label are flags and source files.
function(qk_add_compile_test name label)
  if(CMAKE_CXX_COMPILER_TARGET)
    set(target --target=${CMAKE_CXX_COMPILER_TARGET})
  endif()
  add_test(NAME ${name} COMMAND_EXPAND_LISTS
           COMMAND ${CMAKE_CXX_COMPILER} ${target} -fsyntax-only -Werror -Wall -Wextra -Wpedantic
                   ${qk_include_flags} ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS ${label})
endfunction()
