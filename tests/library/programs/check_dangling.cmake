# COMPILER, whose kind is ID, must warn on exactly those lines of dangling.cpp that name that kind.

set(source ${CMAKE_CURRENT_LIST_DIR}/dangling.cpp)
execute_process(COMMAND ${COMPILER} -std=c++17 -fsyntax-only -Wall -Wextra -DQK_SEPARATE_KERNELS
                        -I${CMAKE_CURRENT_LIST_DIR}/../../../include ${source}
                ERROR_VARIABLE printed RESULT_VARIABLE failed)
string(REGEX MATCHALL "dangling.cpp:[0-9]+:[0-9]+: warning" warned "${printed}")
list(TRANSFORM warned REPLACE "dangling.cpp:([0-9]+):.*" "\\1")
list(REMOVE_DUPLICATES warned)

file(READ ${source} text)
string(REGEX REPLACE "[][;]" "" text "${text}")
string(REPLACE "\n" "\n;" lines "${text}")
set(expected "")
set(number 0)
foreach(line IN LISTS lines)
  math(EXPR number "${number} + 1")
  if(line MATCHES "^  .*// (Clang )?${ID}")
    list(APPEND expected ${number})
  endif()
endforeach()
if(failed OR NOT expected OR NOT warned STREQUAL expected)
  message(FATAL_ERROR "${printed}\nExpected warnings on lines ${expected}, and got ${warned}")
endif()
