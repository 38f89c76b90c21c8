# The tests on CPUs that QEMU emulates. Each run checks that dispatch picks the CPU's path.

# `repeats` are suites whose kernels another run covers. The arguments after it start QEMU.
function(qk_test_on_cpu cpu isa repeats)
  # Splitting into tasks is the same code on every path, and the digest covers it here.
  qk_add_selection(Qemu/${cpu} Detection.*:*/${isa}-Threads.*:${repeats} ${ARGN} -cpu ${cpu}
                   $<TARGET_FILE:library_tests>)
  set_tests_properties(Qemu/${cpu} PROPERTIES COST 100
                       ENVIRONMENT "QK_TEST_EXPECTED_ISA=${isa};QK_MAX_ISA=")
endfunction()

if(under_qemu_aarch64)
  set(as_on_neon ${without_dot_products}:Algorithms.Winograd*:Algorithms.All*)
  qk_test_on_cpu(cortex-a53 neon "" ${CMAKE_CROSSCOMPILING_EMULATOR})
  qk_test_on_cpu(cortex-a76 neon_dot ${as_on_neon} ${CMAKE_CROSSCOMPILING_EMULATOR})
  qk_test_on_cpu(max neon_i8mm ${as_on_neon} ${CMAKE_CROSSCOMPILING_EMULATOR})
  # Here the portable path has no SSE2 to borrow from, as on every other architecture.
  qk_add_selection(Qemu/portable Digest*/portable:Convert.*/portable:Pooling.*/portable library_tests)
elseif(qk_native_x86_linux AND NOT qk_sanitized)
  # Sanitizers reserve more address space than QEMU can give.
  find_program(QK_QEMU_X86_64 qemu-x86_64)
  if(QK_QEMU_X86_64)
    set(qemu_x86_64 ${QK_QEMU_X86_64})
    # The largest cases run natively, on the very same instructions.
    qk_test_on_cpu(Nehalem portable *ManyBlocks*:*EveryTie*:Algorithms.All* ${qemu_x86_64})
  else()
    qk_leave_out("the tests on an old x86 CPU, which need qemu-x86_64")
  endif()
endif()
