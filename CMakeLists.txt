cmake_minimum_required(VERSION 3.25)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(hotstep VERSION ${version} LANGUAGES C CXX)

option(HOTSTEP_DEVELOP "Build the tests and the benchmark's floor, and make warnings errors" OFF)
option(HOTSTEP_SANITIZE "Build with ASan and UBSan; with Clang, the fuzz targets too" OFF)
option(HOTSTEP_USE_ISAL "Inflate with ISA-L where it is installed" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()

include(cmake/dependencies.cmake)

# Aggregates here rely on default member initializers, which GCC's warning does not allow for.
add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers)
if(HOTSTEP_DEVELOP)
  add_compile_options(-Werror)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    add_compile_options(-Wno-restrict) # A false alarm in std::string: GCC bug 105329.
  endif()
endif()
if(HOTSTEP_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -O1 -g1 -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cpp)
file(GLOB command_sources CONFIGURE_DEPENDS src/cli/*.cpp)
list(REMOVE_ITEM library_sources ${command_sources})

add_library(hotstep_core STATIC ${library_sources})
target_include_directories(hotstep_core PUBLIC src)
target_link_libraries(hotstep_core PUBLIC fmt::fmt Threads::Threads PRIVATE simdjson::simdjson hotstep::compression)

add_executable(hotstep ${command_sources})
target_compile_definitions(hotstep PRIVATE HOTSTEP_VERSION="${PROJECT_VERSION}")
target_link_libraries(hotstep PRIVATE hotstep_core CLI11::CLI11)

include(cmake/install.cmake)

if(HOTSTEP_DEVELOP)
  file(GLOB test_sources CONFIGURE_DEPENDS tests/cpp/*.cpp)
  add_executable(hotstep_tests ${test_sources})
  target_link_libraries(hotstep_tests PRIVATE hotstep_core hotstep::compression GTest::gmock_main)
  target_precompile_headers(hotstep_tests PRIVATE <gmock/gmock.h> <fmt/format.h>)
  target_compile_options(hotstep_tests PRIVATE -O0)

  add_executable(floor bench/floor.cpp)
  target_link_libraries(floor PRIVATE hotstep_core simdjson::simdjson)
endif()

if(HOTSTEP_SANITIZE AND CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  target_compile_options(hotstep_core PRIVATE -fsanitize=fuzzer-no-link)
  file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.cpp)
  foreach(source IN LISTS fuzz_sources)
    cmake_path(GET source STEM name)
    add_executable(fuzz_${name} ${source})
    target_link_libraries(fuzz_${name} PRIVATE hotstep_core)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()
