#include "pipeline/words/spins.h"

#include <inttypes.h>
#include <string.h>

#include "base/text.h"

enum spin_subject {
    ON_VALUE,
    ON_LOCK,
    ON_BARRIER,
    ON_OPENMP_BARRIER,
    ON_OPENMP_SECTION,
};

static const struct {
    const char *what, *name, *advice;
} subjects[] = {
    [ON_VALUE] = {"value", NULL,
                  "Padding will not help: the thread has nothing to do. Give it more work, use "
                  "fewer threads, or let it sleep on a condition after a short spin."},
    [ON_LOCK] = {"lock", NULL,
                 "Hold the lock for less time, or shard what it guards. If its holder can be "
                 "preempted or sleep, use a mutex."},
    [ON_BARRIER] = {"barrier", NULL, "Even out the work between barriers, or meet less often."},
    [ON_OPENMP_BARRIER] = {"barrier", "OpenMP's barriers",
                           "Threads wait for the slowest, or for serial code. Even out the work, "
                           "as schedule(dynamic) does, or make the parallel regions larger. "
                           "OMP_WAIT_POLICY=passive frees the CPUs meanwhile."},
    [ON_OPENMP_SECTION] = {"lock", "OpenMP's critical section",
                           "Do less inside it, or use a reduction or an atomic instead."},
};

static bool any_has_word(const struct spin_story *story, const char *words)
{
    const struct data_name *data = story->data;
    const char *texts[] = {data ? data->pattern : NULL, data ? data->field_type : NULL,
                           data && data->owner ? data->owner->name : NULL,
                           code_function(story->loop)};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (texts[i] && text_has_word(texts[i], words))
            return true;
    return false;
}

static enum spin_subject subject_of(const struct spin_story *story)
{
    const struct data_name *data = story->data;
    bool is_openmp = story->loop->binary && text_starts_with(story->loop->binary, "libgomp");
    if (is_openmp && data && data->is_lock)
        return ON_LOCK;
    /* The runtime keeps its barriers on the heap, and the locks of sections in a binary. */
    bool is_static =
        data && (data->kind == OBJECT_GLOBAL || (data->object && strstr(data->object, "libgomp")));
    if (is_openmp)
        return is_static ? ON_OPENMP_SECTION : ON_OPENMP_BARRIER;
    if (story->is_atomic || (data && data->is_lock) ||
        any_has_word(story, "lock spinlock rwlock mutex"))
        return ON_LOCK;
    return any_has_word(story, "barrier") ? ON_BARRIER : ON_VALUE;
}

bool spin_is_on_lock(const struct spin_story *story)
{
    return subject_of(story) == ON_LOCK || subject_of(story) == ON_OPENMP_SECTION;
}

void name_spin(const struct spin_story *story, struct buffer *name)
{
    const struct data_name *data = story->data;
    enum spin_subject subject = subject_of(story);
    if (subjects[subject].name)
        buffer_puts(name, subjects[subject].name);
    else if (data && data->kind == OBJECT_GLOBAL && data->object && !data->type)
        buffer_puts(name, data->object);
    else if (data && data->pattern)
        buffer_puts(name, data->pattern);
    else if (data && data->allocated_at)
        buffer_printf(name, "block from %s", data->allocated_at);
    else
        buffer_printf(name, "a %s in %s", subjects[subject].what, story->waiter);
}

bool word_spin(const struct spin_story *story, struct arena *arena, struct wait *wait)
{
    wait->what = subjects[subject_of(story)].what;
    wait->advice = subjects[subject_of(story)].advice;
    wait->evidence =
        arena_printf(arena, "%" PRIu64 " tick%s in a loop that only waits for it. %s", wait->ticks,
                     text_plural(wait->ticks),
                     story->writes ? "Other threads were seen to write it."
                                   : "Its writes are too rare or too quick to have been sampled.");
    return wait->evidence != NULL;
}
