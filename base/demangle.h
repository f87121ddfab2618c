/* The names of C++ and Rust as their sources have them. */
#pragma once

/* Without parameters, and with any ending such as "@plt". To be freed; NULL if it is not mangled.
 */
char *demangle_symbol(const char *symbol);
