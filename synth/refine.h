/*
 * What the code adds to a hardware sample. It costs a decode, so callers ask only about the
 * samples they keep.
 */
#pragma once

#include "decoder/onward.h"
#include "synth/recording.h"

/* Caches decoded code. One per thread. */
struct refiner;

struct refiner *refiner_create(const struct recording *recording, struct error *error);
void refiner_destroy(struct refiner *refiner);

/*
 * For a memory sample that is being delivered without SAMPLE_EXACT: moves `ip` back to the
 * instruction that made the access, by the branch stack if there is one, and sets SAMPLE_EXACT.
 * Leaves the sample alone when the code does not settle it.
 */
void refiner_step_back(struct refiner *refiner, struct sample *sample);

/* The data access of the instruction at `ip`; of two, the one that matches `is_store`. */
bool refiner_access(struct refiner *refiner, uint32_t pid, uint64_t time, uint64_t ip,
                    bool is_store, struct insn_access *access);

/* What the function may go on to write after the access at `ip`, or NULL. Valid until the next
 * call. */
const struct onward_writes *refiner_onward_writes(struct refiner *refiner, uint32_t pid,
                                                  uint64_t time, uint64_t ip);

/*
 * The return addresses of a sample that is being delivered, innermost first and without context
 * markers or its own ip: from its call chain, else unwound from its registers and stack bytes.
 */
size_t refiner_callers(struct refiner *refiner, const struct sample *sample, uint64_t *callers,
                       size_t capacity);
/* The address of the goroutine that the sample last given to refiner_callers() ran in, or 0. */
uint64_t refiner_goroutine(const struct refiner *refiner);
/* In user code without frame pointers, the kernel takes any data that it comes to for a caller. */
bool refiner_may_return_to(struct refiner *refiner, uint32_t pid, uint64_t time, uint64_t address);
/* From now on `note` is told of each register and stack word that such callers depend on. */
void refiner_watch_words(struct refiner *refiner, void (*note)(void *context, const uint8_t *word),
                         void *context);
