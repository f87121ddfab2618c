/* Every sentence of advice, made last and from the edits. */
#include "pipeline/words/advice.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/short_name.h"
#include "base/text.h"
#include "naming/go.h"
#include "pipeline/words/dialects.h"
#include "pipeline/words/kernel.h"

enum {
    LONGEST_SUMMARY = 190, /* three lines beside a label, on 80 columns */
    LONGEST_NAME = 44,
    MOST_NAMES = 3,
    MOST_EDITS_SAID = 4,
};

/* Sentences go into the summary while it has room, and then into the notes. */
struct speech {
    struct buffer *summary, *notes;
    struct buffer sentence, names[2];
    size_t room;
    bool is_full;
};

/* What fits one kind of true sharing. */
struct cure {
    const char *signs; /* any of these words, in a function's or a field's name */
    const char *what, *how;
};

static const struct cure library_cures[] = {
    {"rand random drand48 lrand48", "the one state of rand()",
     "give each thread its own, with rand_r() or random_r()"},
    {"malloc free calloc realloc memalign", "the allocator's arena",
     "reuse blocks within each thread, or link an allocator with larger thread caches"},
    {"IO printf fprintf vfprintf fwrite fputs puts fputc putc putchar fread fgets fgetc getc "
     "getline fflush",
     "one stdio stream", "give each thread its own buffer or stream, and write in large pieces"},
    {"barrier libgomp libomp", "the threads' barrier",
     "do more work between barriers, or drop those not needed (in OpenMP, nowait)"},
};

/* By the functions or else the data of Go's runtime. The first is for all the rest of its data. */
static const struct cure go_cures[] = {
    {"schedule findrunnable runnable steal runqgrab runqsteal runqput runqget wakep ready goready "
     "gopark gosched casgstatus newproc",
     "the Go runtime's own state",
     "let goroutines do more work each time that they run, or lower GOMAXPROCS"},
    {"mallocgc newobject makeslice growslice gc sweep bgsweep sweepone scanobject mcache mcentral "
     "mheap mspan heap memstats",
     "the Go collector's own state", "allocate less, as with sync.Pool, or raise GOGC"},
    {"hchan chansend chanrecv chansend1 chanrecv1 chanrecv2 selectgo selectnbsend selectnbrecv",
     "one channel", "send batches, or give each goroutine a channel of its own"},
    {"hmap maps mapassign mapaccess1 mapaccess2 mapdelete", "one map",
     "shard it, or give each goroutine its own and merge them"},
    {"semacquire semacquire1 semrelease semrelease1", "Go's queue of waiters for a lock",
     "take the lock less often, or shard what it guards"},
};

static const struct cure reference_count = {
    "ref refs refcount refcnt references", "a reference count",
    "borrow the object instead of copying the pointer, or copy it once for each thread"};
static const struct cure queue_index = {
    "head tail top front back push pop enqueue dequeue cursor", "a queue's or stack's end",
    "move several items at once, cache the other side's index, or give each thread its own"};
static const struct cure lock = {"mutex lock unlock rwlock spin", "a lock",
                                 "take it less often, or shard what it guards"};
static const struct cure slots = {"", "passed from thread to thread",
                                  "hand over whole lines of items at once"};
static const struct cure bitmap = {"", "written all over by every thread",
                                   "test before writing, or give each thread a copy to merge"};
static const struct cure flag = {
    "", "polled while it is written",
    "write only when the value changes, and poll less often or wait on a condition"};
static const struct cure objects = {
    "", "written by several threads",
    "keep each object with one thread for longer, or write it less often"};
static const struct cure counter = {
    "", "a counter", "count per thread and add up when reading, or batch the updates"};

static const char *brief(struct speech *speech, int slot, const char *name, const char *otherwise)
{
    buffer_truncate(&speech->names[slot], 0);
    return name_shorten(&speech->names[slot], name ? name : otherwise, LONGEST_NAME);
}

static void end_sentence(struct speech *speech)
{
    struct buffer *summary = speech->summary;
    speech->is_full |= summary->size && summary->size + speech->sentence.size >= speech->room;
    struct buffer *to = speech->is_full ? speech->notes : summary;
    buffer_printf(to, "%s%s.", to->size ? " " : "", buffer_text(&speech->sentence));
    to->failed |= speech->sentence.failed | speech->names[0].failed | speech->names[1].failed;
    buffer_truncate(&speech->sentence, 0);
}

#define SAY(speech, ...) buffer_printf(&(speech)->sentence, __VA_ARGS__)

static const char *member_name(struct speech *speech, int slot, const struct edit *edit,
                               size_t index)
{
    const struct type_member *member = &edit->type->members.items[index];
    if (!member->name && member->type->members.count)
        member = member->type->members.items;
    return brief(speech, slot, member->declaration ? member->name : "the virtual table pointer",
                 "an unnamed member");
}

static void say_record(struct speech *speech, const struct edit *edit)
{
    const struct gap *first = edit->gaps.items;
    const char *at = edit->target->at,
               *object = edit->example->variable ? edit->example->object : NULL;
    bool is_whole = first->before == edit->type->members.count;
    SAY(speech, "%s %s%s", is_whole ? "Give each" : "In",
        edit->type->name ? ""
        : is_whole       ? "struct of "
                         : "the struct of ",
        brief(speech, 0, edit->type->name ? edit->type->name : object, edit->example->pattern));
    if (at)
        SAY(speech, " (%s)", brief(speech, 0, at, NULL));
    if (is_whole)
        SAY(speech, " lines of its own%s",
            edit->obstacle ? ""
            : edit->aligns ? " by aligning it"
                           : " by padding its end");
    else if (first->after == first->before)
        SAY(speech, ", put a gap before %s", member_name(speech, 0, edit, first->before));
    else
        SAY(speech, ", separate %s from %s", member_name(speech, 0, edit, first->after),
            member_name(speech, 1, edit, first->before));
    for (const struct gap *gap = first + 1; gap < first + edit->gaps.count; gap++) {
        if (gap->before == edit->type->members.count)
            SAY(speech, ", and from the next object");
        else if (gap - first < MOST_NAMES - 1)
            SAY(speech, ", and from %s", member_name(speech, 0, edit, gap->before));
        else if (gap - first == MOST_NAMES - 1)
            SAY(speech, ", and so on");
    }
}

static void say_change(struct speech *speech, const struct edit *edit)
{
    const struct data_name *data = edit->example;
    const char *array = brief(speech, 1, data->array ? data->array : data->pattern, "the array");
    switch (edit->kind) {
    case EDIT_RECORD:
        say_record(speech, edit);
        break;
    case EDIT_VARIABLE:
        SAY(speech, edit->aligns ? "Align %s to %u bytes" : "Pad %s by %u bytes on both sides",
            brief(speech, 0, data->variable || !edit->target ? data->object : data->field,
                  data->pattern),
            edit->line_size);
        break;
    case EDIT_ELEMENTS:
        SAY(speech, "Give each element of %s its own line", array);
        break;
    case EDIT_ROWS:
        SAY(speech, "Pad each %s of %.*s by a line",
            data->language == LANGUAGE_FORTRAN ? "column" : "row", (int)strcspn(array, "["), array);
        break;
    case EDIT_BLOCKS:
        SAY(speech,
            "The allocator put small blocks of different threads side by side: ask for %u bytes "
            "more ",
            edit->line_size);
        if (data->allocated_at)
            SAY(speech, "at %s", brief(speech, 0, data->allocated_at, NULL));
        else
            SAY(speech, "where %s is allocated", array);
        break;
    case EDIT_VALUES:
        if (edit->type->members.count && !edit->type->is_primitive)
            SAY(speech, "Put each %s that %s uses in a struct of your own, %s %u bytes",
                brief(speech, 0, edit->type->name, "object"),
                brief(speech, 1, code_label(edit->code), "a thread"),
                language_can_align(data->language) ? "aligned to" : "padded by", edit->line_size);
        else
            SAY(speech, "Give each %s its own line, where it is declared or allocated",
                brief(speech, 0, data->pattern, "value"));
        break;
    case EDIT_LOCAL:
        SAY(speech,
            "Give each thread its own copy of %s, which lies on the stack among another thread's "
            "locals",
            brief(speech, 0, data->field, NULL));
        break;
    default:
        SAY(speech,
            "Give each thread one contiguous range of %s, in whole lines%s, or let it add up in a "
            "local",
            array,
            text_has_word(edit->code->symbol, "omp") ? " (schedule(static), with no chunk size)"
                                                     : "");
    }
}

static void say_edit(struct speech *speech, const struct edit *edit)
{
    say_change(speech, edit);
    if (edit->obstacle)
        SAY(speech, ", if you can: %s", obstacle_reason(edit->obstacle));
    else if (edit->kind != EDIT_BLOCKS && edit->new_size != edit->old_size)
        SAY(speech, "; %s goes from %" PRIu64 " to %" PRIu64 " bytes",
            edit->kind == EDIT_RECORD || edit->kind == EDIT_VARIABLE ? "its size"
            : edit->array                                            ? "the array"
                                                                     : "the stride",
            edit->old_size, edit->new_size);
    end_sentence(speech);
}

const char *obstacle_reason(enum obstacle obstacle)
{
    static const char *const reasons[] = {
        [OBSTACLE_PACKED] = "it is packed, so something outside may rely on its layout",
        [OBSTACLE_FILE] = "it lies in a mapped file, whose format would change",
        [OBSTACLE_SHARED_MEMORY] = "it lies in shared memory, so all that maps it must change too",
        [OBSTACLE_BIT_FIELDS] = "these bit-fields share one word",
        [OBSTACLE_TRAILING_ARRAY] = "the length of its last array is set where it is allocated",
    };
    return reasons[obstacle];
}

/* The cure for state that the C library or a runtime keeps for itself, or NULL. */
static const struct cure *library_cure(const struct access *access)
{
    const struct call_chain *chain = access->chains.count ? access->chains.items : NULL;
    const struct cure *found = NULL;
    VEC_EACH (level, &access->data->levels)
        if (level->type->is_owned)
            return NULL;
    /* The outermost function of the library is the one that the user called. */
    for (size_t i = 0; i <= (chain ? chain->callers.count : 0); i++) {
        const struct code_name *code = i ? chain->callers.items[i - 1] : access->code;
        bool is_go = is_go_runtime(code->symbol);
        for (size_t at = 0; code->is_library && !is_go && at < COUNT_OF(library_cures); at++)
            if (text_has_word(code->symbol, library_cures[at].signs) ||
                (!i && text_has_word(code->binary, library_cures[at].signs)))
                found = &library_cures[at];
        if (!code->is_library)
            break;
        for (size_t at = 0; is_go && at < COUNT_OF(go_cures); at++)
            found = text_has_word(code->symbol, go_cures[at].signs) ? &go_cures[at] : found;
    }
    const char *name = access->data->pattern;
    if (found || !is_go_runtime(name))
        return found;
    for (size_t at = 0; at < COUNT_OF(go_cures); at++)
        found = !at || text_has_word(name, go_cures[at].signs) ? &go_cures[at] : found;
    return found;
}

static const struct cure *cure_for(const struct finding_field *field)
{
    const struct data_name *data = field->example->data;
    const char *last = strrchr(field->name, '.') ? strrchr(field->name, '.') : field->name;
    const struct code_name *code = field->example->code;
    if (data->is_lock || (code->is_library && text_has_word(code->symbol, lock.signs)))
        return &lock;
    if (data->is_reference_count || text_has_word(last, reference_count.signs))
        return &reference_count;
    if (name_is_of_any_element(field->name) && field->writers)
        return field->writers > 1 && !field->readers ? &bitmap : &slots;
    if (text_has_word(last, queue_index.signs) ||
        text_has_word(code_function(code), queue_index.signs))
        return &queue_index;
    if (field->readers && (field->writers < 2 || field->loads > 4 * field->stores))
        return &flag;
    bool is_number = !data->field_type || !strchr(data->field_type, '*');
    return is_number && !name_last_subscripts(field->name) ? &counter : &objects;
}

static void say_library(struct speech *speech, const struct cure *cure, const struct access *access)
{
    const struct code_name *own = access_own_code(access);
    if (own->is_library)
        SAY(speech, "All threads use %s: %s", cure->what, cure->how);
    else
        SAY(speech, "Calls from %s%s%s all use %s: %s",
            brief(speech, 0, code_label(own), "your code"), own->source ? " at " : "",
            brief(speech, 1, own->source, ""), cure->what, cure->how);
    end_sentence(speech);
}

static const char *field_words(struct speech *speech, const struct finding_field *field,
                               bool is_short_of_room)
{
    const char *member = strrchr(field->name, '.');
    if (!field->example->data->field && field->name[0] == '+') {
        buffer_truncate(&speech->names[0], 0);
        buffer_printf(&speech->names[0], "the data at %s", field->name);
        return buffer_text(&speech->names[0]);
    }
    is_short_of_room &= member && strlen(field->name) > LONGEST_NAME / 2;
    return brief(speech, 0, is_short_of_room ? member + 1 : field->name, NULL);
}

static void say_true_sharing(struct speech *speech, const struct finding *finding)
{
    const struct finding_field *field = NULL, *next = NULL;
    VEC_EACH (other, &finding->fields) {
        next = other->is_shared && field && !next ? other : next;
        field = other->is_shared && !field ? other : field;
    }
    if (!field && !(field = finding->fields.items))
        return;
    const struct cure *cure = library_cure(field->example);
    if (cure) {
        say_library(speech, cure, field->example);
        return;
    }
    cure = cure_for(field);
    /* What remains of mixed sharing has its place, however many edits there are. */
    speech->is_full = false;
    speech->room = SIZE_MAX;
    if (speech->summary->size)
        SAY(speech, "True sharing remains in %s, %s", field_words(speech, field, true), cure->what);
    else
        SAY(speech, "Padding will not help %s, %s", field_words(speech, field, false), cure->what);
    if (next && !speech->summary->size && cure_for(next) != &lock)
        SAY(speech, ", nor %s", field_words(speech, next, false));
    end_sentence(speech);
    speech->room = LONGEST_SUMMARY;
    SAY(speech, "%c%s", toupper((uint8_t)cure->how[0]), cure->how + 1);
    end_sentence(speech);
}

static void say_access(struct speech *speech, const struct access *access)
{
    const char *field = access->data->field, *function = code_label(access_own_code(access));
    if (field)
        SAY(speech, "%s", brief(speech, 0, field, NULL));
    else
        SAY(speech, "the data at offset %u", access->offset);
    if (function && !(field && strstr(field, function)))
        SAY(speech, " (in %s)", brief(speech, 0, function, NULL));
}

static void say_without_edits(struct speech *speech, const struct finding *finding,
                              uint32_t line_size)
{
    const struct access *const *worst = finding->advice.worst;
    const struct cure *cure = worst[0] ? library_cure(worst[0]) : NULL;
    const struct data_name *data = worst[0] ? worst[0]->data : NULL;
    if (cure && library_cure(worst[1])) {
        if (finding->verdict == VERDICT_FALSE_SHARING)
            say_library(speech, cure, worst[0]);
        return;
    }
    /* What cures the true sharing of a queue's slots cures that of their neighbours too. */
    if (data && (remains_shared(finding, data) || remains_shared(finding, worst[1]->data)) &&
        (data->array || !data->variable))
        return;
    if (!data || worst[0] == worst[1]) {
        SAY(speech, "Put the data that different threads use on separate %u-byte lines", line_size);
    } else if (data->levels.count &&
               (data->variable || data->is_primitive || data->levels.count > 1)) {
        SAY(speech, "Keep the %s that ",
            brief(speech, 1, data->levels.items->type->name, "object"));
        SAY(speech, "%s uses %u bytes from its neighbours, or give each thread its own",
            brief(speech, 0, code_label(access_own_code(worst[0])), "each thread"), line_size);
    } else {
        SAY(speech, "Move ");
        say_access(speech, worst[0]);
        SAY(speech, " and ");
        say_access(speech, worst[1]);
        SAY(speech, " at least %u bytes apart", line_size);
    }
    end_sentence(speech);
    if (!data || !worst[0]->code->is_jit)
        return;
    SAY(speech, "Leave unused elements or fields between them");
    end_sentence(speech);
}

static void say_unclear(struct speech *speech, const struct finding *finding)
{
    bool is_written = false;
    VEC_EACH (field, &finding->fields)
        is_written |= field->writers != 0;
    if (finding->thread_count < 2)
        SAY(speech,
            "Another CPU takes this line away, but only one thread was sampled on it. "
            "Change nothing yet: record for longer, and with every process that shares the memory");
    else if (!is_written)
        SAY(speech,
            "Threads fight over this line, but none of the writes was sampled. Change "
            "nothing yet: record with stores, and with every process that shares the memory");
    else
        SAY(speech, "Threads fight over this line, but too few conflicts were sampled to tell "
                    "whether they need the same bytes. Change nothing yet: record for longer");
    end_sentence(speech);
}

static void note(struct speech *speech, bool applies, const char *sentence)
{
    if (applies) {
        SAY(speech, "%s", sentence);
        end_sentence(speech);
    }
}

static void say_notes(struct speech *speech, const struct finding *finding)
{
    const struct access *example = finding->fields.count ? finding->fields.items->example : NULL;
    bool can_regroup = false, lacks_site = false;
    speech->is_full = true;
    VEC_EACH (edit, &finding->advice.edits) {
        can_regroup |= edit->can_regroup && !edit->obstacle;
        lacks_site |= edit->kind == EDIT_BLOCKS || edit->kind == EDIT_VALUES;
    }
    const char *alternative =
        finding->advice.edits.count ? dialect_alternative(finding->advice.edits.items) : NULL;
    note(speech, alternative, alternative);
    note(speech, can_regroup,
         "Or, in less room, group the members by the thread that writes them, if no initialiser "
         "relies on their order");
    note(speech,
         example && example->data->kind == OBJECT_HEAP && !example->data->allocated_at &&
             example->data->language != LANGUAGE_GO && example->code->source &&
             (lacks_site ||
              (!finding->advice.edits.count && finding->advice.worst[0] && !library_cure(example))),
         "--heap shows where the data is allocated");
    note(speech, finding->advice.stalls_late,
         "Plain stores stall the code that follows them, so this can cost far more than its share");
    note(speech, finding->only_hyperthreads,
         "Here the threads shared one core, which is cheap; on separate cores this costs far more");
    const struct code_name *code = example ? access_own_code(example) : NULL;
    const struct data_name *data = example ? example->data : NULL;
    const char *lack = data ? data->lack : NULL;
    /* The library that takes a lock is not the one that declares it. */
    if (!lack && code && !data->owner && !(data->variable && data->type) &&
        !(code->is_library && data->is_lock))
        lack = code->lack;
    if (lack) {
        SAY(speech, "%s", lack);
        end_sentence(speech);
    }
}

/* Frees the buffer. NULL for no text. */
static const char *keep(struct arena *arena, struct buffer *text, bool *ok)
{
    const char *kept = text->size ? arena_strdup(arena, buffer_text(text)) : NULL;
    *ok &= !text->failed && (kept || !text->size);
    buffer_free(text);
    return kept;
}

static void say_advice(struct speech *speech, const struct finding *finding, uint32_t line_size)
{
    const struct advice *advice = &finding->advice;
    enum verdict verdict = finding->verdict;
    for (size_t i = 0; i < min_u64(advice->edits.count, MOST_EDITS_SAID); i++)
        say_edit(speech, &advice->edits.items[i]);
    note(speech, advice->edits.count > MOST_EDITS_SAID, "'auxc2c fix' has the other edits");
    if (!advice->edits.count && (verdict == VERDICT_FALSE_SHARING || verdict == VERDICT_MIXED))
        say_without_edits(speech, finding, line_size);
    if (verdict == VERDICT_TRUE_SHARING || verdict == VERDICT_MIXED)
        say_true_sharing(speech, finding);
    if (verdict == VERDICT_UNCLEAR)
        say_unclear(speech, finding);
}

bool word_advice(struct finding *finding, uint32_t line_size, struct arena *arena)
{
    struct advice *advice = &finding->advice;
    enum verdict verdict = finding->verdict;
    struct buffer summary = {0}, notes = {0}, code = {0};
    struct speech speech = {&summary, &notes,
                            .room = verdict == VERDICT_MIXED ? LONGEST_SUMMARY * 2 / 3
                                                             : LONGEST_SUMMARY};
    if (!word_kernel_advice(finding, &summary, &notes)) {
        if (!word_runtime_advice(finding, line_size, &summary, &notes, &code))
            say_advice(&speech, finding, line_size);
        say_notes(&speech, finding);
    }
    buffer_free(&speech.sentence);
    buffer_free(&speech.names[0]);
    buffer_free(&speech.names[1]);

    VEC_EACH (edit, &advice->edits)
        declare_edit(edit, &code);
    buffer_truncate(&code, code.size - (code.size != 0));
    bool ok = true;
    advice->summary = summary.size ? keep(arena, &summary, &ok) : "";
    advice->notes = keep(arena, &notes, &ok);
    advice->code = keep(arena, &code, &ok);
    return ok;
}
