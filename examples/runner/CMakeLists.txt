include(onnx_schema.cmake)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_library(qk_runner STATIC ${sources})
qk_compile_by_folder(qk_runner)
target_include_directories(qk_runner PUBLIC .)
target_link_libraries(qk_runner PUBLIC qk_example_common PRIVATE qk_onnx_schema)
if(NOT MSVC)
  # Float steps mean what they say, whatever flags the build was given.
  target_compile_options(qk_runner PUBLIC -fno-fast-math -ffp-contract=off)
  # These change no result, but let loops with comparisons and square roots vectorize.
  target_compile_options(qk_runner PRIVATE -fno-trapping-math -fno-math-errno)
endif()
if(qk_sanitized AND QK_BUILD_TESTS AND NOT QK_FUZZ AND NOT MSVC)
  # Optimizing the sanitizers' checks takes longer than it saves the tests.
  target_compile_options(qk_runner PRIVATE -O0)
endif()

add_executable(qk-run main.cpp)
target_link_libraries(qk-run PRIVATE qk_runner)
