/* What the commands that list every sample have in common. */
#include <inttypes.h>

#include "base/text.h"
#include "synth/recording.h"

uint32_t recording_listed_kinds(const struct recording *recording)
{
    const struct itrace *itrace = &recording->itrace;
    uint32_t kinds = (uint32_t)BIT(SAMPLE_KIND_COUNT) - 1;
    if (!itrace_has(itrace, 'e'))
        kinds &= ~(uint32_t)BIT(SAMPLE_ERROR);
    /* Accesses inferred from timer ticks would surprise a reader of perf's output. */
    VEC_EACH (source, &recording->sources)
        if ((*source)->sampling.tick_ns && !(itrace->is_explicit && itrace_has(itrace, 'M')))
            kinds &= ~(uint32_t)BIT(SAMPLE_MEMORY);
    return kinds;
}

void recording_warn_of_losses(struct recording *recording, const struct scan_counts *counts)
{
    struct warnings *warnings = &recording->warnings;
    uint64_t lost = recording->file->lost_samples;
    machine_warn_of_missing(recording->machine, warnings);
    if (lost)
        warnings_add(warnings, "%" PRIu64 " sample%s got lost while recording.", lost,
                     text_plural(lost));
    if (counts->lost)
        warnings_add(warnings, "The trace has %" PRIu64 " gap%s where data was lost.", counts->lost,
                     text_plural(counts->lost));
    if (counts->decode_errors)
        warnings_add(warnings,
                     "Decoding met %" PRIu64 " error%s; --itrace=e lists those of a trace.",
                     counts->decode_errors, text_plural(counts->decode_errors));
}
