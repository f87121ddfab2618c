/* The names of HotSpot's compiled methods, where they can be had without disturbing it. */
#pragma once

#include "symbols/jit/jit_files.h"

/*
 * Asks the JVM for its list of compiled methods, if its attach socket is already listening in
 * `tmp_folder`. Only SIGQUIT would make it listen, and a program may take that as an order to exit.
 */
void jvm_list_methods(int tmp_folder, uint32_t pid, uint32_t inner_pid, jit_name_fn *take,
                      void *context);
