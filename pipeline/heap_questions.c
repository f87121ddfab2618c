#include "pipeline/heap_questions.h"

#include "base/limits.h"
#include "symbols/heap/heap.h"
#include "synth/sleeps.h"

struct question_sink {
    _Alignas(128) struct sample_sink sink; /* first, so that the sink leads back here */
    heap_questions questions;
};

static bool note_samples(struct sample_sink *sink, const struct sample *samples, size_t count,
                         struct error *error)
{
    heap_questions *questions = &((struct question_sink *)sink)->questions;
    for (const struct sample *sample = samples; sample < samples + count; sample++)
        if (sample->address &&
            !VEC_PUSH(questions, (struct heap_question){sample->time, sample->address}))
            return FAIL_MEMORY(error);
    return true;
}

static bool collect(struct recording *recording, const struct source *source, heap_questions *all,
                    struct error *error)
{
    struct question_sink workers[LIMIT_WORKERS] = {0};
    struct sample_sink *sinks[LIMIT_WORKERS];
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        workers[i].sink = (struct sample_sink){
            .kinds = BIT(SAMPLE_MEMORY), .deliver = note_samples, .ignores_records = true};
        sinks[i] = &workers[i].sink;
    }
    bool ok = recording_scan(recording, source, 1, "Finding heap blocks", sinks, error);
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        VEC_EACH (question, &workers[i].questions)
            ok = ok && (VEC_PUSH(all, *question) || FAIL_MEMORY(error));
        VEC_FREE(&workers[i].questions);
    }
    return ok;
}

static bool collect_futexes(const struct recording *recording, heap_questions *all,
                            struct error *error)
{
    struct sleep_evidence evidence;
    bool ok = sleeps_read(recording->file, &evidence, error);
    VEC_EACH (sleep, &evidence.sleeps)
        if (ok && sleep->address)
            ok = VEC_PUSH(all, (struct heap_question){sleep->time, sleep->address}) ||
                 FAIL_MEMORY(error);
    sleeps_free(&evidence);
    return ok;
}

bool ask_heap_of_samples(struct recording *recording, const struct source *source,
                         struct error *error)
{
    heap_questions questions = {0};
    /* Where the samples outweigh the log, it is cheaper to keep every block. */
    bool pays = source && source->sample_estimate < machine_heap_log_size(recording->machine) /
                                                        sizeof(struct heap_question);
    bool ok = !pays || (collect(recording, source, &questions, error) &&
                        collect_futexes(recording, &questions, error));
    if (!ok)
        VEC_FREE(&questions);
    machine_heap_expect(recording->machine, questions);
    return ok;
}
