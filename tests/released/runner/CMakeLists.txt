find_package(Python3 3.9 QUIET COMPONENTS Interpreter)
if(NOT Python3_FOUND)
  qk_leave_out("the check of qk-run's released command line, which needs Python")
  return()
endif()
add_test(NAME Released.CommandLine
         COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/command_line.py
                 $<TARGET_FILE:qk-run> ${PROJECT_SOURCE_DIR}/examples/digits)
set_tests_properties(Released.CommandLine PROPERTIES LABELS released)
