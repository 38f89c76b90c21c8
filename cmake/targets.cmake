# The choices that belong to the project that uses qk. The source tree and the installed package
# both include this file, so nothing about the machine that made a package is fixed in it.

option(QK_USE_CPUINFO "Read cache sizes from cpuinfo, if it is installed" ON)
set(QK_WITHOUT_ISAS "" CACHE STRING "Instruction sets to leave out, such as amx;avx512")

# Never fetched: the library is complete without it. Found by its files, because loading Debian 12's
# package configuration is a fatal error.
function(qk_link_cpuinfo_if_found target)
  if(TARGET cpuinfo::cpuinfo)
    set(cpuinfo cpuinfo::cpuinfo)
  elseif(TARGET cpuinfo)
    set(cpuinfo cpuinfo)
  else()
    find_path(QK_CPUINFO_INCLUDE_DIR cpuinfo.h)
    find_library(QK_CPUINFO_LIBRARY cpuinfo)
    if(NOT (QK_CPUINFO_INCLUDE_DIR AND QK_CPUINFO_LIBRARY))
      return()
    endif()
    set(cpuinfo qk::cpuinfo)
    add_library(${cpuinfo} UNKNOWN IMPORTED)
    set_target_properties(${cpuinfo} PROPERTIES IMPORTED_LOCATION "${QK_CPUINFO_LIBRARY}"
                          INTERFACE_INCLUDE_DIRECTORIES "${QK_CPUINFO_INCLUDE_DIR}")
  endif()
  target_link_libraries(${target} INTERFACE $<BUILD_INTERFACE:${cpuinfo}>)
  target_compile_definitions(${target} INTERFACE $<BUILD_INTERFACE:QK_HAS_CPUINFO=1>)
endfunction()

function(qk_apply_options target)
  if(QK_USE_CPUINFO)
    qk_link_cpuinfo_if_found(${target})
  endif()
  set(optional avx2 avx_vnni avx512 avx512_vnni amx neon neon_dot neon_i8mm wasm_simd128)
  foreach(isa IN LISTS QK_WITHOUT_ISAS)
    if(NOT isa IN_LIST optional)
      list(JOIN optional ", " names)
      message(FATAL_ERROR "QK_WITHOUT_ISAS: '${isa}' is not one of ${names}")
    endif()
    string(TOUPPER ${isa} isa)
    target_compile_definitions(${target} INTERFACE $<BUILD_INTERFACE:QK_WITHOUT_${isa}>)
  endforeach()
endfunction()

# qk::kernels is qk::qk with the kernels compiled once. It is built only if something links it.
function(qk_add_kernels)
  if(TARGET qk::kernels)
    return()
  endif()
  add_library(qk_kernels STATIC EXCLUDE_FROM_ALL ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kernels.cpp)
  add_library(qk::kernels ALIAS qk_kernels)
  target_link_libraries(qk_kernels PUBLIC qk::qk)
  target_compile_definitions(qk_kernels PUBLIC QK_SEPARATE_KERNELS)
  # An engine is often a shared library.
  set_target_properties(qk_kernels PROPERTIES POSITION_INDEPENDENT_CODE ON)
endfunction()
