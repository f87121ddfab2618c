#include "symbols/dwarf/debug_data.h"

#include <stdlib.h>

#include "symbols/dwarf/mend.h"

/* False without memory. */
static bool open_supplement(struct debug_data *data, const struct split_owner *owner)
{
    Elf *elf = elf_file_begin(owner->debug);
    struct supplement_link link;
    bool has_link = elf_supplement_link(elf, &link) && !link.is_supplement;
    data->supplement_name = has_link ? strdup(link.path) : NULL;
    elf_end(elf);
    if (!data->supplement_name)
        return !has_link;
    data->supplement_key = (struct binary_identity){.path = data->supplement_name, .id = link.id};
    data->supplement_file = locate_supplement(owner, &data->supplement_key);
    if (data->supplement_file &&
        debug_sections_read(data->supplement_file, false, &data->supplement_sections)) {
        /* If dwz found only strings to share, there are no units; libdw still wants a section. */
        struct debug_sections view = data->supplement_sections;
        for (enum debug_section which = DEBUG_INFO; which <= DEBUG_ABBREV; which += DEBUG_ABBREV)
            if (!view.of[which].size && view.of[DEBUG_STR].size)
                view.of[which] =
                    (struct section_bytes){view.of[DEBUG_STR].bytes + view.of[DEBUG_STR].size, 1};
        data->supplement = debug_sections_begin(&view);
    }
    return !link.is_standard || mend_supplementary_references(&data->sections);
}

struct debug_data *debug_data_open(struct split_owner owner)
{
    struct debug_data *data = calloc(1, sizeof *data);
    if (!data)
        return NULL;
    split_init(&data->split, owner, &data->sections);
    if (!debug_sections_read(owner.debug, false, &data->sections) || !open_supplement(data, &owner))
        return data;
    mend_dropped_lines(&data->sections);
    data->dwarf = debug_sections_begin(&data->sections);
    if (data->dwarf && data->supplement)
        dwarf_setalt(data->dwarf, data->supplement);
    return data;
}

void debug_data_close(struct debug_data *data)
{
    if (!data)
        return;
    split_free(&data->split);
    debug_sections_end(data->dwarf);
    debug_sections_end(data->supplement);
    debug_sections_free(&data->sections);
    debug_sections_free(&data->supplement_sections);
    elf_file_close(data->supplement_file);
    free(data->supplement_name);
    free(data);
}
