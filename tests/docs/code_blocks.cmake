# Compiles every ```cpp block of README.md and docs/.
#
# A block is the body of a function that returns qk::Status, with its #include lines moved to the
# top. One that includes nothing of qk gets all of it. A block may use the names in given.hpp, and
# declare others in a comment on the line before it:
#
#   <!-- given: const float* logits; std::size_t classes; -->

set(sources "")
set(shared "#include <qk/qk.hpp>\n#include <qk/thread_pool.hpp>\n")

# A block that names its headers gets a file of its own, which shows that they are enough.
function(qk_add_snippet page line given code)
  get_filename_component(name ${page} NAME_WE)
  string(MAKE_C_IDENTIFIER ${name}_${line} name)
  string(REGEX MATCHALL "#include <[^>]*>[^\n]*\n" includes "${code}")
  list(JOIN includes "" includes)
  string(REGEX REPLACE "#include <[^>]*>[^\n]*" "" code "${code}")
  string(CONCAT text "${includes}#include \"given.hpp\"\nnamespace ${name} {\n${given}\n"
                     "qk::Status snippet() {\n#line ${line} \"${page}\"\n${code}return {};\n}\n}\n")
  if(includes MATCHES "<qk/")
    file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp "${text}")
    set(sources ${sources} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp PARENT_SCOPE)
  else()
    set(shared "${shared}${text}" PARENT_SCOPE)
  endif()
endfunction()

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
foreach(page IN LISTS pages)
  file(READ ${page} rest)
  set(line 1)
  while(rest MATCHES "(<!-- given:([^\n]*)-->[ \n]*)?```(cpp|c[+][+]) *\n")
    set(opening "${CMAKE_MATCH_0}")
    set(given "${CMAKE_MATCH_2}")
    string(FIND "${rest}" "${opening}" start)
    string(LENGTH "${opening}" length)
    math(EXPR start "${start} + ${length}")
    string(SUBSTRING "${rest}" 0 ${start} before)
    string(SUBSTRING "${rest}" ${start} -1 rest)
    string(REGEX REPLACE "[^\n]" "" newlines "${before}")
    string(LENGTH "${newlines}" length)
    math(EXPR line "${line} + ${length}")
    string(FIND "${rest}" "```" length)
    string(SUBSTRING "${rest}" 0 ${length} code)
    qk_add_snippet(${page} ${line} "${given}" "${code}")
  endwhile()
endforeach()
if(NOT shared MATCHES "snippet")
  message(FATAL_ERROR "qk: found no code in the docs")
endif()

file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/shared.cpp "${shared}")
qk_add_compile_test(Docs.CodeCompiles docs -std=c++17 -DQK_SEPARATE_KERNELS -Wno-unused-variable
                    -Wno-unused-but-set-variable -Wno-unknown-pragmas -I${CMAKE_CURRENT_SOURCE_DIR}
                    ${CMAKE_CURRENT_BINARY_DIR}/shared.cpp ${sources})
