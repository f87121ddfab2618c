/* The program's code around an access. Both return the page's line that holds the access. */
#pragma once

#include "c2c/analysis.h"
#include "patch/patch.h"
#include "report/page/page.h"
#include "symbols/machine.h"

/* `context` source lines on either side. The line's other accesses in that file are marked too. */
size_t show_source(struct page *page, struct patch *patch, const struct line *line,
                   const struct access *access, uint32_t context);
size_t show_disassembly(struct page *page, struct machine *machine, const struct line *line,
                        const struct access *access);
