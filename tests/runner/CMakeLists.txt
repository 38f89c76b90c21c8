find_path(QK_ONNX_NODE_TESTS test_qlinearconv
          PATH_SUFFIXES share/libonnx-testdata/data/node
          PATHS /usr /usr/local ${FETCHCONTENT_BASE_DIR}/onnx-src/onnx/backend/test/data/node
          DOC "The folder of ONNX's node tests")
if(NOT QK_ONNX_NODE_TESTS)
  qk_leave_out("ONNX's node tests, which need libonnx-testdata")
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(runner_tests ${sources})
qk_compile_in_batches(6 runner_tests)
target_link_libraries(runner_tests PRIVATE qk_runner qk_onnx_schema GTest::gtest_main)
target_compile_definitions(runner_tests PRIVATE
  QK_DIGITS_DIR="${PROJECT_SOURCE_DIR}/examples/digits" QK_ONNX_NODE_TESTS="${QK_ONNX_NODE_TESTS}")
if(NOT MSVC)
  # The tests' own code is slow to optimize and gains nothing.
  target_compile_options(runner_tests PRIVATE -O0)
endif()
gtest_discover_tests(runner_tests DISCOVERY_MODE PRE_TEST PROPERTIES LABELS runner)

find_package(Python3 3.9 QUIET COMPONENTS Interpreter)
if(Python3_FOUND AND CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_test(NAME Command.AsAProcess COMMAND_EXPAND_LISTS
           COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/process_test.py
                   $<TARGET_FILE:qk-run> ${PROJECT_SOURCE_DIR}/examples/digits
                   $<$<BOOL:${qk_sanitized}>:--sanitized>)
  set_tests_properties(Command.AsAProcess PROPERTIES LABELS runner)
else()
  qk_leave_out("the tests of qk-run as a process, which need Linux and Python")
endif()
