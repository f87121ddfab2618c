/*
 * Looks at the sleepers on a thread of its own. Its times thus owe nothing to the rings, which fill
 * only while the program runs, and a read of procfs that blocks holds up no draining.
 */
#pragma once

#include "base/error.h"
#include "collect/capture/sleeps/sleepers.h"

struct lookout;

/* `only_tids` may be NULL. */
struct lookout *lookout_start(const struct system *system, const id_list *only_tids,
                              struct error *error);
/* False without memory. */
bool lookout_tell(struct lookout *lookout, const struct process_news *news);
/* Replaces `results`, whose memory it may use again, by what was found since the last call. */
void lookout_take(struct lookout *lookout, struct look_results *results);
/* Takes a last look, replaces `results` as above, and frees the lookout. */
void lookout_end(struct lookout *lookout, struct look_results *results);
