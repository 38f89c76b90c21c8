# Runs the program HELLO, which prints "isa: NAME" and then a result: as it is, capped by the
# environment, and on an old CPU if QEMU names an emulator.

function(run_hello)
  execute_process(COMMAND ${CMAKE_COMMAND} -E env --unset=QK_MAX_ISA ${ARGN} ${HELLO}
                  OUTPUT_VARIABLE output ERROR_VARIABLE errors COMMAND_ERROR_IS_FATAL ANY)
  if(NOT output MATCHES "^isa: ([a-z0-9_]+)\n(.+)$")
    message(FATAL_ERROR "unexpected output: ${output}${errors}")
  endif()
  set(isa ${CMAKE_MATCH_1} PARENT_SCOPE)
  set(result "${CMAKE_MATCH_2}" PARENT_SCOPE)
endfunction()

function(expect_portable native_result)
  run_hello(${ARGN})
  if(NOT isa STREQUAL "portable" OR NOT result STREQUAL native_result)
    message(FATAL_ERROR "with ${ARGN}: ${isa} gave ${result} instead of ${native_result}")
  endif()
endfunction()

run_hello()
file(STRINGS /proc/cpuinfo cpu_flags REGEX "^flags" LIMIT_COUNT 1)
if(cpu_flags MATCHES " avx2" AND cpu_flags MATCHES " fma" AND NOT isa MATCHES "^(avx|amx)")
  message(FATAL_ERROR "this CPU has AVX2, but qk chose ${isa}")
endif()

expect_portable("${result}" QK_MAX_ISA=portable)
if(QEMU)
  expect_portable("${result}" ${QEMU} -cpu Nehalem)
endif()
