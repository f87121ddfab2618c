# The program, the library and the heap tracker.
set(strict_warnings -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla
    $<$<BOOL:${AUXC2C_WERROR}>:-Werror>)

function(auxc2c_sources_of result)
  list(TRANSFORM ARGN APPEND /*.c OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# Everything from a recording to its findings.
auxc2c_sources_of(core_sources base perfdata symbols decoder synth naming c2c pipeline)
add_library(auxc2c_core STATIC ${core_sources})
target_include_directories(auxc2c_core PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(auxc2c_core PUBLIC AUXC2C_VERSION="${PROJECT_VERSION}")
target_link_libraries(auxc2c_core PUBLIC auxc2c_dependencies)
if(AUXC2C_SANITIZE)
  target_compile_options(auxc2c_core PUBLIC -fsanitize=${AUXC2C_SANITIZE}
                         -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(auxc2c_core PUBLIC -fsanitize=${AUXC2C_SANITIZE})
endif()

# The messages of pprof's format. Generated code is not held to our warnings.
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(OUTPUT ${generated}/pprof.pb-c.c ${generated}/pprof.pb-c.h VERBATIM
                   COMMAND ${PROTOC_C} --c_out=${generated} pprof.proto
                   WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/report/pprof
                   DEPENDS ${PROJECT_SOURCE_DIR}/report/pprof/pprof.proto)
add_library(auxc2c_messages STATIC ${generated}/pprof.pb-c.c)
target_include_directories(auxc2c_messages SYSTEM PUBLIC ${generated})
target_link_libraries(auxc2c_messages PUBLIC PkgConfig::frontend)

# What only the program needs; a library of its own so that tests can link it.
auxc2c_sources_of(frontend_sources collect patch experiment report tui cli)
list(FILTER frontend_sources EXCLUDE REGEX "/(cli/main|collect/preload/[^/]+)\\.c$")
add_library(auxc2c_frontend STATIC ${frontend_sources} collect/preload/fitness.c)
target_link_libraries(auxc2c_frontend PUBLIC auxc2c_core auxc2c_messages PkgConfig::frontend)

add_executable(auxc2c cli/main.c)
target_link_libraries(auxc2c PRIVATE auxc2c_frontend)

# What --heap loads into other programs: always optimised, never sanitized, and needing only libc.
auxc2c_sources_of(preload_sources collect/preload)
add_library(auxc2c-heap MODULE ${preload_sources})
target_include_directories(auxc2c-heap PRIVATE .)
target_compile_options(auxc2c-heap PRIVATE -O2 -fno-sanitize=all -fno-builtin -fno-plt
                       -fasynchronous-unwind-tables)
target_link_options(auxc2c-heap PRIVATE -fno-sanitize=all -static-libgcc
                    LINKER:-z,now LINKER:--exclude-libs,ALL)
target_link_libraries(auxc2c-heap PRIVATE Threads::Threads)
add_dependencies(auxc2c auxc2c-heap)

foreach(target auxc2c_core auxc2c_frontend auxc2c auxc2c-heap)
  target_compile_options(${target} PRIVATE ${strict_warnings})
endforeach()

# libauxc2c.so.1: whatever the functions in the version script reach.
set(version_script ${PROJECT_SOURCE_DIR}/tests/abi/libauxc2c.map)
auxc2c_sources_of(library_sources report/library)
add_library(auxc2c_library SHARED ${version_script} ${library_sources})
target_compile_options(auxc2c_library PRIVATE ${strict_warnings})
target_link_libraries(auxc2c_library PRIVATE
                      -Wl,--whole-archive $<BUILD_INTERFACE:auxc2c_core> -Wl,--no-whole-archive
                      $<BUILD_INTERFACE:auxc2c_frontend>)
target_link_options(auxc2c_library PRIVATE LINKER:--version-script=${version_script}
                    LINKER:--gc-sections LINKER:--as-needed)
set_target_properties(auxc2c_library PROPERTIES
                      OUTPUT_NAME auxc2c EXPORT_NAME auxc2c LINKER_LANGUAGE C
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                      LINK_DEPENDS ${version_script})
