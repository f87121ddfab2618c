#include "synth/sampling.h"

enum transfer sampling_transfer(const struct sampling *sampling, unsigned flags, unsigned level)
{
    enum snoop_meaning meaning =
        flags & SAMPLE_REMOTE ? sampling->remote_snoops : sampling->local_snoops;
    bool is_load = !(flags & SAMPLE_STORE);
    if (flags & SAMPLE_OTHER_CORE)
        return TRANSFER_CERTAIN;
    if (flags & (SAMPLE_HITM | SAMPLE_PEER))
        return is_load && meaning != SNOOP_AMBIGUOUS ? TRANSFER_CERTAIN : TRANSFER_POSSIBLE;
    if (level == LEVEL_UNKNOWN)
        return sampling->misses_lack_levels ? TRANSFER_POSSIBLE : TRANSFER_UNKNOWN;
    /* A fill buffer waits for a line that an earlier access asked for, from anywhere. */
    if ((flags & SAMPLE_MISS) || level == LEVEL_FILL_BUFFER)
        return TRANSFER_POSSIBLE;
    if (level != LEVEL_LLC)
        return TRANSFER_NONE;
    /* Where the flag goes by the line's state, the second reader of a written line gets none. */
    return is_load && meaning == SNOOP_EXACT ? TRANSFER_NONE : TRANSFER_POSSIBLE;
}
