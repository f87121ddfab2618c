/* Large zeroed tables that are updated at random places. */
#pragma once

#include <stddef.h>

/* Like calloc, but with the memory in place, in huge pages where the kernel has them. */
void *pages_zeroed(size_t size);
