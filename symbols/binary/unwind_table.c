#include "symbols/binary/unwind_table.h"

#include <stdlib.h>

#include "symbols/binary/elf_file.h"

enum {
    GO_INFO_FLAGS = 15, /* the place of the flags in .go.buildinfo */
    GO_INFO_SINCE_1_18 = 2,
};

/* Earlier compilers for x86-64 kept the goroutine in memory, and other values in R14. */
static bool is_recent_go(Elf *elf)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_section_named(elf, ".go.buildinfo", &header);
    const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    return data && data->d_buf && data->d_size > GO_INFO_FLAGS &&
           (((const uint8_t *)data->d_buf)[GO_INFO_FLAGS] & GO_INFO_SINCE_1_18);
}

struct unwind_table *unwind_table_create(Elf *elf)
{
    struct unwind_table *table = elf ? malloc(sizeof *table) : NULL;
    if (!table) {
        elf_end(elf);
        return NULL;
    }
    GElf_Shdr header;
    bool is_go = elf_section_named(elf, ".note.go.buildid", &header);
    *table = (struct unwind_table){PTHREAD_MUTEX_INITIALIZER, elf, dwarf_getcfi_elf(elf), is_go,
                                   is_go && is_recent_go(elf)};
    return table;
}

void unwind_table_destroy(struct unwind_table *table)
{
    if (!table)
        return;
    dwarf_cfi_end(table->cfi);
    elf_end(table->elf);
    free(table);
}
