# Install rules and packages. Every installed path is relative, so the tree can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

option(QK_INSTALL_XSIMD "Install a private copy of xsimd, for systems that lack version 14" ON)

set(config_dir ${CMAKE_INSTALL_DATADIR}/cmake/qk)
set(doc_dir ${CMAKE_INSTALL_DATAROOTDIR}/doc/qk)

install(DIRECTORY include/qk TYPE INCLUDE)
install(FILES LICENSE README.md DESTINATION ${doc_dir})
install(DIRECTORY docs DESTINATION ${doc_dir})
install(TARGETS qk EXPORT qkTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT qkTargets NAMESPACE qk:: DESTINATION ${config_dir})
write_basic_package_version_file(qkConfigVersion.cmake COMPATIBILITY SameMajorVersion
                                 ARCH_INDEPENDENT)
install(FILES cmake/qkConfig.cmake cmake/targets.cmake cmake/kernels.cpp cmake/c_library.cmake
              ${PROJECT_BINARY_DIR}/qkConfigVersion.cmake DESTINATION ${config_dir})
install(DIRECTORY c_api DESTINATION ${config_dir})

if(QK_BUILD_C)
  install(TARGETS qk_c_static qk_c_shared EXPORT qkC
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT qkC NAMESPACE qk:: DESTINATION ${config_dir})
  file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  qk_cxx_runtime(pkgconfig_runtime)
  list(JOIN pkgconfig_runtime " " pkgconfig_runtime)
  configure_file(cmake/qk-c.pc.in qk-c.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/qk-c.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()

set(pkgconfig_requires "xsimd >= 14")
set(pkgconfig_xsimd "")
if(QK_INSTALL_XSIMD)
  # A project's own xsimd target may hold its folder in a generator expression.
  get_target_property(xsimd_dirs xsimd INTERFACE_INCLUDE_DIRECTORIES)
  list(TRANSFORM xsimd_dirs REPLACE "^\\$<BUILD_INTERFACE:(.*)>$" "\\1")
  find_path(xsimd_dir xsimd/xsimd.hpp PATHS ${xsimd_dirs} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
            NO_CACHE)
  if(NOT xsimd_dir)
    message(FATAL_ERROR "qk: xsimd's headers are not in ${xsimd_dirs}; turn QK_INSTALL_XSIMD off")
  endif()
  # Off the default include path, so that it neither collides with the system's nor hides it.
  set(private_dir ${CMAKE_INSTALL_INCLUDEDIR}/qk/third_party)
  install(DIRECTORY ${xsimd_dir}/xsimd DESTINATION ${private_dir})
  install(FILES cmake/xsimd-LICENSE DESTINATION ${doc_dir})
  add_library(qk_xsimd INTERFACE)
  set_target_properties(qk_xsimd PROPERTIES EXPORT_NAME xsimd)
  install(TARGETS qk_xsimd EXPORT qkXsimd INCLUDES DESTINATION ${private_dir})
  install(EXPORT qkXsimd NAMESPACE qk:: DESTINATION ${config_dir})
  set(pkgconfig_requires "")
  set(pkgconfig_xsimd "-isystem\${includedir}/qk/third_party")
endif()

file(RELATIVE_PATH include_from_pkgconfig ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/qk.pc.in qk.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/qk.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

set(CPACK_GENERATOR TGZ)
if(WIN32)
  set(CPACK_GENERATOR ZIP)
elseif(EXISTS /etc/debian_version AND NOT CMAKE_CROSSCOMPILING)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_VENDOR qk)
set(CPACK_PACKAGE_CONTACT "The qk project")
set(CPACK_PACKAGE_DESCRIPTION "A header-only C++17 library of int8 and uint8 inference kernels.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_IGNORE_FILES "/[.]git" "/[.]deps" "/build[^/]*/")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libcpuinfo-dev)
if(QK_BUILD_RUNNER OR QK_BUILD_C)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
if(NOT QK_INSTALL_XSIMD)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libxsimd-dev (>= 14)")
endif()
include(CPack)
