/*
 * plant pebs|ibs-zen{2,3,4,5}|spe|spe-v2 OUT < scenario
 *
 * Each line is a verb and key=value words, shown here with their defaults; # starts a comment.
 *
 *   machine cpus=16 nodes=1 smt=1 line=64 midr=0x410fd0c0 buffer=131072 context=1   (first line)
 *           host_ids=0 kernel=612 ldlat=0 zstd=0
 *   process pid=1000 name=app parent=0 time=0          (with a parent: a fork)
 *   thread  pid=1000 tid= name=app time=0
 *   exec    pid=1000 name=app time=0
 *   map     pid=1000 start= length=4096 path=//anon offset=0 inode=0 shared=0 exec=0 time=0
 *   elf     pid=1000 path= base=0 time=0
 *   gap     cpu=0 time=0                               (a truncated AUX buffer)
 *   load | store | other | update
 *           pid=1000 tid=PID cpu=0 ip=0x401000 addr=0 phys=0 latency=100 period=1000
 *           from=l1|l2|llc|dram|hitm|remote-hitm|remote-dram|own-llc|group-hitm|group-owned
 *           locked=0 kernel=0 exact=1 count=1 time=1000000000 step=100000 stride=0
 *
 * An access repeats `count` times, `step` nanoseconds and `stride` bytes apart. All start at one
 * time unless told otherwise, so they interleave.
 */
#include "traces/plant.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/files.h"
#include "base/text.h"

typedef VEC(struct plant_access) access_list;

struct line {
    const char *verb;
    char *words[32]; /* each is cleared when it is read */
    size_t count;
};

static const char *text(struct line *line, const char *key, const char *absent)
{
    for (size_t i = 0; i < line->count; i++) {
        const char *word = line->words[i];
        if (word && text_starts_with(word, key) && word[strlen(key)] == '=') {
            line->words[i] = NULL;
            return word + strlen(key) + 1;
        }
    }
    return absent;
}

static uint64_t number(struct line *line, const char *key, uint64_t value)
{
    const char *digits = text(line, key, NULL);
    if (digits && !text_to_u64(digits, &value))
        plant_fail("%s=%s is no number", key, digits);
    return value;
}

static uint32_t small(struct line *line, const char *key, uint32_t absent)
{
    return (uint32_t)number(line, key, absent);
}

/* `names` ends with NULL. */
static unsigned choice(const char *name, const char *const *names)
{
    for (unsigned i = 0; names[i]; i++) {
        if (strcmp(name, names[i]) == 0)
            return i;
    }
    plant_fail("unknown word: %s", name);
}

static void read_machine(struct line *line, struct plant_machine *machine)
{
    machine->cpus = small(line, "cpus", machine->cpus);
    machine->nodes = small(line, "nodes", machine->nodes);
    machine->threads_per_core = small(line, "smt", machine->threads_per_core);
    machine->line_size = small(line, "line", machine->line_size);
    machine->midr = number(line, "midr", machine->midr);
    machine->buffer_size = number(line, "buffer", machine->buffer_size);
    machine->without_context = !number(line, "context", 1);
    machine->host_ids = small(line, "host_ids", 0);
    machine->kernel = small(line, "kernel", machine->kernel);
    machine->compression = small(line, "zstd", 0);
    machine->least_latency = small(line, "ldlat", 0);
}

static void read_accesses(struct line *line, uint32_t pid, access_list *accesses)
{
    static const char *const ops[] = {"load", "store", "other", "update", NULL};
    static const char *const origins[] = {"l1",         "l2",          "llc",         "dram",
                                          "hitm",       "remote-hitm", "remote-dram", "own-llc",
                                          "group-hitm", "group-owned", NULL};
    struct plant_access access = {.op = choice(line->verb, ops),
                                  .origin = choice(text(line, "from", "l1"), origins),
                                  .pid = pid,
                                  .tid = small(line, "tid", pid),
                                  .cpu = small(line, "cpu", 0),
                                  .latency = small(line, "latency", 100),
                                  .time = number(line, "time", 1000000000),
                                  .ip = number(line, "ip", 0x401000),
                                  .address = number(line, "addr", 0),
                                  .physical = number(line, "phys", 0),
                                  .period = number(line, "period", 1000),
                                  .locked = number(line, "locked", 0),
                                  .kernel = number(line, "kernel", 0),
                                  .inexact = !number(line, "exact", 1)};
    uint64_t step = number(line, "step", 100000), stride = number(line, "stride", 0);
    for (uint64_t left = number(line, "count", 1); left; left--) {
        if (!VEC_PUSH(accesses, access))
            plant_fail("out of memory");
        access.time += step;
        access.address += stride;
    }
}

static struct mmap_record read_mapping(struct line *line)
{
    uint64_t inode = number(line, "inode", 0);
    return (struct mmap_record){.start = number(line, "start", 0),
                                .length = number(line, "length", 4096),
                                .file_offset = number(line, "offset", 0),
                                .inode = inode,
                                .major = inode ? 8 : 0,
                                .protection =
                                    PROT_READ | (number(line, "exec", 0) ? PROT_EXEC : PROT_WRITE),
                                .flags = number(line, "shared", 0) ? MAP_SHARED : MAP_PRIVATE,
                                .path = text(line, "path", "//anon")};
}

static void run_line(struct plant *plant, struct line *line, access_list *accesses)
{
    enum {
        PROCESS,
        THREAD,
        EXEC,
        MAP,
        ELF,
        GAP,
        FIRST_ACCESS
    };
    static const char *const verbs[] = {"process", "thread", "exec",  "map",    "elf", "gap",
                                        "load",    "store",  "other", "update", NULL};
    unsigned verb = choice(line->verb, verbs);
    uint32_t pid = small(line, "pid", 1000);
    if (verb >= FIRST_ACCESS) {
        read_accesses(line, pid, accesses);
        return;
    }
    uint64_t time = number(line, "time", 0);
    const char *name = text(line, "name", "app");
    struct sideband_record record = {.pid = pid, .tid = pid, .time = time};
    if (verb == PROCESS) {
        plant_task(plant, small(line, "parent", 0), pid, pid, name, time);
    } else if (verb == THREAD) {
        plant_task(plant, pid, pid, small(line, "tid", pid + 1), name, time);
    } else if (verb == MAP) {
        plant_mapping(plant, pid, time, read_mapping(line));
    } else if (verb == ELF) {
        plant_elf(plant, pid, time, text(line, "path", ""), number(line, "base", 0));
    } else if (verb == EXEC) {
        record.type = RECORD_COMM;
        record.misc = PERF_RECORD_MISC_COMM_EXEC;
        record.comm = name;
        plant_sideband(plant, record);
    } else {
        record.type = RECORD_AUX;
        record.cpu = small(line, "cpu", 0);
        record.aux.flags = PERF_AUX_FLAG_TRUNCATED;
        plant_sideband(plant, record);
    }
}

static int order_accesses(const void *left, const void *right)
{
    const struct plant_access *a = left, *b = right;
    return a->time != b->time ? compare_u64(a->time, b->time) : compare_u64(a->cpu, b->cpu);
}

int main(int argc, char **argv)
{
    static const char *const formats[] = {"pebs",     "ibs-zen2", "ibs-zen3", "ibs-zen4",
                                          "ibs-zen5", "spe",      "spe-v2",   NULL};
    struct buffer scenario = {0};
    struct error error;
    if (argc != 3)
        plant_fail("usage: plant pebs|ibs-zen{2,3,4,5}|spe|spe-v2 OUT < scenario");
    if (!file_slurp("/dev/stdin", SIZE_MAX / 2, &scenario, &error))
        plant_fail("%s", error.message);
    struct plant_machine machine = PLANT_MACHINE(choice(argv[1], formats));
    struct plant *plant = NULL;
    access_list accesses = {0};
    for (char *rest = scenario.bytes, *words; rest && (words = text_next_line(&rest));) {
        struct line line = {.verb = strtok(words, " \t")};
        for (char *word;
             line.count < COUNT_OF(line.words) && (word = strtok(NULL, " \t")) && *word != '#';)
            line.words[line.count++] = word;
        if (*line.verb == '#')
            continue;
        if (!plant && strcmp(line.verb, "machine") == 0) {
            read_machine(&line, &machine);
        } else {
            plant = plant ? plant : plant_create(argv[2], machine);
            run_line(plant, &line, &accesses);
        }
        for (size_t i = 0; i < line.count; i++) {
            if (line.words[i])
                plant_fail("%s does not take %s", line.verb, line.words[i]);
        }
    }
    plant = plant ? plant : plant_create(argv[2], machine);
    VEC_SORT(&accesses, order_accesses);
    VEC_EACH (access, &accesses)
        plant_access(plant, access);
    plant_finish(plant);
    VEC_FREE(&accesses);
    buffer_free(&scenario);
    return 0;
}
