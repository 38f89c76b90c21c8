# The headers under a user's flags and macros. The script `check` tests the ways to get them.

set(strict -Wconversion -Wshadow -fno-exceptions -fno-rtti)

# Without the kernels, which are most of the time and the same whichever header brings them in.
file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/qk/*.hpp)
list(FILTER headers EXCLUDE REGEX "/define_kernels.hpp$")
set(sources "")
foreach(header IN LISTS headers)
  get_filename_component(name ${header} NAME_WE)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/alone/${name}.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT "#include <qk/${name}.hpp>\n")
  list(APPEND sources ${source})
endforeach()
# Each compiler takes one standard, to halve the time. The tests below cover both on each.
set(standard 17)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set(standard 20)
endif()
qk_add_compile_test(Headers.CompileAlone/cxx${standard} headers -std=c++${standard} ${strict}
                    -DQK_SEPARATE_KERNELS ${sources})

# With all the kernels.
qk_add_compile_test(Headers.CompileAfterXsimd/cxx20 headers -std=c++20 ${strict}
                    ${CMAKE_CURRENT_SOURCE_DIR}/after_xsimd.cpp)
qk_add_compile_test(Headers.CompileAmongSystemMacros/cxx17 headers -std=c++17 ${strict}
                    ${CMAKE_CURRENT_SOURCE_DIR}/among_macros.cpp)

# Through the assembler, because on Windows a long has 32 bits. The script `windows` runs the tests.
set(QK_TEST_MINGW "" CACHE STRING "A MinGW compiler, which must compile the kernels")
if(QK_TEST_MINGW)
  add_test(NAME Headers.CompileForWindows COMMAND_EXPAND_LISTS
           COMMAND ${QK_TEST_MINGW} -std=c++17 -Werror -Wall -Wextra ${qk_include_flags}
                   -DQK_SEPARATE_KERNELS -c ${QK_KERNELS_SOURCE} -o kernels_for_windows.o)
  set_tests_properties(Headers.CompileForWindows PROPERTIES LABELS headers)
endif()
