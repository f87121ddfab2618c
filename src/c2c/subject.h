/* Names the problem that a line is part of. Lines with equal names fold into one finding. */
#pragma once

#include "c2c/examine.h"

/* The name holds no address or index, unless nothing else is known. Needs examine_bytes(). */
void subject_of_line(const struct examination *exam, struct buffer *name);
/* The variable, type or allocation site behind one name; appends nothing if there is none. */
void subject_of_data(const struct data_name *data, uint32_t line_size, struct buffer *name);
/* The virtual address of the line in its costliest use. */
uint64_t address_of_line(const struct examination *exam);
