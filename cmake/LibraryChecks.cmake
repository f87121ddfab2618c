# Looks for libraries and checks their versions. Nothing stops the configuration before
# auxc2c_report_lacks(), so that one run names all that is wrong.
find_package(PkgConfig QUIET)
set(auxc2c_lacks "")

# Sets `lack` to a sentence about the library, or to nothing if it will do.
function(auxc2c_describe_lack title is_found version least packages)
  set(lack "")
  if(NOT is_found)
    string(STRIP "${title} ${least}" lack)
    string(APPEND lack " is missing (${packages})")
  elseif(least AND NOT version)
    set(lack "${title} does not state its version, and ${least} is needed (${packages})")
  elseif(least AND version VERSION_LESS least)
    set(lack "${title} ${version} is too old, ${least} is needed (${packages})")
  endif()
  set(lack "${lack}" PARENT_SCOPE)
endfunction()

# A library with a pkg-config file. Sets `lack`.
function(auxc2c_check_module module least packages)
  if(PKG_CONFIG_FOUND)
    # A version that was found too old must not be remembered.
    unset(checked_${module}_FOUND CACHE)
    pkg_check_modules(checked_${module} QUIET ${module})
  endif()
  auxc2c_describe_lack(${module} "${checked_${module}_FOUND}" "${checked_${module}_VERSION}"
                       ${least} "${packages}")
  set(lack "${lack}" PARENT_SCOPE)
endfunction()

# A library without a usable pkg-config file. Sets `lack`, and adds it to auxc2c_dependencies if
# it will do. VERSION is a header and a pattern, whose groups are the major and the minor number.
function(auxc2c_check_library name title packages)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" LEAST "HEADERS;LIBRARIES;VERSION")
  find_path(${name}_INCLUDE_DIR NAMES ${arg_HEADERS})
  set(folder ${${name}_INCLUDE_DIR})
  set(is_found ${folder})
  set(paths)
  foreach(library ${arg_LIBRARIES})
    find_library(${library}_LIBRARY ${library})
    if(NOT ${library}_LIBRARY)
      set(is_found FALSE)
    endif()
    list(APPEND paths ${${library}_LIBRARY})
  endforeach()

  set(version "")
  list(POP_FRONT arg_VERSION header pattern)
  if(header AND EXISTS ${folder}/${header})
    file(READ ${folder}/${header} text)
    if(text MATCHES "${pattern}")
      set(version ${CMAKE_MATCH_1}.${CMAKE_MATCH_2})
    endif()
  endif()

  auxc2c_describe_lack(${title} "${is_found}" "${version}" "${arg_LEAST}" "${packages}")
  set(lack "${lack}" PARENT_SCOPE)
  if(NOT lack)
    target_include_directories(auxc2c_dependencies SYSTEM INTERFACE ${folder})
    target_link_libraries(auxc2c_dependencies INTERFACE ${paths})
    return()
  endif()
  # Forget the places, so that the next run finds a newer copy.
  unset(${name}_INCLUDE_DIR CACHE)
  foreach(library ${arg_LIBRARIES})
    unset(${library}_LIBRARY CACHE)
  endforeach()
endfunction()

function(auxc2c_require_module)
  auxc2c_check_module(${ARGV})
  set(auxc2c_lacks ${auxc2c_lacks} ${lack} PARENT_SCOPE)
endfunction()

function(auxc2c_require_library)
  auxc2c_check_library(${ARGV})
  set(auxc2c_lacks ${auxc2c_lacks} ${lack} PARENT_SCOPE)
endfunction()

# Defines HAVE_<name> for the code, if the library will do.
function(auxc2c_optional_library purpose name)
  option(AUXC2C_WITH_${name} "${purpose}" ON)
  set(lack "AUXC2C_WITH_${name} is off")
  if(AUXC2C_WITH_${name})
    auxc2c_check_library(${name} ${ARGN})
  endif()
  if(lack)
    message(STATUS "Building without ${purpose}: ${lack}")
  else()
    target_compile_definitions(auxc2c_dependencies INTERFACE HAVE_${name})
  endif()
endfunction()

function(auxc2c_report_lacks)
  if(NOT PKG_CONFIG_FOUND)
    list(PREPEND auxc2c_lacks "pkg-config is missing (pkg-config, pkgconf), so some of the rest \
could not be looked for")
  endif()
  if(auxc2c_lacks)
    list(JOIN auxc2c_lacks "\n  " lines)
    message(FATAL_ERROR "auxc2c cannot be built yet:\n  ${lines}\n"
      "The packages are Debian's and Fedora's; on Debian and Ubuntu, scripts/setup installs them. "
      "If your system has none that is new enough, build that library from its source as a shared "
      "one, install it to a folder of your own, and add -DCMAKE_PREFIX_PATH=FOLDER here.")
  endif()
endfunction()
