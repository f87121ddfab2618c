#include "perfdata/records.h"
#include "base/id_list.h"
#include "perfdata/perf_text.h"
#include "report/script/state.h"

struct early_name {
    uint64_t tid;
    struct label name;
};

static bool is_wanted(const struct script_options *options, uint32_t type)
{
    switch (type) {
    case RECORD_MMAP:
    case RECORD_MMAP2:
        return options->shows_mappings;
    case RECORD_COMM:
    case RECORD_FORK:
    case RECORD_EXIT:
        return options->shows_tasks;
    case RECORD_SWITCH:
    case RECORD_SWITCH_CPU_WIDE:
        return options->shows_switches;
    case RECORD_LOST:
        return options->shows_losses;
    case RECORD_NAMESPACES:
        return options->shows_namespaces;
    case RECORD_CGROUP:
        return options->shows_cgroups;
    default:
        return false;
    }
}

static bool note_record(void *context, const struct perf_record *record, uint32_t stream,
                        uint64_t position, struct error *error)
{
    struct script *script = context;
    bool is_shown = is_wanted(script->options, record->type);
    if (!is_shown && record->type != RECORD_COMM && record->type != RECORD_FORK)
        return true;
    struct listed_record listed = {perf_record_stamp(script->recording->file, record).time,
                                   position, stream, (uint32_t)script->listed.records.count,
                                   record->size};
    if (!is_shown && listed.time)
        return true;
    return VEC_PUSH(&script->listed.records, listed) || FAIL_MEMORY(error);
}

static int by_time(const void *left, const void *right)
{
    const struct listed_record *a = left, *b = right;
    return a->time != b->time ? compare_u64(a->time, b->time) : compare_u64(a->order, b->order);
}

bool record_list_gather(struct script *script, struct error *error)
{
    const struct perf_file *file = script->recording->file;
    bool has_any = false;
    script->listed.early_names = TABLE_OF(struct early_name, uint64_t);
    for (uint32_t type = 0; type < RECORD_TYPE_COUNT; type++)
        has_any |= file->record_counts[type] && is_wanted(script->options, type);
    if (has_any && !perf_file_visit(file, note_record, script, error))
        return false;
    VEC_SORT(&script->listed.records, by_time);
    return true;
}

/* The records of the state at the start all have time 0, so only their order tells who was who. */
static struct label early_name_of(struct script *script, const struct record_subject *subject)
{
    uint64_t tid = subject->tid, from = subject->name_from;
    const struct early_name *known = table_find(&script->listed.early_names, &from);
    struct label name = subject->new_name[0] ? label_of_passing(script, subject->new_name)
                        : known              ? known->name
                        : !from              ? unnamed_thread(script, 0)
                                             : (struct label){0};
    struct early_name *own =
        name.text ? table_insert(&script->listed.early_names, &tid, NULL) : NULL;
    if (own)
        own->name = name;
    return name.text ? name : unnamed_thread(script, subject->tid);
}

static struct label name_of(struct script *script, const struct record_subject *subject,
                            uint64_t time)
{
    if (!time)
        return early_name_of(script, subject);
    if (subject->new_name[0])
        return label_of_passing(script, subject->new_name);
    struct sample about = {.tid = subject->name_from, .time = time};
    if (about.tid && !machine_thread(script->recording->machine, about.tid, time).comm)
        about.tid = subject->tid;
    return comm_of(script, &about);
}

static void print_record(struct script *script, const struct perf_record *record,
                         struct buffer *text)
{
    const struct perf_file *file = script->recording->file;
    struct sideband_record stamp = perf_record_stamp(file, record);
    struct record_subject subject = {stamp.pid, stamp.tid, stamp.tid, ""};
    if (!perf_text_record(record, text, &subject))
        return;
    bool has_task = stamp.pid != UNKNOWN_ID || stamp.tid != UNKNOWN_ID;
    struct sample sample = {.time = stamp.time,
                            .pid = has_task ? stamp.pid : subject.pid,
                            .tid = has_task ? stamp.tid : subject.tid,
                            .cpu = stamp.cpu,
                            .event =
                                (uint16_t)(perf_record_event(file, record) - file->events.items)};
    const id_list *cpus = &script->filter.cpus;
    struct other_record other = {&sample, name_of(script, &subject, stamp.time),
                                 misc_text(record->type, record->misc), buffer_text(text)};
    if (!is_wanted(script->options, record->type) ||
        (cpus->count && !ids_contain(cpus->items, cpus->count, sample.cpu)))
        return;
    if (script->options->json)
        print_record_json(script, &other);
    else
        print_record_text(script, &other);
}

bool record_list_print(struct script *script, uint64_t time, struct error *error)
{
    struct record_list *list = &script->listed;
    if (list->next == list->records.count || list->records.items[list->next].time > time)
        return true;
    uint8_t bytes[UINT16_MAX];
    struct buffer text = {0};
    bool ok = true;
    for (; ok && list->next < list->records.count; list->next++) {
        const struct listed_record *listed = &list->records.items[list->next];
        if (listed->time > time)
            break;
        struct cursor in = cursor_over(bytes, listed->size);
        struct perf_record record;
        buffer_truncate(&text, 0);
        ok = perf_file_read(script->recording->file, listed->stream, listed->position, bytes,
                            listed->size, error);
        if (ok && perf_record_next(&in, &record))
            print_record(script, &record, &text);
        ok = ok && (!text.failed || FAIL_MEMORY(error)) && printer_check(script->out, error);
    }
    buffer_free(&text);
    return ok;
}

void record_list_free(struct record_list *list)
{
    VEC_FREE(&list->records);
    table_free(&list->early_names);
}
