#include "report/script/call_chain.h"

#include "report/script/state.h"

struct frame_cursor frames_of(struct script *script, const struct sample *sample,
                              struct words chain)
{
    const struct script_options *options = script->options;
    /* As in perf, only unwound chains get them. */
    return (struct frame_cursor){.script = script,
                                 .sample = sample,
                                 .chain = chain,
                                 .with_inlined = script->styles[sample->event].is_unwound &&
                                                 !options->no_inline &&
                                                 (options->inlined || !options->json)};
}

static bool next_address(struct frame_cursor *cursor)
{
    const struct script_options *options = cursor->script->options;
    if (options->has_max_stack && cursor->listed++ == options->max_stack)
        return false;
    while (cursor->next < cursor->chain.count) {
        uint64_t entry = word_at(cursor->chain, cursor->next++);
        if (entry >= (uint64_t)PERF_CONTEXT_MAX) {
            cursor->context = entry;
            continue;
        }
        bool in_kernel = machine_is_kernel_address(cursor->script->recording->machine, entry);
        uint64_t fitting = (uint64_t)(in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER);
        cursor->frame = (struct listed_frame){
            .address = entry, .is_stray = cursor->context && cursor->context != fitting};
        return true;
    }
    return false;
}

bool frames_next(struct frame_cursor *cursor)
{
    struct listed_frame *frame = &cursor->frame;
    if (!frame->is_inlined) {
        if (!next_address(cursor))
            return false;
        cursor->code = cursor->with_inlined
                           ? code_name_of(cursor->script, cursor->sample, frame->address)
                           : NULL;
        cursor->inlined = 0;
    }
    if (cursor->code && cursor->code->frames.count > 1) {
        frame->source = &cursor->code->frames.items[cursor->inlined++];
        frame->is_inlined = cursor->inlined < cursor->code->frames.count;
    }
    return true;
}
