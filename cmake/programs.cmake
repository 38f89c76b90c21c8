# Settings for qk's own programs. None of this reaches users of the library.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
find_package(Threads REQUIRED)
include(${CMAKE_CURRENT_LIST_DIR}/this_machine.cmake)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  set(qk_sanitized ON)
endif()

function(qk_leave_out what)
  if(QK_REQUIRE_ALL_TESTS)
    message(FATAL_ERROR "qk: QK_REQUIRE_ALL_TESTS forbids leaving out ${what}")
  endif()
  message(STATUS "qk: leaving out ${what}")
endfunction()

# Link to this for the library as users first meet it, threads and warnings.
add_library(qk_header_only INTERFACE)
target_link_libraries(qk_header_only INTERFACE qk::qk Threads::Threads)
if(MSVC)
  target_compile_options(qk_header_only INTERFACE /W4 $<$<BOOL:${QK_WERROR}>:/WX>)
else()
  target_compile_options(qk_header_only INTERFACE -Wall -Wextra -Wpedantic -Wshadow
                                              $<$<BOOL:${QK_WERROR}>:-Werror>)
endif()
if(qk_sanitized AND QK_BUILD_TESTS)
  target_compile_definitions(qk_header_only INTERFACE ${qk_only_isas_here})
endif()

# The same, with the kernels compiled once.
set(QK_KERNELS_SOURCE ${CMAKE_CURRENT_LIST_DIR}/kernels.cpp)
add_library(qk_program STATIC ${QK_KERNELS_SOURCE})
target_link_libraries(qk_program PUBLIC qk_header_only)
target_compile_definitions(qk_program PUBLIC QK_SEPARATE_KERNELS)
if(QK_BUILD_C)
  # The shared C library takes these objects.
  set_target_properties(qk_program PROPERTIES POSITION_INDEPENDENT_CODE ON)
endif()

# For qk's own programs in C.
function(qk_add_c_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE qk::c_static)
  set_target_properties(${name} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  target_compile_options(${name} PRIVATE $<TARGET_PROPERTY:qk_header_only,INTERFACE_COMPILE_OPTIONS>)
endfunction()

# Parsing the headers is most of each file's time, in the compiler and in the linter. Editors that
# read compile_commands.json need an entry for each file, though.
if(NOT DEFINED QK_UNITY_BUILD AND NOT CMAKE_EXPORT_COMPILE_COMMANDS)
  set(QK_UNITY_BUILD ON)
endif()

function(qk_compile_in_batches size)
  set_target_properties(${ARGN} PROPERTIES UNITY_BUILD "${QK_UNITY_BUILD}"
                                           UNITY_BUILD_BATCH_SIZE ${size})
endfunction()

function(qk_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD "${QK_UNITY_BUILD}" UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    get_filename_component(folder ${source} DIRECTORY)
    get_filename_component(folder "./${folder}" NAME)
    # Clang's analyzer follows a file's includes only if it has this in its name.
    string(MAKE_C_IDENTIFIER UnifiedSource_${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
