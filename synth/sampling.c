#include "synth/sampling.h"

enum transfer sampling_transfer(const struct sampling *sampling, unsigned flags, unsigned level)
{
    enum snoop_meaning meaning =
        flags & SAMPLE_REMOTE ? sampling->remote_snoops : sampling->local_snoops;
    bool is_load = !(flags & SAMPLE_STORE);
    if (is_load && (flags & (SAMPLE_HITM | SAMPLE_PEER)))
        return meaning == SNOOP_AMBIGUOUS ? TRANSFER_POSSIBLE : TRANSFER_CERTAIN;
    if (level == LEVEL_UNKNOWN)
        return TRANSFER_UNKNOWN;
    /* A fill buffer waits for a line that an earlier access asked for, from anywhere. */
    if ((flags & SAMPLE_MISS) || level == LEVEL_FILL_BUFFER)
        return TRANSFER_POSSIBLE;
    if (level != LEVEL_LLC)
        return TRANSFER_NONE;
    return is_load && meaning != SNOOP_UNSEEN ? TRANSFER_NONE : TRANSFER_POSSIBLE;
}
