# Defines the target qk_onnx_schema: the classes that protobuf generates from ONNX's schema.
# The rest of ONNX is not needed.

find_package(Protobuf QUIET)
find_path(QK_ONNX_INCLUDE_DIR onnx/onnx-ml.pb.h)
find_library(QK_ONNX_PROTO_LIBRARY onnx_proto)

if(Protobuf_FOUND AND QK_ONNX_INCLUDE_DIR AND QK_ONNX_PROTO_LIBRARY)
  add_library(qk_onnx_schema INTERFACE)
  target_include_directories(qk_onnx_schema SYSTEM INTERFACE ${QK_ONNX_INCLUDE_DIR})
  target_link_libraries(qk_onnx_schema INTERFACE ${QK_ONNX_PROTO_LIBRARY} protobuf::libprotobuf)
  target_compile_definitions(qk_onnx_schema INTERFACE ONNX_API=)
  return()
endif()

if(NOT Protobuf_FOUND OR NOT Protobuf_PROTOC_EXECUTABLE)
  set(protobuf_BUILD_TESTS OFF CACHE BOOL "")
  set(protobuf_INSTALL OFF CACHE BOOL "")
  qk_fetch(protobuf protocolbuffers/protobuf v21.12)
  set(protoc protoc)
  set(protobuf_library libprotobuf)
else()
  set(protoc ${Protobuf_PROTOC_EXECUTABLE})
  set(protobuf_library protobuf::libprotobuf)
endif()
# That folder has no CMakeLists.txt, so ONNX's own build stays out.
qk_fetch(onnx onnx/onnx v1.17.0 SOURCE_SUBDIR docs)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/schema)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${generated}/onnx/onnx-ml.pb.cc ${generated}/onnx/onnx-ml.pb.h
  COMMAND ${protoc} --cpp_out=${generated} -I ${onnx_SOURCE_DIR} onnx/onnx-ml.proto
  DEPENDS ${protoc})
add_library(qk_onnx_schema STATIC ${generated}/onnx/onnx-ml.pb.cc)
target_include_directories(qk_onnx_schema SYSTEM PUBLIC ${generated})
target_link_libraries(qk_onnx_schema PUBLIC ${protobuf_library})
