/* Which fields each event shows. */
#include <stdlib.h>

#include "base/text.h"
#include "report/script/state.h"
#include "synth/payload_text.h"

#define COMMON_FIELDS                                                                              \
    (FIELD_COMM | FIELD_TID | FIELD_CPU | FIELD_TIME | FIELD_EVENT | FIELD_IP | FIELD_SYM |        \
     FIELD_SYMOFF | FIELD_DSO)
#define MEMORY_FIELDS                                                                              \
    (FIELD_ADDR | FIELD_DATA_SRC | FIELD_WEIGHT | FIELD_INS_LAT | FIELD_PHYS_ADDR |                \
     FIELD_DATA_PAGE_SIZE | FIELD_CODE_PAGE_SIZE)
/* A line without these needs nothing but the sample itself. */
#define EXTRA_FIELDS                                                                               \
    (FIELD_SYNTH | FIELD_INS_LAT | FIELD_IREGS | FIELD_UREGS | BRANCH_LIST_FIELDS |                \
     BRANCH_PATH_FIELDS | FIELD_DATA_PAGE_SIZE | FIELD_CODE_PAGE_SIZE | FIELD_IPC | FIELD_MISC)

static const struct {
    const char *name;
    uint64_t field;
    uint64_t needs; /* any of these sample_type bits */
} fields[] = {
    {"comm", FIELD_COMM, 0},
    {"pid", FIELD_PID, PERF_SAMPLE_TID},
    {"tid", FIELD_TID, PERF_SAMPLE_TID},
    {"cpu", FIELD_CPU, PERF_SAMPLE_CPU},
    {"misc", FIELD_MISC, 0},
    {"time", FIELD_TIME, PERF_SAMPLE_TIME},
    {"period", FIELD_PERIOD, 0},
    {"event", FIELD_EVENT, 0},
    {"flags", FIELD_FLAGS, 0},
    {"synth", FIELD_SYNTH, 0},
    {"addr", FIELD_ADDR, PERF_SAMPLE_ADDR},
    {"data_src", FIELD_DATA_SRC, PERF_SAMPLE_DATA_SRC},
    {"weight", FIELD_WEIGHT, PERF_SAMPLE_WEIGHT | SAMPLE_FIELD_WEIGHT_STRUCT},
    {"ins_lat", FIELD_INS_LAT, SAMPLE_FIELD_WEIGHT_STRUCT},
    {"ip", FIELD_IP, PERF_SAMPLE_IP},
    {"sym", FIELD_SYM, 0},
    {"symoff", FIELD_SYMOFF, 0},
    {"dso", FIELD_DSO, 0},
    {"srcline", FIELD_SRCLINE, 0},
    {"srccode", FIELD_SRCCODE, 0},
    {"iregs", FIELD_IREGS, PERF_SAMPLE_REGS_INTR},
    {"uregs", FIELD_UREGS, PERF_SAMPLE_REGS_USER},
    {"brstack", FIELD_BRSTACK, PERF_SAMPLE_BRANCH_STACK},
    {"brstacksym", FIELD_BRSTACKSYM, PERF_SAMPLE_BRANCH_STACK},
    {"brstackoff", FIELD_BRSTACKOFF, PERF_SAMPLE_BRANCH_STACK},
    {"brstackinsn", FIELD_BRSTACKINSN, PERF_SAMPLE_BRANCH_STACK},
    {"brstackinsnlen", FIELD_BRSTACKINSNLEN, PERF_SAMPLE_BRANCH_STACK},
    {"insnlen", FIELD_INSNLEN, 0},
    {"insn", FIELD_INSN, 0},
    {"disasm", FIELD_DISASM, 0},
    {"phys_addr", FIELD_PHYS_ADDR, PERF_SAMPLE_PHYS_ADDR},
    {"data_page_size", FIELD_DATA_PAGE_SIZE, SAMPLE_FIELD_DATA_PAGE_SIZE},
    {"code_page_size", FIELD_CODE_PAGE_SIZE, SAMPLE_FIELD_CODE_PAGE_SIZE},
    {"ipc", FIELD_IPC, 0},
    {"callindent", FIELD_CALLINDENT, 0},
};

static const char *advice_on_field(const char *name, size_t size)
{
    static const char *const absent[] = {"trace",       "bpf-output", "metric",       "tod",
                                         "machine_pid", "vcpu",       "cgroup",       "retire_lat",
                                         "dsoff",       "brcntr",     "brstackdisasm"};
    for (size_t i = 0; i < COUNT_OF(absent); i++)
        if (strlen(absent[i]) == size && memcmp(absent[i], name, size) == 0)
            return " (it is perf's alone, and perf script reads this file too)";
    return "";
}

static bool find_field(const char *name, size_t size, uint64_t *field, struct error *error)
{
    struct buffer all = {0};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (strlen(fields[i].name) == size && memcmp(fields[i].name, name, size) == 0) {
            *field = fields[i].field;
            return true;
        }
    }
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        buffer_printf(&all, "%s%s", i ? "," : "", fields[i].name);
    error_set(error, ERROR_USAGE, "-F: there is no field '%.*s'%s; choose from %s", (int)size, name,
              advice_on_field(name, size), buffer_text(&all));
    buffer_free(&all);
    return false;
}

static bool apply_list(struct field_choice *choice, const char *list, struct error *error)
{
    bool adjusts = *list == '+' || *list == '-';
    if (!adjusts)
        *choice = (struct field_choice){.replaces_defaults = true};
    for (; *list; list += *list == ',') {
        bool removes = *list == '-', has_sign = removes || *list == '+';
        if (has_sign != adjusts)
            return FAIL(error, ERROR_USAGE, "-F: give either every field a + or -, or none");
        list += has_sign;
        size_t size = strcspn(list, ",");
        uint64_t field;
        if (!find_field(list, size, &field, error))
            return false;
        choice->added = removes ? choice->added & ~field : choice->added | field;
        choice->removed = removes ? choice->removed | field : choice->removed & ~field;
        list += size;
    }
    return true;
}

bool choose_fields(struct field_choice choices[CLASS_COUNT], const char *text, struct error *error)
{
    static const char *const prefixes[CLASS_COUNT] = {"hw:", "sw:", "trace:", "raw:", "synth:"};
    for (size_t i = 0; i < CLASS_COUNT; i++)
        if (text_starts_with(text, prefixes[i]))
            return apply_list(&choices[i], text + strlen(prefixes[i]), error);
    if (!*text || strchr(text, ':'))
        return FAIL(error, ERROR_USAGE,
                    "-F: give a list of fields, after hw:, sw:, trace:, raw: or synth: if it is "
                    "for one type of event");
    for (size_t i = 0; i < CLASS_COUNT; i++)
        if (!apply_list(&choices[i], text, error))
            return false;
    return true;
}

static enum event_class class_of(const struct event_attr *attr)
{
    switch (attr->type) {
    case PERF_TYPE_HARDWARE:
    case PERF_TYPE_HW_CACHE:
        return CLASS_HARDWARE;
    case PERF_TYPE_SOFTWARE:
        return CLASS_SOFTWARE;
    case PERF_TYPE_TRACEPOINT:
        return CLASS_TRACEPOINT;
    default:
        return attr->type == PAYLOAD_EVENT_TYPE ? CLASS_SYNTHETIC : CLASS_RAW;
    }
}

static uint64_t recorded_fields(uint64_t sample_type)
{
    uint64_t present = 0;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!fields[i].needs || (sample_type & fields[i].needs))
            present |= fields[i].field;
    return present;
}

/* perf keeps one list of fields for each generic type of event, and one for all other PMUs. */
static uint32_t layout_type(const struct sample_event *event)
{
    const char *pmu = event->recorded ? event->recorded->pmu : NULL;
    uint32_t type = event->attr.type;
    if (type < PERF_TYPE_MAX || type == PAYLOAD_EVENT_TYPE)
        return type;
    return pmu && text_starts_with(pmu, "cpu_") ? PERF_TYPE_RAW : PERF_TYPE_MAX;
}

static bool is_dummy(const struct sample_event *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}

/* The first event of a type decides which of the usual fields all of that type show. */
static uint64_t fields_of_type(const struct recording *recording, uint32_t type)
{
    VEC_EACH (other, &recording->events)
        if (layout_type(other) == type && !is_dummy(other))
            return recorded_fields(other->attr.sample_type);
    return UINT64_MAX;
}

static uint64_t default_fields(const struct script *script, const struct sample_event *event,
                               bool is_branch)
{
    uint32_t type = layout_type(event);
    uint64_t own = recorded_fields(event->attr.sample_type);
    uint64_t usual = COMMON_FIELDS | (type == PAYLOAD_EVENT_TYPE ? FIELD_SYNTH : FIELD_PERIOD);
    if (script->options->json)
        return own & (usual | FIELD_PID | (is_branch ? FIELD_FLAGS : 0) |
                      (type == PAYLOAD_EVENT_TYPE ? 0 : MEMORY_FIELDS));
    /* Accesses that only auxc2c derives have no layout to follow, and the address is their point.
     */
    if (!event->recorded && script->recording->file->aux_kind != AUX_ARM_SPE &&
        text_starts_with(event->name, "memory"))
        return own & (usual | (type == PERF_TYPE_RAW ? MEMORY_FIELDS : FIELD_ADDR));
    usual |= type == PERF_TYPE_RAW ? MEMORY_FIELDS : 0;
    return (usual & fields_of_type(script->recording, type)) | (is_branch ? own & FIELD_ADDR : 0);
}

static struct event_style style_of(struct script *script, const struct sample_event *event)
{
    const struct event_attr *attr = &event->attr;
    const struct field_choice *choice = &script->choices[class_of(attr)];
    const struct itrace *itrace = &script->recording->itrace;
    uint64_t type = attr->sample_type;
    if (event->recorded && script->recording->file->aux_kind && itrace_has(itrace, 'G'))
        type |= PERF_SAMPLE_CALLCHAIN;
    struct event_style style = {
        .name = label_of(script, event->name),
        .is_branch = attr->type == PERF_TYPE_HARDWARE &&
                     attr->config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS && attr->period == 1 &&
                     !(attr->flags & ATTR_FREQ),
        .has_call_chains = (type & PERF_SAMPLE_CALLCHAIN) && !script->options->hide_call_graph,
    };
    bool is_fault =
        attr->type == PERF_TYPE_SOFTWARE && (attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
                                             attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
                                             attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
    style.names_address = style.is_branch || is_fault;
    uint64_t defaults =
        choice->replaces_defaults ? 0 : default_fields(script, event, style.is_branch);
    style.fields = (defaults | choice->added) & ~choice->removed;
    style.is_hidden = !style.fields;
    style.has_own_start = (style.fields & FIELD_MISC) || script->options->relative_times ||
                          script->options->delta_times;
    if (!(style.fields & FIELD_IP))
        style.has_call_chains = false;
    style.is_unwound = style.has_call_chains && (type & PERF_SAMPLE_STACK_USER) &&
                       (attr->flags & ATTR_EXCLUDE_CALLCHAIN_USER);
    style.needs_extras = (style.fields & EXTRA_FIELDS) || style.has_call_chains;
    return style;
}

bool style_events(struct script *script, struct error *error)
{
    struct recording *recording = script->recording;
    script->styles = calloc(recording->events.count + 1, sizeof *script->styles);
    if (!script->styles)
        return FAIL_MEMORY(error);
    uint64_t shown = 0, present = 0;
    for (size_t i = 0; i < recording->events.count; i++) {
        script->styles[i] = style_of(script, &recording->events.items[i]);
        script->name_width = max_u64(script->name_width, script->styles[i].name.size);
        shown |= script->styles[i].fields &
                 script->choices[class_of(&recording->events.items[i].attr)].added;
        present |= recorded_fields(recording->events.items[i].attr.sample_type);
    }
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (shown & ~present & fields[i].field)
            warnings_add(&recording->warnings,
                         "No event of this recording has the field '%s'; its values mean nothing.",
                         fields[i].name);
    return !script->out_of_memory || FAIL_MEMORY(error);
}
