# A user's project. WAY says how it gets qk, from SOURCE or at VERSION, and LINK what it links.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES CXX)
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

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE ${LINK})
