/* The --show-...-events options: records that are no samples, listed among them by time. */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "base/vec.h"

struct script;

struct listed_record {
    uint64_t time, position;
    uint32_t stream, order;
    uint16_t size;
};

struct record_list {
    VEC(struct listed_record) records;
    size_t next;
    struct table early_names;
};

bool record_list_gather(struct script *script, struct error *error);
/* Prints those up to `time` that are still to come. */
bool record_list_print(struct script *script, uint64_t time, struct error *error);
void record_list_free(struct record_list *list);
