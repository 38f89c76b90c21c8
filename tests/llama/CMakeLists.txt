# For against_gguf.py, which ./dev gguf runs.
add_executable(decode_gguf decode_gguf.cpp)
target_link_libraries(decode_gguf PRIVATE qk_program)
if(NOT MSVC)
  target_compile_options(decode_gguf PRIVATE -O0)
endif()

find_package(Python3 3.9 QUIET COMPONENTS Interpreter)
if(NOT (Python3_FOUND AND CMAKE_SYSTEM_NAME STREQUAL Linux))
  qk_leave_out("the tests of qk-llama, which need Linux and Python")
  return()
endif()

# `cases` selects among those of llama_test.py. The arguments after it start the program.
function(qk_add_llama_test name cases)
  add_test(NAME Llama.${name} COMMAND_EXPAND_LISTS
           COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/llama_test.py ${cases} ${ARGN})
  set_tests_properties(Llama.${name} PROPERTIES LABELS llama)
endfunction()

qk_add_llama_test(SameBytes SameBytes ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:qk-llama>)
if(NOT CMAKE_CROSSCOMPILING)
  qk_add_llama_test(Command Command $<TARGET_FILE:qk-llama>)
endif()
if(TARGET emulated_kernels)
  add_executable(emulated_llama)
  target_link_libraries(emulated_llama PRIVATE emulated_kernels qk_llama_main)
  qk_add_llama_test(SameBytes/emulated SameBytes.test_paths $<TARGET_FILE:emulated_llama>)
endif()
