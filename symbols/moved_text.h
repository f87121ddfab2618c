/*
 * To get huge pages, programs copy their code or data to other memory and put that where the file
 * was mapped. The records then show no file there.
 */
#pragma once

#include "symbols/machine.h"

/* `span` is that of `address`, and has a mapping. */
bool moved_image_address(struct machine *machine, uint32_t pid, uint64_t time, uint64_t address,
                         const struct memory_span *span, struct image_address *image);
