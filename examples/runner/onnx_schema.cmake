# Defines the target qk_onnx_schema: the classes that protobuf generates from ONNX's schema.
# The rest of ONNX is not needed.

# From version 22 on, protobuf needs Abseil, which only its own package file names. Debian has no
# such file. PATH is left out, or a Python distribution on it would win over the system's protobuf.
find_package(Protobuf CONFIG QUIET NO_SYSTEM_ENVIRONMENT_PATH)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE QUIET)
endif()
find_path(QK_ONNX_INCLUDE_DIR onnx/onnx-ml.pb.h)
find_library(QK_ONNX_PROTO_LIBRARY onnx_proto)
find_file(QK_ONNX_SCHEMA NAMES onnx/onnx-ml.proto onnx/onnx.proto)

# Compiled classes suit only the protobuf that made them, so the two must be installed together.
if(Protobuf_FOUND AND QK_ONNX_PROTO_LIBRARY AND QK_ONNX_INCLUDE_DIR)
  get_target_property(protobuf_headers protobuf::libprotobuf INTERFACE_INCLUDE_DIRECTORIES)
endif()
if(QK_ONNX_INCLUDE_DIR IN_LIST protobuf_headers)
  add_library(qk_onnx_schema INTERFACE)
  target_include_directories(qk_onnx_schema SYSTEM INTERFACE ${QK_ONNX_INCLUDE_DIR})
  target_link_libraries(qk_onnx_schema INTERFACE ${QK_ONNX_PROTO_LIBRARY} protobuf::libprotobuf)
  target_compile_definitions(qk_onnx_schema INTERFACE ONNX_API=)
  return()
endif()

if(NOT Protobuf_FOUND OR NOT TARGET protobuf::protoc)
  set(protobuf_BUILD_TESTS OFF CACHE BOOL "")
  set(protobuf_INSTALL OFF CACHE BOOL "")
  qk_fetch(protobuf protocolbuffers/protobuf v21.12)
  set(protoc protoc)
  set(protobuf_library libprotobuf)
else()
  set(protoc protobuf::protoc)
  set(protobuf_library protobuf::libprotobuf)
endif()
if(NOT QK_ONNX_SCHEMA)
  # That folder has no CMakeLists.txt, so ONNX's own build stays out.
  qk_fetch(onnx onnx/onnx v1.17.0 SOURCE_SUBDIR docs)
  set(QK_ONNX_SCHEMA ${onnx_SOURCE_DIR}/onnx/onnx-ml.proto)
endif()

# The runner reads nothing in which onnx.proto and onnx-ml.proto differ.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/schema)
configure_file(${QK_ONNX_SCHEMA} ${generated}/onnx/onnx-ml.proto COPYONLY)
add_custom_command(
  OUTPUT ${generated}/onnx/onnx-ml.pb.cc ${generated}/onnx/onnx-ml.pb.h
  COMMAND ${protoc} --cpp_out=${generated} -I ${generated} onnx/onnx-ml.proto
  DEPENDS ${protoc} ${generated}/onnx/onnx-ml.proto)
add_library(qk_onnx_schema STATIC ${generated}/onnx/onnx-ml.pb.cc)
target_include_directories(qk_onnx_schema SYSTEM PUBLIC ${generated})
target_link_libraries(qk_onnx_schema PUBLIC ${protobuf_library})
