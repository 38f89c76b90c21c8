# What this CPU can run. Test builds that are slow to compile leave out the rest.

set(qk_cpu_flags "")
if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64"
   AND NOT CMAKE_CROSSCOMPILING)
  set(qk_native_x86_linux ON)
  file(STRINGS /proc/cpuinfo qk_cpu_flags REGEX "^flags" LIMIT_COUNT 1)
  string(REPLACE " " ";" qk_cpu_flags "${qk_cpu_flags}")
endif()

# The newer x86 sets are half of the time that the kernels take to compile.
set(qk_isas_not_here "")
set(qk_only_isas_here "")
set(isas avx_vnni avx512 avx512_vnni amx)
set(flags avx_vnni avx512bw avx512_vnni amx_int8)
foreach(isa flag IN ZIP_LISTS isas flags)
  if(qk_native_x86_linux AND NOT flag IN_LIST qk_cpu_flags)
    list(APPEND qk_isas_not_here ${isa})
    string(TOUPPER -DQK_WITHOUT_${isa} definition)
    list(APPEND qk_only_isas_here ${definition})
  endif()
endforeach()
