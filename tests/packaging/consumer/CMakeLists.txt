# A user's project. WAY says how it gets qk, from SOURCE or at VERSION, and LINK what it links.
# It enables only the language of its MAIN.
cmake_minimum_required(VERSION 3.21)
if(MAIN STREQUAL "main.c")
  project(consumer LANGUAGES C)
else()
  project(consumer LANGUAGES CXX)
endif()
enable_testing()

if(WAY STREQUAL "find_package")
  find_package(qk ${VERSION} EXACT REQUIRED)
  find_package(qk REQUIRED)  # As another of the project's dependencies might.
else()
  include(subproject.cmake)
  record_settings(before)
  if(WAY STREQUAL "add_subdirectory")
    add_subdirectory(${SOURCE} qk)
  else()
    include(FetchContent)
    FetchContent_Declare(qk GIT_REPOSITORY ${SOURCE} GIT_TAG main)
    FetchContent_MakeAvailable(qk)
  endif()
  expect_nothing_added("${before}")
endif()

add_executable(consumer ${MAIN})
target_link_libraries(consumer PRIVATE ${LINK})
