/* Names the problem that a line is part of. Lines with equal names fold into one finding. */
#pragma once

#include "c2c/describe/examine.h"

/* The name holds no address or index, unless nothing else is known. Needs examine_bytes(). */
void subject_of_line(const struct examination *exam, struct buffer *name);
/* The virtual address of the line in its costliest use. */
uint64_t address_of_line(const struct examination *exam);
