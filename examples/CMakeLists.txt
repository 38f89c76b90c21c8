# With sanitizers it would take a minute to compile the kernels again.
if(NOT qk_sanitized)
  add_executable(hello_qdense hello_qdense.cpp)
  target_link_libraries(hello_qdense PRIVATE qk_header_only)
endif()

if(QK_BUILD_C)
  qk_add_c_program(hello_qdense_c hello_qdense.c)
endif()

# These check their own results. The arguments after the name are libraries.
function(qk_add_example name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE qk_program ${ARGN})
  if(qk_sanitized AND NOT MSVC)
    # Optimizing the sanitizers' checks takes far longer than these run.
    target_compile_options(${name} PRIVATE -O0)
  endif()
  if(QK_BUILD_TESTS)
    add_test(NAME Example.${name} COMMAND ${name})
    set_tests_properties(Example.${name} PROPERTIES LABELS examples)
  endif()
endfunction()

qk_add_example(residual_block)
qk_add_example(dynamic_linear)
qk_add_example(encoder_block)

# ThreadSanitizer cannot see the synchronization inside these runtimes, and reports false races.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=[a-z,]*thread")
  return()
endif()

find_package(OpenMP QUIET COMPONENTS CXX)
if(TARGET OpenMP::OpenMP_CXX)
  qk_add_example(residual_block_openmp OpenMP::OpenMP_CXX)
else()
  qk_leave_out("the example that needs OpenMP")
endif()

find_package(TBB 2021 CONFIG QUIET)
if(TARGET TBB::tbb)
  qk_add_example(residual_block_tbb TBB::tbb)
else()
  qk_leave_out("the example that needs oneTBB")
endif()
