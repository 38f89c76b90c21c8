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
  # Blocking is the same code on every path, so one CPU takes the largest shapes.
  qk_test_on_cpu(cortex-a53 neon *ManyBlocks* ${CMAKE_CROSSCOMPILING_EMULATOR})
  qk_test_on_cpu(cortex-a76 neon_dot ${as_on_neon}:*ManyBlocks* ${CMAKE_CROSSCOMPILING_EMULATOR})
  qk_test_on_cpu(max neon_i8mm ${as_on_neon}:Ribbons.*:BlockDense.*:Stage.FixedPoint*
                 ${CMAKE_CROSSCOMPILING_EMULATOR})
  # Here the portable path has xsimd, and no SSE2 to borrow from.
  qk_add_selection(Qemu/portable Digest*/portable:Convert.*/portable:Pooling.*/portable-*EveryTie*
                   library_tests)
elseif(under_other_qemu)
  # These have only the portable path, in plain C++.
  qk_add_selection(Qemu/${CMAKE_SYSTEM_PROCESSOR} * library_tests)
elseif(qk_native_x86_linux AND NOT qk_sanitized)
  # Sanitizers reserve more address space than QEMU can give.
  find_program(QK_QEMU_X86_64 qemu-x86_64)
  if(QK_QEMU_X86_64)
    set(qemu_x86_64 ${QK_QEMU_X86_64})
    # The very same instructions run natively. Here it is enough to reach each kernel, to show that
    # none is too new for the CPU.
    set(large *ManyBlocks*:*EveryTie*:Algorithms.All*:Stage.*:ExactSums.*:Conv.Random*:Dense.Random*)
    string(APPEND large :*TheirLargestValues*:*AtItsBound*)
    qk_test_on_cpu(Nehalem portable ${large}:ConvTranspose.Random*:${without_dot_products} ${qemu_x86_64})
  else()
    qk_leave_out("the tests on an old x86 CPU, which need qemu-x86_64")
  endif()
endif()
