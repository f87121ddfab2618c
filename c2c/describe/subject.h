/* What the problem on a line is called. Lines of one name make one finding. */
#pragma once

#include "c2c/describe/examine.h"

/* Appends the name of the examined line, which is the same in every run. */
void subject_of_line(struct examination *exam, enum verdict verdict, struct buffer *name);
uint64_t address_of_line(const struct examination *exam);

/*
 * Objects that hardly ever conflict with each other, as when one got the other's memory, are
 * separate tenants of a line. Fills `exam->tenants` and gives their number; 0 without memory.
 */
unsigned find_tenants(struct examination *exam, struct buffer *scratch);
