# Compares the symbols of the copies that two_versions.cmake builds.

function(read_symbols object out)
  execute_process(COMMAND ${NM} --demangle --extern-only --format=just-symbols ${object}
                  OUTPUT_VARIABLE text COMMAND_ERROR_IS_FATAL ANY)
  # Square brackets would hide the separators of a list.
  string(REGEX REPLACE "[][]" "|" text "${text}")
  string(REGEX MATCHALL "[^\n]*qk::[^\n]*" symbols "${text}")
  if(NOT symbols MATCHES "detected_isas")
    message(FATAL_ERROR "${object} lacks qk's symbols")
  endif()
  set(${out} "${symbols}" PARENT_SCOPE)
endfunction()

# Fails if `other` has a symbol of the present copy that does not match `allowed`.
function(compare other allowed)
  read_symbols(${PRESENT} shared)
  read_symbols(${other} theirs)
  set(only_ours "${shared}")
  list(REMOVE_ITEM only_ours ${theirs})
  list(REMOVE_ITEM shared ${only_ours})
  list(FILTER shared EXCLUDE REGEX "${allowed}")
  if(shared)
    list(JOIN shared "\n" shared)
    message(FATAL_ERROR "${other} shares:\n${shared}")
  endif()
endfunction()

# The standard library's templates only move these two types, which every version lays out alike.
compare(${LATER} "(std|__gnu_cxx)::.*qk::(PackedWeights|Size2)")
compare(${RENAMED} "^$")

# The copies call few operators, so this looks at files that have the rest.
foreach(object ${WHOLE} ${KERNELS})
  read_symbols(${object} symbols)
  list(FILTER symbols INCLUDE REGEX "qk::detail::([^v]|v[^0-9])")
  if(symbols)
    list(JOIN symbols "\n" symbols)
    message(FATAL_ERROR "These belong in QK_RELEASE or QK_BUILD:\n${symbols}")
  endif()
endforeach()
