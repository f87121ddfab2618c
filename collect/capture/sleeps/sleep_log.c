#include "collect/capture/sleeps/sleep_log.h"

#include "base/hash.h"
#include "collect/capture/sleeps/postgres.h"

enum {
    WRITE_EVERY_NS = 250 * 1000 * 1000,
    /* With one more stack of the largest size, a part still fits a note. */
    FULL_PART = 56 << 10,
    /* What --max-size must leave for the sections. */
    LAST_BYTES = 40 << 10,
    LOWEST_ADDRESS = 1 << 16,
    AARCH64_ADDRESS_BITS = 48, /* those above may hold a signature */
};

struct logged_stack {
    uint64_t hash;
    uint16_t index;
};

struct server {
    uint32_t pid;
    struct postgres_names names;
};

struct named_wait_event {
    uint64_t key;
    char name[LONGEST_WAIT_EVENT];
};

void sleep_log_init(struct sleep_log *log, const struct record_request *request,
                    struct processes *processes, struct mapped_binaries *binaries,
                    struct perf_writer *writer, struct warnings *warnings)
{
    *log = (struct sleep_log){.request = request,
                              .processes = processes,
                              .binaries = binaries,
                              .writer = writer,
                              .warnings = warnings,
                              .has_ended = request->no_waits,
                              .servers = TABLE_OF(struct server, uint32_t),
                              .events = TABLE_OF(struct named_wait_event, uint64_t),
                              .known_stacks = TABLE_OF(struct logged_stack, uint64_t)};
}

void sleep_log_stop(struct sleep_log *log)
{
    if (log->lookout)
        lookout_end(log->lookout, &log->taken);
    log->lookout = NULL;
    log->has_ended = true;
}

void sleep_log_free(struct sleep_log *log)
{
    sleep_log_stop(log);
    VEC_FREE(&log->taken.sightings);
    buffer_free(&log->sleeps);
    buffer_free(&log->stacks);
    buffer_free(&log->scratch);
    table_free(&log->known_stacks);
    table_free(&log->servers);
    table_free(&log->events);
}

static struct postgres_names names_in(const struct sleep_log *log, uint32_t pid)
{
    const struct server *server = table_find(&log->servers, &pid);
    return server ? server->names : (struct postgres_names){0};
}

static bool set_names(struct sleep_log *log, uint32_t pid, struct postgres_names names)
{
    struct server *server = names.event_pointer ? table_insert(&log->servers, &pid, NULL)
                                                : table_find(&log->servers, &pid);
    if (server)
        server->names = names;
    return server || !names.event_pointer;
}

bool sleep_log_see(struct sleep_log *log, const struct sideband_record *record)
{
    bool is_exec = record->type == RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC);
    bool is_fork = record->type == RECORD_FORK, is_thread = is_fork && record->pid != record->tid;
    struct postgres_names names = {0};
    struct error error;
    if (record->type == RECORD_EXIT && log->lookout)
        return lookout_tell(log->lookout, &(struct process_news){record->pid, record->tid,
                                                                 .ended_at = record->time});
    if (log->has_ended ||
        !(is_exec || is_fork || postgres_find_names(log->processes->system, record, &names)))
        return true;
    if (is_thread || (is_fork && !(record->misc & PERF_RECORD_MISC_FORK_EXEC)))
        names = names_in(log, is_thread ? record->pid : record->task.parent_pid);
    const id_list *only_tids = log->request->only_threads ? &log->request->pids : NULL;
    if (!log->lookout &&
        !(log->lookout = lookout_start(log->processes->system, only_tids, &error))) {
        warnings_add(log->warnings, "Lock waits were not watched: %s", error.message);
        log->has_ended = true;
        return true;
    }
    return set_names(log, record->pid, names) &&
           lookout_tell(log->lookout, &(struct process_news){record->pid, .is_old = !record->time,
                                                             .event_pointer = names.event_pointer,
                                                             .is_spawning = is_thread});
}

bool sleep_log_write(struct sleep_log *log, struct error *error)
{
    struct buffer *part = &log->scratch;
    buffer_truncate(part, 0);
    buffer_append(part, &log->head, sizeof log->head);
    buffer_append(part, log->sleeps.bytes, log->sleeps.size);
    buffer_append(part, log->stacks.bytes, log->stacks.size);
    if (part->failed || log->sleeps.failed || log->stacks.failed)
        return FAIL_MEMORY(error);
    uint64_t limit = log->request->max_size;
    bool fits = !limit || perf_writer_size(log->writer) + part->size + LAST_BYTES <= limit;
    bool is_empty = !log->head.watched && !log->head.refused && !log->head.sleep_count;
    log->head = (struct sleep_head){0};
    buffer_truncate(&log->sleeps, 0);
    buffer_truncate(&log->stacks, 0);
    table_free(&log->known_stacks);
    log->written_at = is_empty ? log->written_at : monotonic_now();
    return is_empty || !fits ||
           perf_writer_note_part(log->writer, PART_SLEEPS, SLEEP_PART_VERSION, part->bytes,
                                 part->size, error);
}

/* A program that only sleeps has no sample that would have its binaries kept. */
static bool want_binary(const struct sleep_log *log, struct process *process, uint64_t address)
{
    uint32_t build = process_first_sample(process, address);
    return build == NO_BUILD || mapped_binaries_want(log->binaries, build);
}

/* Never NULL. */
static const char *label_of(struct sleep_log *log, const struct sleep_sighting *sighting)
{
    struct postgres_names names = names_in(log, sighting->wait_event ? sighting->sleep.pid : 0);
    uint64_t key = hash_combine(names.event_pointer, sighting->wait_event);
    struct named_wait_event *event =
        names.event_pointer ? table_insert(&log->events, &key, NULL) : NULL;
    if (event && !event->name[0])
        postgres_name_event(log->processes->system, &names, sighting, event->name);
    return event ? event->name : "";
}

/* Leaves the stack in `scratch`, with no more than its return addresses and frame pointers. */
static bool encode_stack(struct sleep_log *log, const struct sleep_sighting *sighting)
{
    struct process *process = processes_get(log->processes, sighting->sleep.pid);
    uint16_t indexes[SLEEP_STACK_WORDS];
    uint64_t words[SLEEP_STACK_WORDS];
    uint64_t mask =
        log->processes->system->arch == ARCH_AARCH64 ? BIT(AARCH64_ADDRESS_BITS) - 1 : UINT64_MAX;
    const char *label = label_of(log, sighting);
    struct stored_stack stack = {sighting->pc, sighting->sp, .label_size = (uint32_t)strlen(label)};
    bool ok = process && want_binary(log, process, stack.pc);
    for (size_t i = 0; ok && i < sighting->word_count; i++) {
        uint64_t word = sighting->words[i];
        if (word < LOWEST_ADDRESS)
            continue;
        bool is_in_stack = word - stack.sp < sizeof sighting->words && word % 8 == 0;
        word &= mask;
        if (!is_in_stack && !range_set_has(&process->binary_code, word))
            continue;
        ok = is_in_stack || want_binary(log, process, word);
        indexes[stack.word_count] = (uint16_t)i;
        words[stack.word_count++] = word;
    }
    buffer_truncate(&log->scratch, 0);
    buffer_append(&log->scratch, &stack, sizeof stack);
    buffer_append(&log->scratch, indexes, stack.word_count * sizeof *indexes);
    buffer_append(&log->scratch, words, stack.word_count * sizeof *words);
    buffer_puts(&log->scratch, label);
    return ok && !log->scratch.failed;
}

static bool add_sighting(struct sleep_log *log, const struct sleep_sighting *sighting)
{
    if (!encode_stack(log, sighting))
        return false;
    uint64_t hash = hash_bytes(log->scratch.bytes, log->scratch.size);
    bool added;
    struct logged_stack *known = table_insert(&log->known_stacks, &hash, &added);
    if (!known)
        return false;
    if (added) {
        known->index = (uint16_t)log->head.stack_count++;
        buffer_append(&log->stacks, log->scratch.bytes, log->scratch.size);
    }
    struct stored_sleep sleep = sighting->sleep;
    sleep.stack = known->index;
    buffer_append(&log->sleeps, &sleep, sizeof sleep);
    log->head.sleep_count++;
    if (sleep.holder || sleep.shape == SLEEP_FUTEX_TWO)
        log->last_at_lock = max_u64(log->last_at_lock, sleep.last_look);
    return true;
}

bool sleep_log_drain(struct sleep_log *log, bool is_last, struct error *error)
{
    if (!log->lookout)
        return true;
    if (is_last)
        sleep_log_stop(log);
    else
        lookout_take(log->lookout, &log->taken);
    if (log->taken.failed)
        return FAIL_MEMORY(error);
    log->head.watched += log->taken.watched;
    log->head.refused += log->taken.refused;
    VEC_EACH (sighting, &log->taken.sightings) {
        if (!add_sighting(log, sighting))
            return FAIL_MEMORY(error);
        if (log->sleeps.size + log->stacks.size > FULL_PART && !sleep_log_write(log, error))
            return false;
    }
    bool is_due = is_last || monotonic_now() - log->written_at >= WRITE_EVERY_NS;
    return (!is_due || sleep_log_write(log, error)) && mapped_binaries_save(log->binaries, error);
}
