#include "collect/capture/runtimes/runtimes.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "collect/capture/exports.h"
#include "collect/capture/runtimes/reader.h"
#include "collect/target/procfs.h"

enum {
    /* A read takes a microsecond or two, so this is a few percent of one CPU. */
    READS_PER_SECOND = 20000,
    MOST_CREDIT = 8000,
    SEEN_SLOTS = 1 << 16,
    NEIGHBOURHOOD = 128,
    STACK_WORDS = 16,
    ROUNDS_BETWEEN_SWEEPS = 256,
    MOST_PER_ROUND = 1 << 14,
};

struct runtime {
    struct runtime_process process;
    const struct runtime_reader *reader;
    enum runtime_start start;
    struct round round;
    bool is_sampled, is_running, has_warned;
};

struct runtime_entry {
    uint32_t pid;
    struct runtime *runtime; /* NULL once the pid is something else */
};

void runtimes_init(struct runtimes *runtimes, const struct system *system,
                   struct perf_writer *writer, struct warnings *warnings)
{
    *runtimes = (struct runtimes){.system = system,
                                  .writer = writer,
                                  .warnings = warnings,
                                  .by_pid = TABLE_OF(struct runtime_entry, uint32_t)};
    name_log_init(&runtimes->log);
}

static void forget(struct runtime_entry *entry)
{
    struct runtime *runtime = entry ? entry->runtime : NULL;
    if (!runtime)
        return;
    census_end_period(&runtime->process.census);
    runtime->reader->end(&runtime->process);
    census_free(&runtime->process.census);
    VEC_FREE(&runtime->round.clues);
    VEC_FREE(&runtime->round.ips);
    VEC_FREE(&runtime->round.hot_ips);
    free(runtime);
    entry->runtime = NULL;
}

void runtimes_free(struct runtimes *runtimes)
{
    for (size_t i = 0; i < runtimes->by_pid.count; i++)
        forget(table_at(&runtimes->by_pid, i));
    table_free(&runtimes->by_pid);
    VEC_FREE(&runtimes->sampled);
    name_log_free(&runtimes->log);
    free(runtimes->seen);
}

static struct runtime *find(const struct runtimes *runtimes, uint32_t pid)
{
    const struct runtime_entry *entry = table_find(&runtimes->by_pid, &pid);
    return entry ? entry->runtime : NULL;
}

bool runtimes_has(const struct runtimes *runtimes, uint32_t pid)
{
    return find(runtimes, pid);
}

/* Without `exports`, it is one that the reader does not know. */
static bool add(struct runtimes *runtimes, uint32_t pid, const struct runtime_reader *reader,
                const uint64_t exports[MOST_EXPORTS])
{
    if (!runtimes->seen && !(runtimes->seen = calloc(SEEN_SLOTS, sizeof *runtimes->seen)))
        return false;
    struct runtime_entry *entry = table_insert(&runtimes->by_pid, &pid, NULL);
    struct runtime *runtime = entry ? calloc(1, sizeof *runtime) : NULL;
    if (!runtime)
        return false;
    entry->runtime = runtime;
    runtime->reader = reader;
    runtime->is_running = !reader->generates_code;
    runtime->start = exports ? RUNTIME_NOT_YET : RUNTIME_UNKNOWN;
    runtime->process.remote = (struct remote){.system = runtimes->system, .pid = pid};
    census_init(&runtime->process.census, pid, &runtimes->log);
    if (exports)
        memcpy(runtime->process.exports, exports, sizeof runtime->process.exports);
    return true;
}

static bool see_file(struct runtimes *runtimes, const struct sideband_record *record,
                     const struct runtime_reader *reader)
{
    struct exported_symbol symbols[MOST_EXPORTS] = {{0}};
    uint64_t exports[MOST_EXPORTS];
    bool is_known = mapped_exports(runtimes->system, record, reader->symbols, symbols);
    for (size_t i = 0; i < MOST_EXPORTS; i++)
        exports[i] = symbols[i].address;
    return (!is_known && !reader->if_unknown) ||
           add(runtimes, record->pid, reader, is_known ? exports : NULL);
}

bool runtimes_see_sideband(struct runtimes *runtimes, const struct sideband_record *record)
{
    static const struct runtime_reader *const readers[] = {&java_reader, &python_reader};
    bool is_fork = record->type == RECORD_FORK && record->pid == record->tid;
    if (is_fork || (record->type == RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC)))
        forget(table_find(&runtimes->by_pid, &record->pid));
    const struct runtime *parent = is_fork && !(record->misc & PERF_RECORD_MISC_FORK_EXEC)
                                       ? find(runtimes, record->task.parent_pid)
                                       : NULL;
    if (parent && parent->start != RUNTIME_UNKNOWN)
        return add(runtimes, record->pid, parent->reader, parent->process.exports);
    if (record->type != RECORD_MMAP || !(record->mmap.protection & PROT_EXEC))
        return true;
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        if (readers[i]->is_its_file(text_base_name(record->mmap.path)) &&
            !runtimes_has(runtimes, record->pid))
            return see_file(runtimes, record, readers[i]);
    return true;
}

/*
 * An earlier address near this one, or 0. It takes two samples to show a conflict, and most objects
 * get only one, so those are never read.
 */
static uint64_t seen_nearby(struct runtimes *runtimes, uint32_t pid, uint64_t address)
{
    uint64_t *slot =
                 &runtimes->seen[hash_u64(hash_combine(pid, address / NEIGHBOURHOOD)) % SEEN_SLOTS],
             earlier = *slot;
    *slot = address;
    return earlier / NEIGHBOURHOOD == address / NEIGHBOURHOOD ? earlier : 0;
}

static bool see_word(struct runtimes *runtimes, struct runtime *runtime, uint64_t word,
                     enum clue_source source)
{
    struct round *round = &runtime->round;
    struct clue clue = {.source = source};
    if (round->clues.count >= MOST_PER_ROUND ||
        !runtime->reader->follow(&runtime->process, word, &clue))
        return true;
    struct clue earlier = {seen_nearby(runtimes, runtime->process.remote.pid, clue.address),
                           CLUE_START, 0};
    return !earlier.address ||
           (VEC_PUSH(&round->clues, clue) &&
            (earlier.address == clue.address || VEC_PUSH(&round->clues, earlier)));
}

static bool see_registers(struct runtimes *runtimes, struct runtime *runtime,
                          const struct registers *registers)
{
    bool ok = true;
    for (size_t i = 0; ok && i < (size_t)__builtin_popcountll(registers->mask); i++)
        ok = see_word(runtimes, runtime, load_u64(registers->values + 8 * i), CLUE_REGISTER);
    return ok;
}

static void start_reader(struct runtime *runtime)
{
    struct remote *remote = &runtime->process.remote;
    if (runtime->start != RUNTIME_NOT_YET || !runtime->is_running || remote->was_refused)
        return;
    runtime->start = runtime->reader->start(&runtime->process);
    /* What could not be read says nothing of its version. */
    if (runtime->start == RUNTIME_UNKNOWN && (remote->is_gone || remote->was_refused))
        runtime->start = RUNTIME_NOT_YET;
}

bool runtimes_see_sample(struct runtimes *runtimes, const struct perf_sample *sample)
{
    struct runtime *runtime = find(runtimes, sample->pid);
    struct round *round = &runtime->round;
    runtime->process.remote.tid = sample->tid;
    if (!runtime->is_sampled) {
        if (!VEC_PUSH(&runtimes->sampled, runtime))
            return false;
        runtime->is_sampled = true;
        round->first_time = round->last_time = sample->time;
        start_reader(runtime);
    }
    round->first_time = min_u64(round->first_time, sample->time);
    round->last_time = max_u64(round->last_time, sample->time);
    if (runtime->start != RUNTIME_STARTED)
        return true;
    bool ok = see_word(runtimes, runtime, sample->address, CLUE_ACCESS) &&
              see_registers(runtimes, runtime, &sample->user_registers) &&
              see_registers(runtimes, runtime, &sample->interrupt_registers);
    for (size_t i = 0; ok && i < min_u64(sample->user_stack.size / 8, STACK_WORDS); i++)
        ok = see_word(runtimes, runtime, load_u64(sample->user_stack.bytes + 8 * i), CLUE_START);
    return ok;
}

bool runtimes_see_generated_code(struct runtimes *runtimes, uint32_t pid, uint64_t ip)
{
    struct runtime *runtime = find(runtimes, pid);
    struct round *round = &runtime->round;
    if (!runtime->is_running) {
        runtime->is_running = true;
        start_reader(runtime);
    }
    return round->ips.count >= MOST_PER_ROUND ||
           (VEC_PUSH(&round->ips, ip) &&
            (!seen_nearby(runtimes, pid, ip) || VEC_PUSH(&round->hot_ips, ip)));
}

static int by_address(const void *left, const void *right)
{
    const struct clue *a = left, *b = right;
    return a->address != b->address ? compare_u64(a->address, b->address)
                                    : compare_u64(a->source, b->source);
}

/* Where credit is short, it goes to what was sampled most. */
static int by_promise(const void *left, const void *right)
{
    const struct clue *a = left, *b = right;
    if (a->source != b->source)
        return compare_u64(a->source, b->source);
    return a->repeats != b->repeats ? compare_u64(b->repeats, a->repeats)
                                    : compare_u64(hash_u64(a->address), hash_u64(b->address));
}

static int by_value(const void *left, const void *right)
{
    return compare_u64(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void put_in_order(struct round *round)
{
    size_t kept = 0;
    VEC_SORT(&round->clues, by_address);
    VEC_EACH (clue, &round->clues) {
        if (!kept || round->clues.items[kept - 1].address != clue->address)
            round->clues.items[kept++] = *clue;
        else
            round->clues.items[kept - 1].repeats++;
    }
    round->clues.count = kept;
    VEC_SORT(&round->clues, by_promise);
    VEC_SORT(&round->ips, by_value);
    VEC_SORT(&round->hot_ips, by_value);
}

static void warn_once(const struct runtimes *runtimes, struct runtime *runtime)
{
    const struct runtime_reader *reader = runtime->reader;
    const struct remote *remote = &runtime->process.remote;
    if (runtime->has_warned || !runtime->is_running)
        return;
    if (remote->was_refused)
        warnings_add(runtimes->warnings,
                     "%s with pid %u could not be read, so its objects have no names. Record as "
                     "root or with CAP_SYS_PTRACE, or launch it with auxc2c instead of attaching.",
                     reader->name, remote->pid);
    else if (runtime->start == RUNTIME_UNKNOWN && reader->if_unknown)
        warnings_add(runtimes->warnings, "%s with pid %u %s", reader->name, remote->pid,
                     reader->if_unknown);
    runtime->has_warned = remote->was_refused || runtime->start == RUNTIME_UNKNOWN;
}

static void forget_the_dead(struct runtimes *runtimes)
{
    for (size_t i = 0; i < runtimes->by_pid.count; i++) {
        struct runtime_entry *entry = table_at(&runtimes->by_pid, i);
        if (entry->runtime && !procfs_start_time(runtimes->system, entry->pid))
            forget(entry);
    }
}

bool runtimes_look(struct runtimes *runtimes, struct error *error)
{
    size_t count = runtimes->sampled.count;
    if (count)
        allowance_pay(&runtimes->allowance, monotonic_now(), READS_PER_SECOND, MOST_CREDIT);
    runtimes->turn++;
    for (size_t i = 0; i < count; i++) {
        struct runtime *runtime = runtimes->sampled.items[(runtimes->turn + i) % count];
        struct remote *remote = &runtime->process.remote;
        struct round *round = &runtime->round;
        if (runtime->start == RUNTIME_STARTED && !name_log_is_full(&runtimes->log)) {
            put_in_order(round);
            int64_t share = remote->credit = runtimes->allowance.credit / (int64_t)(count - i);
            runtime->reader->look(&runtime->process, round);
            runtimes->allowance.credit -= share - remote->credit;
        }
        warn_once(runtimes, runtime);
        round->clues.count = round->ips.count = round->hot_ips.count = 0;
        runtime->is_sampled = remote->is_gone = false;
    }
    runtimes->sampled.count = 0;
    if (runtimes->turn % ROUNDS_BETWEEN_SWEEPS == 0)
        forget_the_dead(runtimes);
    return name_log_send(&runtimes->log, runtimes->writer, error);
}

bool runtimes_finish(struct runtimes *runtimes, struct error *error)
{
    for (size_t i = 0; i < runtimes->by_pid.count; i++) {
        const struct runtime_entry *entry = table_at(&runtimes->by_pid, i);
        if (entry->runtime)
            census_end_period(&entry->runtime->process.census);
    }
    if (name_log_is_full(&runtimes->log))
        warnings_add(runtimes->warnings,
                     "There were more Java or Python objects than a recording holds, so later ones "
                     "have no names. Record a shorter time.");
    return name_log_send(&runtimes->log, runtimes->writer, error);
}
