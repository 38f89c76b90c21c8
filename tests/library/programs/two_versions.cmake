# Copies of qk that share a program. At -O0 every inline function is a symbol.

set(later_version ${CMAKE_CURRENT_BINARY_DIR}/later_version)
file(READ ${PROJECT_SOURCE_DIR}/include/qk/version.hpp text)
string(REGEX REPLACE "(#define QK_VERSION_PATCH) [0-9]+" "\\1 99" text "${text}")
file(CONFIGURE OUTPUT ${later_version}/qk/version.hpp CONTENT "${text}")

# The present copy takes its kernels from qk_program, and the later one defines its own.
set(later_source ${CMAKE_CURRENT_BINARY_DIR}/later_copy.cpp)
file(CONFIGURE OUTPUT ${later_source} CONTENT
     "#define QK_DEFINES_KERNELS\n#include \"${CMAKE_CURRENT_SOURCE_DIR}/version_copy.cpp\"\n")
add_library(copy_present OBJECT version_copy.cpp)
add_library(copy_later OBJECT ${later_source})
add_library(copy_renamed OBJECT version_copy.cpp)
foreach(copy present later renamed)
  target_link_libraries(copy_${copy} PRIVATE qk_header_only)
  target_compile_options(copy_${copy} PRIVATE -O0)
  target_compile_definitions(copy_${copy} PRIVATE QK_COPY=${copy})
endforeach()
target_compile_definitions(copy_present PRIVATE QK_SEPARATE_KERNELS)
target_include_directories(copy_later BEFORE PRIVATE ${later_version})
target_compile_definitions(copy_later PRIVATE QK_WITHOUT_AVX2)
target_compile_definitions(copy_renamed PRIVATE QK_WITHOUT_AVX2 qk=renamed_qk)
set_target_properties(copy_later copy_renamed PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(two_versions version_main.cpp)
target_link_libraries(two_versions PRIVATE copy_present copy_later copy_renamed qk_program)
qk_add_library_test(TwoVersions.Run two_versions)
qk_add_library_test(TwoVersions.ShareNoCode ${CMAKE_COMMAND} -DNM=${CMAKE_NM}
                    -DPRESENT=$<TARGET_OBJECTS:copy_present> -DLATER=$<TARGET_OBJECTS:copy_later>
                    -DRENAMED=$<TARGET_OBJECTS:copy_renamed> -DWHOLE=$<TARGET_OBJECTS:link_baseline>
                    -DKERNELS=$<TARGET_FILE:qk_program>
                    -P ${CMAKE_CURRENT_SOURCE_DIR}/check_versions.cmake)
