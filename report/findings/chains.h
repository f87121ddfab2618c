/* An access's call chains: as a list of ours, or in one of perf's four layouts. */
#pragma once

#include "report/page/page.h"
#include "report/view.h"

void show_chains(struct page *page, const struct chain_format *format, const struct access *access,
                 unsigned indent);
void show_no_chains(struct page *page);

/* chain_tree.c */
void show_chains_as_perf(struct page *page, const struct chain_format *format,
                         const struct access *access);

struct chain_frame {
    const struct code_name *code;
    uint64_t address;
};

/* Level 0 is the access itself. */
static inline struct chain_frame chain_frame(const struct access *access,
                                             const struct call_chain *chain, size_t level)
{
    return level ? (struct chain_frame){chain->callers.items[level - 1],
                                        chain->addresses.items[level - 1]}
                 : (struct chain_frame){access->code, access->ip};
}
