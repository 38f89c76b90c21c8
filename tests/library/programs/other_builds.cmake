# The user's compiler and flags compile the kernels. These are the usual tests, with the reference
# built as usual, on a library that is built otherwise.

set(QK_TEST_COMPILERS "" CACHE STRING "Further compilers, which must give the same bytes")

set(whole_library ${CMAKE_CURRENT_BINARY_DIR}/whole_library.cpp)
list(TRANSFORM kernel_sources REPLACE ".+" "#include \"\\0\"\n" OUTPUT_VARIABLE includes)
string(JOIN "" includes "#include <qk/define_kernels.hpp>\n" ${includes})
file(CONFIGURE OUTPUT ${whole_library} CONTENT "${includes}")

# The arguments after the compiler are its flags.
function(qk_test_other_build name filter compiler)
  string(MAKE_C_IDENTIFIER tests_${name} program)
  add_custom_command(
    OUTPUT ${program}.o DEPFILE ${program}.d DEPENDS ${whole_library} COMMAND_EXPAND_LISTS VERBATIM
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${compiler} -std=c++17 ${ARGN} -fno-exceptions -fno-rtti -Wno-psabi
            $<TARGET_PROPERTY:qk_header_only,INTERFACE_COMPILE_OPTIONS> -DQK_SEPARATE_KERNELS
            ${qk_include_flags} -I${CMAKE_CURRENT_SOURCE_DIR}/.. -MD -MF ${program}.d
            -c ${whole_library} -o ${program}.o
    COMMENT "Building the library as ${name}")
  add_executable(${program} ${program}.o)
  target_link_libraries(${program} PRIVATE library_support library_cases)
  if(-ffast-math IN_LIST ARGN)
    # It turns on flush-to-zero.
    target_link_options(${program} PRIVATE -ffast-math)
  endif()
  qk_add_selection(SameBytes/${name} ${filter} ${program})
endfunction()

# These let the compiler fuse, reorder and assume away NaN.
set(fast_math -O3 -ffast-math)
# The unoptimized builds show that the other sets compile.
list(APPEND fast_math ${qk_only_isas_here})
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-march=native QK_HAS_MARCH_NATIVE)
if(QK_HAS_MARCH_NATIVE)
  # On CPUs with AVX10, Clang 19 warns about the features that it picks itself.
  list(APPEND fast_math -march=native -Wno-unknown-warning-option -Wno-invalid-feature-combination)
  # GCC's guesses change with the CPU that it tunes for. The other builds still fail on them.
  list(APPEND fast_math -Wno-error=maybe-uninitialized)
  # This reverses the operands of inline assembly. It needs AVX, which keeps xsimd's own out.
  if(avx IN_LIST qk_cpu_flags)
    list(APPEND fast_math -masm=intel)
  endif()
endif()
# The suites left out are about integer sums and shapes.
set(float_suites -Algorithms.*:Chains.*:Conv.*:Dense.*:ExactSums.*:Ribbons.*:Split.*:Threads*:*ManyBlocks*:*TheMost*)
# VNNI changes nothing in these.
string(REPLACE ".*" ".*vnni" repeats ${without_dot_products})
string(APPEND float_suites :${repeats})

function(qk_test_fast_math compiler filter)
  get_filename_component(name ${compiler} NAME)
  qk_test_other_build(${name}/fast-math ${filter} ${compiler} ${fast_math})
endfunction()

function(qk_test_unoptimized compiler)
  get_filename_component(name ${compiler} NAME)
  qk_test_other_build(${name}/O0 Digest*:Stack.* ${compiler} -O0 ${ARGN})
  set_tests_properties(SameBytes/${name}/O0 PROPERTIES ENVIRONMENT QK_TEST_STACK_KIB=256)
endfunction()

if(CMAKE_CROSSCOMPILING)
  if(QK_TEST_COMPILATION)
    # Under an emulator, more would take minutes.
    qk_test_fast_math(${CMAKE_CXX_COMPILER} Digest*)
  endif()
  return()
endif()

qk_test_fast_math(${CMAKE_CXX_COMPILER} ${float_suites})
if(QK_TEST_MINGW)
  # The build for Windows is GCC's too, unoptimized, and has every set.
  qk_test_unoptimized(${CMAKE_CXX_COMPILER} ${qk_only_isas_here})
else()
  qk_test_unoptimized(${CMAKE_CXX_COMPILER})
endif()
# Each build takes a minute, so further compilers take turns.
set(optimizes OFF)
foreach(compiler IN LISTS QK_TEST_COMPILERS)
  if(optimizes)
    qk_test_fast_math(${compiler} ${float_suites})
    set(optimizes OFF)
  else()
    qk_test_unoptimized(${compiler})
    set(optimizes ON)
  endif()
endforeach()
