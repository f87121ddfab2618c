#include "collect/capture/watch.h"

#include <sys/mman.h>

#include "base/text.h"
#include "decoder/insn.h"
#include "symbols/spaces/shared_spaces.h"

struct sampled_event {
    uint64_t id;
    const struct event_attr *attr; /* NULL if no open event has it */
};

void watch_init(struct watch *watch, const struct record_request *request,
                const struct event_set *events, struct perf_writer *writer,
                struct warnings *warnings)
{
    *watch = (struct watch){.request = request, .events = events, .writer = writer};
    const struct event_attr *first = &events->plan.events.items[0].attr;
    if (first->type == PERF_TYPE_SOFTWARE && first->config == PERF_COUNT_SW_CPU_CLOCK)
        watch->period_offset = perf_sample_layout(first).period;
    watch->event_ids = TABLE_OF(struct sampled_event, uint64_t);
    membership_init(&watch->membership);
    processes_init(&watch->processes, events->system);
    mapped_binaries_init(&watch->binaries, events->system, request->build_id_cache, writer,
                         warnings);
    watch->binaries.began = first->flags & ATTR_USE_CLOCKID ? monotonic_now() : 0;
    watch->binaries.keeps_on_request = request->is_live;
    /* Which processes ran is hidden in a trace until it is decoded. */
    if (events->aux_size && !request->system_wide)
        watch->binaries.sampled_containers = UINT64_MAX;
    map_check_init(&watch->maps, events->system, events->aux_size != 0, request->is_live);
    code_capture_init(&watch->code, events->system, writer, warnings);
    kernel_capture_init(&watch->kernel, events->system);
    watch->kernel.is_asked_often = request->is_live;
    jit_runtimes_init(&watch->jit_files, events->system);
    runtimes_init(&watch->runtimes, events->system, writer, warnings);
    sleep_log_init(&watch->sleeps, request, &watch->processes, &watch->binaries, writer, warnings);
}

void watch_free(struct watch *watch)
{
    sleep_log_free(&watch->sleeps);
    membership_free(&watch->membership);
    processes_free(&watch->processes);
    mapped_binaries_free(&watch->binaries);
    map_check_free(&watch->maps);
    code_capture_free(&watch->code);
    kernel_capture_free(&watch->kernel);
    jit_runtimes_free(&watch->jit_files);
    runtimes_free(&watch->runtimes);
    table_free(&watch->event_ids);
    VEC_FREE(&watch->sideband);
    VEC_FREE(&watch->strangers);
}

void watch_forget(struct watch *watch, struct warnings *warnings)
{
    struct watch earlier = *watch;
    watch->kernel.symbols = (struct kernel_symbols){0};
    watch_free(watch);
    watch_init(watch, earlier.request, earlier.events, earlier.writer, warnings);
    watch->last_time = earlier.last_time;
    watch->kernel.symbols = earlier.kernel.symbols;
    watch->runtimes.log.follows_another = true;
}

static bool see_code_mapping(struct watch *watch, const struct sideband_record *record)
{
    const struct mmap_record *mapping = &record->mmap;
    struct process *process = processes_get(&watch->processes, record->pid);
    if (!process)
        return false;
    const char *name = text_base_name(mapping->path);
    if (text_starts_with(name, "jit-") && text_ends_with(name, ".dump"))
        return jit_runtimes_see_dump(&watch->jit_files, record->pid, mapping);
    size_t known = watch->binaries.files.count;
    struct code_origin origin;
    if (!mapped_binaries_see(&watch->binaries, record, &origin))
        return false;
    watch->saw_newcomer |= origin.is_binary && watch->binaries.files.count > known;
    process->containers |= origin.container;
    uint64_t end = mapping->start + mapping->length;
    if (origin.is_binary && !range_set_add(&process->binary_code, mapping->start, end))
        return false;
    if (origin.build == NO_BUILD)
        return origin.is_binary || range_set_add(&process->generated_code, mapping->start, end);
    /* Which code ran is hidden in a trace until it is decoded. */
    if (watch->events->aux_size)
        return watch->request->system_wide || mapped_binaries_want(&watch->binaries, origin.build);
    return process_add_binary(process, (struct binary_range){mapping->start, end, origin.build});
}

/* Only a privileged recorder is told of namespaces by the kernel. */
static bool describe_namespaces(struct watch *watch, const struct sideband_record *exec,
                                struct error *error)
{
    VEC_EACH (event, &watch->events->plan.events)
        if (event->attr.flags & ATTR_NAMESPACES)
            return true;
    struct sideband_record record;
    if (!procfs_namespaces(watch->events->system, exec->pid, &record))
        return true;
    record.time = exec->time;
    return perf_writer_sideband(watch->writer, &record, error);
}

static bool describe_shared_space(struct watch *watch, const struct sideband_record *fork,
                                  struct error *error)
{
    const struct system *system = watch->events->system;
    uint32_t other = fork->task.parent_pid, before = watch->last_described;
    watch->last_described = fork->pid;
    bool is_shared = procfs_shares_memory(system, fork->pid, fork->task.parent_tid);
    /* Of processes that were already running, the one that made them may have gone. */
    if (!is_shared && !fork->time && before && before != fork->pid) {
        other = before;
        is_shared = procfs_shares_memory(system, fork->pid, other);
    }
    if (!is_shared)
        return true;
    struct buffer line = {0};
    shared_space_encode(&line, fork, other);
    bool ok = line.failed
                  ? FAIL_MEMORY(error)
                  : perf_writer_note_part(watch->writer, PART_SHARED_SPACES, SHARED_SPACES_VERSION,
                                          line.bytes, line.size, error);
    buffer_free(&line);
    return ok;
}

static bool see_fork(struct watch *watch, const struct sideband_record *fork, struct error *error)
{
    bool is_process = fork->pid == fork->tid;
    watch->forks += fork->time && !watch->events->sees_outsiders;
    watch->saw_newcomer |= is_process;
    return (processes_see_fork(&watch->processes, fork) || FAIL_MEMORY(error)) &&
           (!is_process || describe_shared_space(watch, fork, error));
}

static bool see_sideband(struct watch *watch, const struct sideband_record *record,
                         struct error *error)
{
    if (!runtimes_see_sideband(&watch->runtimes, record) || !sleep_log_see(&watch->sleeps, record))
        return FAIL_MEMORY(error);
    if (record->type == RECORD_FORK)
        return see_fork(watch, record, error);
    if (record->type == RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC))
        return (processes_see_exec(&watch->processes, record->pid) || FAIL_MEMORY(error)) &&
               describe_namespaces(watch, record, error);
    if (record->type == RECORD_MMAP && (record->mmap.protection & PROT_EXEC))
        return see_code_mapping(watch, record) || FAIL_MEMORY(error);
    return true;
}

static bool take_mended(void *context, const struct sideband_record *record, struct error *error)
{
    struct watch *watch = context;
    struct sideband_record late = *record;
    late.mmap.generation = GENERATION_IS_TIME | record->time;
    late.time = max_u64(record->time, watch->last_time);
    return perf_writer_sideband(watch->writer, &late, error) && see_sideband(watch, record, error);
}

static bool take_synthesised(void *context, const struct sideband_record *record,
                             struct error *error)
{
    struct watch *watch = context;
    return (map_check_follow(&watch->maps, record) || FAIL_MEMORY(error)) &&
           perf_writer_sideband(watch->writer, record, error) && see_sideband(watch, record, error);
}

struct sideband_sink watch_sink(struct watch *watch)
{
    return (struct sideband_sink){take_synthesised, watch};
}

static int by_time(const void *a, const void *b)
{
    return compare_u64(((const struct sideband_record *)a)->time,
                       ((const struct sideband_record *)b)->time);
}

static bool see_all_sideband(struct watch *watch, struct cursor records, struct error *error)
{
    watch->sideband.count = 0;
    for (struct perf_record record; perf_record_next(&records, &record);) {
        struct sideband_record parsed;
        if (record.type == RECORD_SAMPLE)
            continue;
        watch->last_time =
            max_u64(watch->last_time, kernel_record_time(&watch->events->plan, &record));
        if (record.type == RECORD_LOST && record.size >= 24)
            watch->lost_in_rings += load_u64(record.bytes + 16);
        else if (record.type == RECORD_LOST_SAMPLES && record.size >= 16)
            watch->lost_in_hardware += load_u64(record.bytes + 8);
        else if (record.type == RECORD_AUX && record.size >= 32)
            watch->trace_gaps += (load_u64(record.bytes + 24) & PERF_AUX_FLAG_TRUNCATED) != 0;
        else if (record.type == RECORD_THROTTLE)
            watch->throttles++;
        else if (kernel_sideband(&watch->events->plan, &record, &parsed) &&
                 !VEC_PUSH(&watch->sideband, parsed))
            return FAIL_MEMORY(error);
    }
    VEC_SORT(&watch->sideband, by_time);
    bool filters = watch->events->sees_outsiders;
    VEC_EACH (record, &watch->sideband) {
        if (filters && record->type == RECORD_FORK &&
            !membership_see_fork(&watch->membership, record))
            return FAIL_MEMORY(error);
        if (filters && !membership_has(&watch->membership, record->pid, record->time))
            continue;
        if (!map_check_follow(&watch->maps, record))
            return FAIL_MEMORY(error);
        if (!see_sideband(watch, record, error))
            return false;
    }
    return true;
}

/* A process that was moved into the cgroup has no past in the recording. */
static bool describe_strangers(struct watch *watch, struct error *error)
{
    struct sideband_sink sink = watch_sink(watch);
    id_list_normalise(&watch->strangers);
    VEC_EACH (pid, &watch->strangers) {
        const struct process *process = processes_get(&watch->processes, *pid);
        if (process && !process->is_described &&
            !procfs_snapshot(watch->events->system, *pid, &sink, error))
            return false;
    }
    watch->strangers.count = 0;
    return true;
}

static bool want_binaries(struct watch *watch, struct process *process, uint64_t ip)
{
    /* The program's own file, which is mapped first, names data that only its libraries touch. */
    if (!process->has_kept_program && process->unsampled.count &&
        !mapped_binaries_want(&watch->binaries, process->unsampled.items[0].build))
        return false;
    process->has_kept_program = true;
    uint32_t build = process_first_sample(process, ip);
    return build == NO_BUILD || mapped_binaries_want(&watch->binaries, build);
}

static const struct event_attr *attr_of(struct watch *watch, const struct perf_record *record)
{
    const struct event_set *events = watch->events;
    const struct event_attr *first = &events->plan.events.items[0].attr;
    if (events->plan.events.count == 1 || !(first->sample_type & PERF_SAMPLE_IDENTIFIER))
        return first;
    bool added;
    uint64_t id = load_u64(record->bytes + sizeof(struct perf_event_header));
    struct sampled_event *known = table_insert(&watch->event_ids, &id, &added);
    for (size_t i = 0; known && added && i < events->descriptors.count; i++)
        if (events->descriptors.items[i].id == id)
            known->attr = &events->plan.events.items[events->descriptors.items[i].event].attr;
    return known ? known->attr : NULL;
}

static bool see_generated_code(struct watch *watch, struct process *process,
                               struct sample_origin sample, uint64_t ip)
{
    if (!range_set_has(&process->generated_code, ip))
        return true;
    if (!process->has_run_generated_code && !jit_runtimes_add(&watch->jit_files, process->pid))
        return false;
    process->has_run_generated_code = true;
    sample.ip = ip;
    return code_capture_want(&watch->code, &sample) &&
           (!runtimes_has(&watch->runtimes, sample.pid) ||
            runtimes_see_generated_code(&watch->runtimes, sample.pid, ip));
}

/* Generated code may be only a caller, as are the frames of Python's -X perf. */
static bool see_runtime(struct watch *watch, struct process *process,
                        const struct sample_origin *origin, const struct perf_record *record)
{
    bool is_read = runtimes_has(&watch->runtimes, origin->pid);
    if (!is_read && !process->generated_code.count)
        return true;
    const struct event_attr *attr = attr_of(watch, record);
    struct perf_sample sample;
    if (!attr || !perf_sample_parse(&(struct perf_event){.attr = *attr}, record, &sample))
        return see_generated_code(watch, process, *origin, origin->ip);
    bool ok = (!is_read || runtimes_see_sample(&watch->runtimes, &sample)) &&
              see_generated_code(watch, process, *origin, origin->ip);
    for (size_t i = 0; ok && i < sample.callchain.count; i++)
        if (word_at(sample.callchain, i) != origin->ip)
            ok = see_generated_code(watch, process, *origin, word_at(sample.callchain, i));
    for (size_t i = 0; ok && watch->request->stack_bytes && i < sample.user_stack.size / 8; i++)
        ok = see_generated_code(watch, process, *origin, load_u64(sample.user_stack.bytes + 8 * i));
    return ok;
}

static bool is_in_kernel(const struct perf_record *record)
{
    return (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

/* Gives the sample the address of the user's code that called in, or 0. */
static bool see_kernel_code(struct watch *watch, const struct perf_record *record,
                            struct sample_origin *origin)
{
    const struct event_attr *attr = attr_of(watch, record);
    struct perf_sample sample;
    bool ok = kernel_capture_want(&watch->kernel, origin->ip);
    origin->ip = 0;
    if (!attr || !perf_sample_parse(&(struct perf_event){.attr = *attr}, record, &sample))
        return ok;
    register_value(&sample.user_registers, insn_ip_register(watch->events->system->arch),
                   &origin->ip);
    for (size_t i = 0; ok && i < sample.callchain.count; i++) {
        uint64_t entry = word_at(sample.callchain, i);
        if (entry == (uint64_t)PERF_CONTEXT_USER)
            break;
        ok = entry >= (uint64_t)PERF_CONTEXT_MAX || kernel_capture_want(&watch->kernel, entry);
    }
    return ok;
}

static bool see_sample(struct watch *watch, const struct sample_origin *sample,
                       const struct perf_record *record)
{
    struct process *process = processes_see_sample(&watch->processes, sample);
    if (!process)
        return false;
    watch->last_time = max_u64(watch->last_time, sample->time);
    watch->binaries.sampled_containers |= process->containers;
    if (watch->request->cgroup && !process->is_described)
        return VEC_PUSH(&watch->strangers, sample->pid);
    map_check_see_sample(&watch->maps, sample->pid);
    return want_binaries(watch, process, sample->ip) && see_runtime(watch, process, sample, record);
}

static bool is_outsider(const struct watch *watch, const struct perf_record *record)
{
    struct sample_origin sample;
    struct sideband_record sideband;
    if (record->type == RECORD_SAMPLE &&
        kernel_sample_origin(&watch->events->plan, record, &sample))
        return !membership_has(&watch->membership, sample.pid, sample.time);
    return kernel_sideband(&watch->events->plan, record, &sideband) &&
           !membership_has(&watch->membership, sideband.pid, sideband.time);
}

static size_t drop_outsiders(const struct watch *watch, uint8_t *records, size_t size)
{
    struct cursor rest = cursor_over(records, size);
    size_t kept = 0;
    for (struct perf_record record; perf_record_next(&rest, &record);) {
        if (is_outsider(watch, &record))
            continue;
        memmove(records + kept, record.bytes, record.size);
        kept += record.size;
    }
    return kept;
}

bool watch_sideband(struct watch *watch, uint8_t *records, size_t *size, struct error *error)
{
    if (!see_all_sideband(watch, cursor_over(records, *size), error))
        return false;
    if (watch->events->sees_outsiders)
        *size = drop_outsiders(watch, records, *size);
    if (watch->period_offset)
        *size = trim_user_ticks(&watch->events->plan, records, *size);
    return describe_strangers(watch, error);
}

bool watch_samples(struct watch *watch, const uint8_t *records, size_t size, struct error *error)
{
    struct cursor rest = cursor_over(records, size);
    for (struct perf_record record; perf_record_next(&rest, &record);) {
        struct sample_origin sample;
        if (record.type != RECORD_SAMPLE)
            continue;
        watch->samples++;
        if (watch->period_offset && record.size >= watch->period_offset + 8)
            *(is_in_kernel(&record) ? &watch->kernel_tick_ns : &watch->tick_ns) +=
                load_u64(record.bytes + watch->period_offset);
        if (kernel_sample_origin(&watch->events->plan, &record, &sample) &&
            !((!is_in_kernel(&record) || see_kernel_code(watch, &record, &sample)) &&
              see_sample(watch, &sample, &record)))
            return FAIL_MEMORY(error);
    }
    return code_capture_read(&watch->code, error) && runtimes_look(&watch->runtimes, error) &&
           mapped_binaries_save(&watch->binaries, error);
}

bool watch_read_maps(struct watch *watch, bool is_last)
{
    /* The older kind of record says too little to compare with. */
    VEC_EACH (event, &watch->events->plan.events)
        if (event->attr.flags & ATTR_MMAP2)
            return map_check_read(&watch->maps, watch->last_time, is_last);
    map_check_free(&watch->maps);
    return false;
}

bool watch_mend_maps(struct watch *watch, struct error *error)
{
    return map_check_compare(&watch->maps, &(struct sideband_sink){take_mended, watch}, error);
}

bool watch_begin_filtering(struct watch *watch)
{
    for (size_t i = 0; i < watch->processes.by_pid.count; i++) {
        const struct process *process = table_at(&watch->processes.by_pid, i);
        if (!process->is_gone && !membership_add(&watch->membership, process->pid, 0))
            return false;
    }
    return true;
}

static uint64_t room_left(const struct watch *watch)
{
    uint64_t limit = watch->request->max_size;
    return limit ? limit - min_u64(limit, perf_writer_size(watch->writer)) : UINT64_MAX;
}

bool watch_finish(struct watch *watch, struct perf_features *features, struct error *error)
{
    code_capture_warn(&watch->code);
    return runtimes_finish(&watch->runtimes, error) &&
           mapped_binaries_finish(&watch->binaries, features, error) &&
           kernel_capture_write(&watch->kernel, watch->writer, room_left(watch), error) &&
           processes_write_inner_ids(&watch->processes, watch->writer, error) &&
           jit_runtimes_write_names(&watch->jit_files, &watch->code, watch->writer, error);
}
