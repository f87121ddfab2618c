/* libiberty's demangler. Debian keeps its header in a folder, Fedora and RHEL do not. */
#pragma once

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif
