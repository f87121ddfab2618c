# A new file in unit/, cli/, live/ or traces/tools/ is picked up by its name.
file(GLOB writer_sources CONFIGURE_DEPENDS traces/*.c support/*.c)
add_library(test_support STATIC ${writer_sources})
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC PROJECT_ROOT="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC auxc2c_frontend PkgConfig::cmocka)

# Lets the Python tests of a cross build run a program as if it were native.
function(add_emulated target path)
  if(CMAKE_CROSSCOMPILING)
    list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "' '" emulator)
    file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/emulated/${path}
         CONTENT "#!/bin/sh\nexec '${emulator}' '$<TARGET_FILE:${target}>' \"$@\"\n"
         FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  endif()
endfunction()

add_emulated(auxc2c auxc2c)
file(GLOB tools CONFIGURE_DEPENDS traces/tools/*.c)
foreach(source ${tools})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_emulated(${name} tests/${name})
endforeach()

add_subdirectory(fuzz)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  string(REPLACE "test_" "unit." test ${name})
  add_test(NAME ${test} COMMAND ${name})
  set_tests_properties(${test} PROPERTIES LABELS offline TIMEOUT 300 SKIP_RETURN_CODE 77)
endforeach()
# It names its own data.
target_compile_options(test_model PRIVATE -g)

find_program(PYTHON python3)
if(PYTHON)
  foreach(group cli live)
    file(GLOB scripts CONFIGURE_DEPENDS ${group}/test_*.py)
    foreach(script ${scripts})
      get_filename_component(name ${script} NAME_WE)
      string(REPLACE "test_" "${group}." test ${name})
      add_test(NAME ${test} COMMAND ${PYTHON} -B ${script} -v)
      set_tests_properties(${test} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77 LABELS offline
        ENVIRONMENT "AUXC2C_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/support")
      if(group STREQUAL live)
        # Live sampling needs the CPUs to itself.
        set_tests_properties(${test} PROPERTIES RUN_SERIAL ON LABELS live)
      endif()
    endforeach()
  endforeach()
endif()
