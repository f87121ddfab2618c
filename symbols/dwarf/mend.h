/* Changes to debug sections that libdw would misread. */
#pragma once

#include "symbols/dwarf/sections.h"

/*
 * A linker leaves the line rows of the code that it dropped, from address 0 on, and libdw sorts
 * them in among those of live code. This moves them to where no code is.
 */
void mend_dropped_lines(struct debug_sections *sections);
/*
 * libdw looks for DWARF 5's references to a supplementary file in the wrong file. This gives them
 * the form that GNU has for the same thing. False without memory.
 */
bool mend_supplementary_references(struct debug_sections *sections);
