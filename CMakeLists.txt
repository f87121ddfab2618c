cmake_minimum_required(VERSION 3.20)
project(auxc2c VERSION 1.0.0 LANGUAGES C
        DESCRIPTION "Finds the data that CPU cores fight over")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

option(AUXC2C_WERROR "Treat warnings outside tests/ as errors" OFF)
option(AUXC2C_TESTS "Build the tests and trace writers (needs cmocka)" ON)
set(AUXC2C_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra)
# No folder of the build may end up in what it makes.
add_compile_options(-ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -ffile-prefix-map=${PROJECT_BINARY_DIR}=.)
include(cmake/Targets.cmake)
include(cmake/Install.cmake)

if(AUXC2C_TESTS AND TARGET PkgConfig::cmocka)
  enable_testing()
  add_subdirectory(tests)
endif()
