cmake_minimum_required(VERSION 3.21)
project(consumer C)

if(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(InfiniRT GIT_REPOSITORY ${GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(InfiniRT)
else()
  # A project that asks for the first release must accept every later one.
  find_package(InfiniRT 0.1 REQUIRED)
endif()

add_executable(consumer main.c)
target_link_libraries(consumer PRIVATE InfiniRT::infinirt)
