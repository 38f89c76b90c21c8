# What qk-run and qk-llama share: errors, writing files without losing any, and the cache.
add_library(qk_example_common STATIC drafts.cpp mapped_file.cpp output_files.cpp weight_cache.cpp)
target_include_directories(qk_example_common PUBLIC ..)
target_link_libraries(qk_example_common PUBLIC qk_program)
qk_compile_by_folder(qk_example_common)
