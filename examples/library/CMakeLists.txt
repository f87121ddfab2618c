# Builds against an installed auxc2c: cmake -S examples/library -B DIR -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.18)
project(auxc2c_examples LANGUAGES C)
find_package(auxc2c 1 REQUIRED)

foreach(example list_findings count_samples)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE auxc2c::auxc2c)
endforeach()
