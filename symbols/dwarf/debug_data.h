/* The DWARF of one binary, from all the files that it is spread over. */
#pragma once

#include "symbols/dwarf/split.h"

struct debug_data {
    Dwarf *dwarf; /* NULL if it cannot be read */
    struct debug_sections sections;

    /* The file that dwz moved the common parts to. Without it only the lines can be trusted. */
    char *supplement_name; /* NULL if there is none */
    struct binary_identity supplement_key;
    struct elf_file *supplement_file;
    Dwarf *supplement;
    struct debug_sections supplement_sections;

    struct split_dwarf split;
};

/* Of `owner.debug`. NULL without memory. */
struct debug_data *debug_data_open(struct split_owner owner);
/* Accepts NULL. */
void debug_data_close(struct debug_data *data);

static inline bool debug_data_lacks_supplement(const struct debug_data *data)
{
    return data->supplement_name && !data->supplement;
}
