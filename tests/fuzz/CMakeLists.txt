option(AUXC2C_FUZZ "Build the fuzz targets with libFuzzer too (needs clang; see scripts/fuzz)" OFF)

add_library(fuzz_targets OBJECT parts.c recordings.c sandbox.c targets.c)
target_link_libraries(fuzz_targets PUBLIC test_support)
target_link_options(fuzz_targets PUBLIC LINKER:--wrap=file_open_regular,--wrap=file_slurp)

add_executable(fuzz_seeded drivers/fuzz_seeded.c)
target_link_libraries(fuzz_seeded PRIVATE fuzz_targets)
set_target_properties(fuzz_seeded PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_emulated(fuzz_seeded tests/fuzz_seeded)

# Compiled in every build, so that it is linted and cannot rot.
add_library(fuzz_guided_driver OBJECT drivers/fuzz_guided.c)
target_link_libraries(fuzz_guided_driver PUBLIC test_support)
if(AUXC2C_FUZZ)
  target_compile_definitions(auxc2c_core PRIVATE FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
  target_compile_options(auxc2c_core PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_options(auxc2c_frontend PRIVATE -fsanitize=fuzzer-no-link)
  add_executable(fuzz_guided)
  target_link_libraries(fuzz_guided PRIVATE fuzz_guided_driver fuzz_targets -fsanitize=fuzzer)
endif()
