/* One gathered line under examination: the model's scene, with what the code and DWARF add. */
#pragma once

#include "c2c/model/model.h"
#include "c2c/scan/gather.h"
#include "naming/namer.h"
#include "synth/refine.h"

enum {
    ALL_TENANTS = -1,
};

struct examination {
    const struct analysis_setup *setup;
    const struct survey *survey;
    const struct gathered *gathered;
    struct refiner *refiner;
    struct namer *namer;
    struct backdrop backdrop;

    const struct gathered_line *line;
    struct counts counts;
    struct scene scene; /* its uses are by address */
    struct exchange exchange;
    VEC(struct data_name) names;
    VEC(uint32_t) use_of_row;
    VEC(uint8_t) tenants; /* of each of the line's rows; see subject.h */
};

/* uses.c. Sets the scene, of one tenant or ALL_TENANTS, and has the model follow it. */
bool examine_uses(struct examination *exam, const struct gathered_line *line, int tenant,
                  struct error *error);
void examination_free(struct examination *exam);

/* names.c. Names the uses and finds their units, after which the model can pair them. */
bool examine_names(struct examination *exam, struct error *error);
/* After that: whether the line is of a stack that moves between threads with its goroutine. */
bool is_goroutine_stack(const struct examination *exam);

static inline const struct chain *chain_of_use(const struct examination *exam,
                                               const struct use *use)
{
    return table_find(&exam->gathered->chains, &use->row->key.chain);
}

static inline const struct data_name *name_of_use(const struct examination *exam,
                                                  const struct use *use)
{
    return &exam->names.items[use->name];
}

static inline void byte_set_add(struct byte_set *set, uint32_t offset, uint32_t size)
{
    for (uint32_t at = offset; at < offset + max_u64(size, 1); at++)
        set->words[at / 64] |= BIT(at % 64);
}
