# Settings for qk's own programs. None of this reaches users of the library.

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
find_package(Threads REQUIRED)

# Link to this for the library as users first meet it, threads and warnings.
add_library(qk_header_only INTERFACE)
target_link_libraries(qk_header_only INTERFACE qk::qk Threads::Threads)
if(MSVC)
  target_compile_options(qk_header_only INTERFACE /W4 $<$<BOOL:${QK_WERROR}>:/WX>)
else()
  target_compile_options(qk_header_only INTERFACE -Wall -Wextra -Wpedantic -Wshadow
                                              $<$<BOOL:${QK_WERROR}>:-Werror>)
endif()

# The same, with the kernels compiled once.
set(QK_KERNELS_SOURCE ${CMAKE_CURRENT_LIST_DIR}/kernels.cpp)
add_library(qk_program STATIC ${QK_KERNELS_SOURCE})
target_link_libraries(qk_program PUBLIC qk_header_only)
target_compile_definitions(qk_program PUBLIC QK_SEPARATE_KERNELS)
