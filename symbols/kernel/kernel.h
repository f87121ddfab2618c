/* The kernel's names and code, from vmlinux, kallsyms and the recording. Thread-safe. */
#pragma once

#include "symbols/binary/binaries.h"
#include "symbols/kernel/kcore.h"
#include "symbols/spaces/range_history.h"
#include "symbols/spaces/spaces.h"

/* Records of one type, laid out by the addresses they speak of. */
struct record_history {
    const struct sideband_record **records; /* one for each layer */
    struct range_history history;
};

struct kernel_list {
    struct once reading;
    struct symbol_table symbols;
    struct error error; /* of the file the user gave */
};

struct kernel {
    const struct perf_file *file;
    struct binary_locator *locator;
    struct arena arena;
    struct binary *vmlinux; /* NULL if the recording has no mapping for it */
    /* A symbol and its run-time address, which show how far KASLR moved everything. */
    const char *anchor;
    uint64_t anchor_address;
    struct record_history made_symbols, text_pokes;
    struct kcore kcore; /* perf's */
    struct kept_kernel kept;
    binary_list modules; /* those whose sections were kept */
    atomic_bool needed;

    struct once finding_slide;
    bool has_slide;
    uint64_t slide;

    struct kernel_list own_kallsyms, *kallsyms; /* the second may be a shelf's */
};

/* Fills a zeroed `kernel`, which is to be freed even after a failure. */
bool kernel_init(struct kernel *kernel, const struct perf_file *file, const struct spaces *spaces,
                 struct binary_locator *locator, struct warnings *warnings, struct error *error);
void kernel_free(struct kernel *kernel);

bool kernel_image_address(struct kernel *kernel, uint64_t address, struct image_address *image);
bool kernel_symbol(struct kernel *kernel, uint64_t time, uint64_t address, struct symbol *symbol);
size_t kernel_read_code(struct kernel *kernel, uint64_t time, uint64_t address, uint8_t *bytes,
                        size_t size);
bool kernel_function_at(struct kernel *kernel, uint64_t address, struct kernel_function *function);
/* The text of the best kallsyms there is for the recorded kernel. */
bool kernel_kallsyms_text(const struct kernel *kernel, struct buffer *text, struct error *error);
/* Looks for the symbols now, so that their absence is warned of. */
void kernel_require_symbols(struct kernel *kernel);
void kernel_warn_of_missing(struct kernel *kernel, struct warnings *warnings);
