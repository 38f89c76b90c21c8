# The library's tests on the x86 paths that this CPU may lack. The models themselves need AVX2.

find_path(QK_SIMDE_INCLUDE_DIR simde/x86/avx512.h HINTS ${PROJECT_SOURCE_DIR}/.deps/simde/include)
if(QK_SIMDE_INCLUDE_DIR)
  file(STRINGS ${QK_SIMDE_INCLUDE_DIR}/simde/simde-common.h recent_simde
       REGEX "define SIMDE_VERSION_MINOR ([89]|[1-9][0-9])")
endif()
if(NOT (recent_simde AND avx2 IN_LIST qk_cpu_flags))
  qk_leave_out("the tests on emulated x86 paths, which need SIMDe 0.8 and a CPU with AVX2")
  return()
endif()

# The linker takes these kernels, and so leaves the real ones in their archive.
add_library(emulated_kernels OBJECT kernels.cpp tile_unit.cpp)
target_include_directories(emulated_kernels PUBLIC ..)
target_include_directories(emulated_kernels SYSTEM PRIVATE ${QK_SIMDE_INCLUDE_DIR})
target_link_libraries(emulated_kernels PUBLIC qk_program)
target_compile_options(emulated_kernels PRIVATE -Wno-psabi)
add_executable(emulated_tests amx_test.cpp)
target_link_libraries(emulated_tests PRIVATE emulated_kernels library_kernels library_support
                                             library_cases)
set_source_files_properties(kernels.cpp PROPERTIES COMPILE_OPTIONS "-O1;-mavx2;-mfma;-ffp-contract=off")
set_source_files_properties(tile_unit.cpp PROPERTIES COMPILE_OPTIONS "-O3;-mavx2")

foreach(isa avx_vnni avx512 avx512_vnni amx)
  # A path that runs natively needs only its digest here. The system may yet refuse AMX.
  if(isa IN_LIST qk_isas_not_here OR isa STREQUAL "amx")
    set(repeats "")
    if(NOT isa STREQUAL "avx512")
      list(APPEND repeats ${without_dot_products})
    endif()
    # These two split their work as avx2 and avx512_vnni do, and the digest covers it here.
    if(isa MATCHES "^(avx512|avx_vnni)$")
      list(APPEND repeats Threads.*)
    endif()
    # AMX replaces only the products of panels.
    if(isa STREQUAL "amx")
      list(APPEND repeats Threads.Stateless* Ribbons.*)
    endif()
    list(JOIN repeats : repeats)
    qk_add_selection(Emulated/${isa} */${isa}-${repeats} emulated_tests)
    set_tests_properties(Emulated/${isa} PROPERTIES COST 50 ENVIRONMENT QK_TEST_FEWER_TRIALS=1)
  else()
    qk_add_selection(Emulated/${isa} Digest*/${isa} emulated_tests)
  endif()
endforeach()
qk_add_selection(Emulated/tiles Amx.* emulated_tests)
qk_add_selection(Emulated/amx_refused AmxRefused.* emulated_tests)
set_tests_properties(Emulated/amx_refused PROPERTIES ENVIRONMENT QK_TEST_REFUSE_AMX=1)
