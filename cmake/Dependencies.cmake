# Defines auxc2c_dependencies: everything the library links, and HAVE_* for the optional parts.
# docs/library.md lists the same versions.
include(${CMAKE_CURRENT_LIST_DIR}/LibraryChecks.cmake)
find_package(Threads REQUIRED)
add_library(auxc2c_dependencies INTERFACE)
target_link_libraries(auxc2c_dependencies INTERFACE
                      PkgConfig::required Threads::Threads m ${CMAKE_DL_LIBS})

auxc2c_require_library(LINUX linux-headers "linux-libc-dev, kernel-headers"
                       HEADERS linux/version.h LEAST 5.12 VERSION linux/version.h
                       "_MAJOR ([0-9]+).*_PATCHLEVEL ([0-9]+)")
auxc2c_require_module(libdw 0.183 "libdw-dev, elfutils-devel")
auxc2c_require_module(libelf 0.183 "libelf-dev, elfutils-libelf-devel")
auxc2c_require_module(libdebuginfod 0.183 "libdebuginfod-dev, elfutils-debuginfod-client-devel")
auxc2c_require_module(capstone 4.0 "libcapstone-dev, capstone-devel")
auxc2c_require_module(zlib 1.2.11 "zlib1g-dev, zlib-devel")
auxc2c_require_module(libzstd 1.4.8 "libzstd-dev, libzstd-devel")
auxc2c_require_module(libarchive 3.4.3 "libarchive-dev, libarchive-devel")
auxc2c_require_module(json-c 0.15 "libjson-c-dev, json-c-devel")
auxc2c_require_module(ncursesw 6.2 "libncurses-dev, ncurses-devel")
auxc2c_require_module(libprotobuf-c 1.3 "libprotobuf-c-dev, protobuf-c-devel")
find_program(PROTOC_C protoc-c)
if(NOT PROTOC_C)
  list(APPEND auxc2c_lacks "protoc-c is missing (protobuf-c-compiler)")
endif()
auxc2c_require_library(ZYDIS Zydis "libzydis-dev, zydis-devel"
                       HEADERS Zydis/Zydis.h LIBRARIES Zydis LEAST 4.0
                       VERSION Zydis/Zydis.h "define ZYDIS_VERSION [^x]*x000(.)000(.)")
auxc2c_require_library(UTF8PROC utf8proc "libutf8proc-dev, utf8proc-devel"
                       HEADERS utf8proc.h LIBRARIES utf8proc LEAST 2.5
                       VERSION utf8proc.h "_VERSION_MAJOR ([0-9]+).*_VERSION_MINOR ([0-9]+)")
auxc2c_require_library(LIBIBERTY libiberty "libiberty-dev, binutils-devel"
                       HEADERS libiberty/demangle.h demangle.h LIBRARIES iberty)

auxc2c_optional_library("Intel PT decoding" LIBIPT libipt "libipt-dev, libipt-devel"
                        HEADERS intel-pt.h LIBRARIES ipt LEAST 2.0
                        VERSION intel-pt.h "_VERSION_MAJOR ([0-9]+).*_VERSION_MINOR ([0-9]+)")
auxc2c_optional_library("CoreSight decoding" OPENCSD OpenCSD "libopencsd-dev, opencsd-devel"
                        HEADERS opencsd/c_api/opencsd_c_api.h LIBRARIES opencsd_c_api opencsd
                        LEAST 1.3 VERSION opencsd/ocsd_if_version.h
                        "OCSD_VER_MAJOR 0x([0-9]+).*OCSD_VER_MINOR 0x([0-9]+)")
auxc2c_optional_library("event names" LIBPFM libpfm "libpfm4-dev, libpfm-devel"
                        HEADERS perfmon/pfmlib.h LIBRARIES pfm LEAST 4.0 VERSION perfmon/pfmlib.h
                        "define LIBPFM_VERSION[^0-9]+([0-9]+) << 16 . ([0-9]+)")
auxc2c_report_lacks()

pkg_check_modules(required REQUIRED IMPORTED_TARGET
                  libdw libelf zlib libzstd libarchive)
pkg_check_modules(frontend REQUIRED IMPORTED_TARGET json-c ncursesw libprotobuf-c)
if(AUXC2C_TESTS)
  auxc2c_check_module(cmocka 1.1.5 "libcmocka-dev, libcmocka-devel")
  if(lack)
    message(STATUS "Building without the tests: ${lack}")
  else()
    pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
  endif()
endif()
