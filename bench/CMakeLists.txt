qk_require_benchmark()

add_executable(qk-bench arguments.cpp block_layers.cpp ceiling.cpp cores.cpp exact_output.cpp
                        float_products.cpp float_rows.cpp main.cpp measure.cpp problem.cpp
                        qk_contender.cpp race.cpp replay.cpp workload.cpp peers/python_peer.cpp)
if(CMAKE_EXPORT_COMPILE_COMMANDS)
  # Only for the linter: one large file would change what the compiler inlines.
  qk_compile_by_folder(qk-bench)
endif()
target_include_directories(qk-bench PRIVATE .)
target_compile_definitions(qk-bench PRIVATE QK_BENCH_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(qk-bench PRIVATE qk_program benchmark::benchmark)

add_executable(qk-bench-opening opening.cpp)
target_link_libraries(qk-bench-opening PRIVATE qk_example_common)

# Peers are built in if they are there. bench/run installs them, and reads this list.
set(peers "")

# conda-forge's build, with the OpenMP runtime that comes beside it.
set(QK_ONEDNN_DIR ${PROJECT_SOURCE_DIR}/.deps/onednn CACHE PATH "A conda prefix with oneDNN 3")
if(EXISTS ${QK_ONEDNN_DIR}/lib/libdnnl.so AND EXISTS ${QK_ONEDNN_DIR}/lib/libgomp.so)
  target_sources(qk-bench PRIVATE peers/onednn.cpp)
  target_include_directories(qk-bench SYSTEM PRIVATE ${QK_ONEDNN_DIR}/include)
  target_link_libraries(qk-bench PRIVATE ${QK_ONEDNN_DIR}/lib/libdnnl.so
                        ${QK_ONEDNN_DIR}/lib/libgomp.so ${QK_ONEDNN_DIR}/lib/libstdc++.so)
  set_property(SOURCE main.cpp APPEND PROPERTY COMPILE_DEFINITIONS QK_BENCH_ONEDNN)
  list(APPEND peers onednn)
endif()

# Later releases changed the operator interface. LiteRT stands for those.
find_path(QK_XNNPACK_INCLUDE_DIR xnnpack.h)
find_library(QK_XNNPACK_LIBRARY XNNPACK)
find_library(QK_XNNPACK_CPUINFO_LIBRARY cpuinfo)
if(QK_XNNPACK_INCLUDE_DIR AND QK_XNNPACK_LIBRARY AND QK_XNNPACK_CPUINFO_LIBRARY)
  file(STRINGS ${QK_XNNPACK_INCLUDE_DIR}/xnnpack.h old_interface
       REGEX xnn_create_convolution2d_nhwc_qc8)
  file(STRINGS ${QK_XNNPACK_INCLUDE_DIR}/xnnpack.h new_interface REGEX xnn_caches_t)
  if(old_interface AND NOT new_interface)
    target_sources(qk-bench PRIVATE peers/xnnpack.cpp)
    target_include_directories(qk-bench SYSTEM PRIVATE ${QK_XNNPACK_INCLUDE_DIR})
    target_link_libraries(qk-bench PRIVATE ${QK_XNNPACK_LIBRARY} ${QK_XNNPACK_CPUINFO_LIBRARY})
    set_property(SOURCE main.cpp APPEND PROPERTY COMPILE_DEFINITIONS QK_BENCH_XNNPACK)
    list(APPEND peers xnnpack)
  endif()
endif()

file(WRITE ${PROJECT_BINARY_DIR}/bench/peers.txt "${peers}")
