# What ./dev schemes loads. It compiles only the kernels that it calls, for this CPU.
add_library(scheme_layers MODULE layers.cpp)
target_link_libraries(scheme_layers PRIVATE qk_header_only)
target_compile_definitions(scheme_layers PRIVATE ${qk_only_isas_here})
set_target_properties(scheme_layers PROPERTIES PREFIX "" SUFFIX .so
                                               LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
