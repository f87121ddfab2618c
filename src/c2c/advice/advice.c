#include "c2c/advice/advice.h"

bool advise(const struct analysis *analysis, const struct finding *finding, struct arena *arena,
            struct advice *advice)
{
    *advice = (struct advice){.extra_bytes = -1, .removed_share = -1};
    if (finding->verdict == VERDICT_TRUE_SHARING)
        advice->summary = "Padding will not help: the threads use the same bytes. Give each thread "
                          "its own copy, batch the updates, or test before writing.";
    else if (finding->verdict == VERDICT_UNCLEAR)
        advice->summary = "Only one side of the contention was sampled. Record for longer, with "
                          "stores, and with every process that shares this memory.";
    else
        advice->summary = arena_printf(
            arena, "Move the fields that different threads write onto separate %u-byte lines.",
            analysis->line_size);
    return advice->summary;
}
