add_library(qk_llama STATIC decoder.cpp gguf.cpp model.cpp)
target_include_directories(qk_llama PUBLIC .)
target_link_libraries(qk_llama PUBLIC qk_example_common)
qk_compile_by_folder(qk_llama)

# The tests also link this with emulated kernels.
add_library(qk_llama_main OBJECT main.cpp)
target_link_libraries(qk_llama_main PUBLIC qk_llama)

add_executable(qk-llama)
target_link_libraries(qk-llama PRIVATE qk_llama_main)
