#include "synth/usage.h"

#include "base/text.h"
#include "synth/timer/timer.h"

static bool read_usage_part(const struct perf_file *file, struct usage_part *stored)
{
    struct error ignored;
    const struct own_part *part = perf_file_part(file, PART_USAGE, NULL);
    return part && part->version == USAGE_PART_VERSION &&
           perf_file_read_part(file, part, 0, stored, sizeof *stored, &ignored) &&
           stored->cut <= CUT_BY_DAMAGE && stored->user_ns <= INT64_MAX &&
           stored->kernel_ns <= INT64_MAX &&
           stored->unrecorded_ns <= stored->user_ns + stored->kernel_ns;
}

/* The first release left only a warning, or, on a full disk, records without any section. */
static enum cut_cause cut_without_part(const struct recording *recording)
{
    const struct perf_file *file = recording->file;
    VEC_EACH (warning, &recording->warnings.list) {
        if (text_starts_with(*warning, "The recording stopped early, at --max-size"))
            return CUT_AT_SIZE_LIMIT;
        if (text_starts_with(*warning, "The recording stopped early"))
            return CUT_BY_WRITE_ERROR;
    }
    if (file->is_unfinished)
        return CUT_UNFINISHED;
    return file->lacks_sections && file->record_counts[RECORD_FINISHED_ROUND] ? CUT_BY_WRITE_ERROR
                                                                              : CUT_NONE;
}

static bool samples_kernel(const struct perf_file *file)
{
    VEC_EACH (event, &file->events) {
        const struct event_attr *attr = &event->attr;
        /* The timer's ticks tell for themselves how much of the kernel's time they cover. */
        if (attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
            !(attr->flags & ATTR_EXCLUDE_KERNEL))
            return true;
    }
    return false;
}

void recording_usage(const struct recording *recording, struct cpu_usage *usage)
{
    const struct perf_file *file = recording->file;
    struct usage_part stored;
    if (!read_usage_part(file, &stored))
        stored = (struct usage_part){.cut = cut_without_part(recording)};
    bool is_damaged = file->is_cut_short && !file->is_unfinished;
    *usage = (struct cpu_usage){
        .is_known = stored.has_times,
        .wall_ns = stored.wall_ns ? stored.wall_ns : file->last_time - file->first_time,
        .user_ns = stored.user_ns,
        .kernel_ns = stored.kernel_ns,
        .unrecorded_ns = stored.unrecorded_ns,
        .lost_samples = max_u64(stored.lost_samples, file->lost_samples),
        .was_throttled = file->record_counts[RECORD_THROTTLE] != 0,
        .cut = is_damaged ? CUT_BY_DAMAGE : (enum cut_cause)stored.cut,
        .samples_kernel = samples_kernel(file),
    };
    VEC_EACH (event, &file->events) {
        if (!timer_claims_event(event) || (event->attr.flags & ATTR_EXCLUDE_KERNEL))
            continue;
        usage->ticks_in_kernel = true;
        usage->ticks_only_there = event->attr.flags & ATTR_EXCLUDE_USER;
    }
    if (file->is_unfinished && usage->cut == CUT_NONE)
        usage->cut = CUT_UNFINISHED;
    usage->is_cut_short =
        file->is_cut_short || (usage->cut != CUT_NONE && !(stored.has_times && stored.saw_end));
}
