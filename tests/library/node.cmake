# The tests in WebAssembly. One process runs them all, since each would compile the module anew.

if(CMAKE_CXX_FLAGS MATCHES "-msimd128")
  qk_add_selection(Node/wasm_simd128 */wasm_simd128 library_tests)
  qk_add_selection(Node/shared -*/wasm_simd128:*/portable library_tests)
  qk_add_selection(Node/portable Digest*/portable library_tests)
else()
  qk_add_selection(Node/portable * library_tests)
endif()
