/*
 * bench_trace pebs|spe SAMPLES OUT: sixteen threads, each on its own CPU. A tenth of the samples
 * fall on eight falsely shared lines, the rest on a million lines that each belong to one thread.
 */
#include <sys/mman.h>

#include "base/text.h"
#include "support/random.h"
#include "traces/plant.h"

enum {
    THREADS = 16,
    PID = 4000,
    LINE = 64,
    HOT_LINES = 8,
    COLD_LINES_PER_THREAD = 65536,
    CODE_SIZE = 0x10000,
    SAMPLE_GAP_NS = 250000 / THREADS,
};

#define CODE UINT64_C(0x400000)
#define HOT UINT64_C(0x600000)
#define COLD UINT64_C(0x7f0000000000)

static void map(struct plant *plant, uint64_t start, uint64_t length, uint32_t protection,
                const char *path)
{
    plant_mapping(plant, PID, 0,
                  (struct mmap_record){.start = start,
                                       .length = length,
                                       .protection = PROT_READ | protection,
                                       .flags = MAP_PRIVATE,
                                       .path = path});
}

static struct plant_access random_access(uint64_t *seed, uint64_t time)
{
    uint32_t thread = (uint32_t)random_below(seed, THREADS);
    struct plant_access access = {.op = random_below(seed, 3) ? PLANT_LOAD : PLANT_STORE,
                                  .pid = PID,
                                  .tid = PID + thread,
                                  .cpu = thread,
                                  .time = time,
                                  .period = 1000};
    if (random_below(seed, 10) == 0) {
        uint64_t line = random_below(seed, HOT_LINES);
        access.address = HOT + line * LINE + thread * (LINE / THREADS);
        access.ip = CODE + 16 * line + (access.op == PLANT_STORE ? 4 : 0);
        access.origin = FROM_HITM;
        access.latency = 200 + (uint32_t)random_below(seed, 200);
    } else {
        uint64_t line = thread * COLD_LINES_PER_THREAD + random_below(seed, COLD_LINES_PER_THREAD);
        access.address = COLD + line * LINE + 8 * random_below(seed, 8);
        access.ip =
            CODE + 0x1000 + 8 * random_below(seed, 256) + (access.op == PLANT_STORE ? 4 : 0);
        access.origin = (enum plant_origin)random_below(seed, FROM_DRAM + 1);
        access.latency = 30 * (access.origin + 1) + (uint32_t)random_below(seed, 30);
    }
    access.physical = access.address & UINT32_MAX;
    return access;
}

int main(int argc, char **argv)
{
    uint64_t count, seed = 1;
    if (argc != 4 || (strcmp(argv[1], "pebs") != 0 && strcmp(argv[1], "spe") != 0) ||
        !text_to_u64(argv[2], &count))
        plant_fail("usage: bench_trace pebs|spe SAMPLES OUT");
    enum plant_format format = strcmp(argv[1], "spe") == 0 ? PLANT_SPE : PLANT_PEBS;
    struct plant *plant = plant_create(argv[3], PLANT_MACHINE(format));
    plant_task(plant, 0, PID, PID, "server", 0);
    /* Not a made-up path: perf 6.1 dies when addr2line cannot open a binary. */
    map(plant, CODE, CODE_SIZE, PROT_EXEC, "//anon");
    map(plant, HOT, 4096, PROT_WRITE, "[heap]");
    map(plant, COLD, (uint64_t)THREADS * COLD_LINES_PER_THREAD * LINE, PROT_WRITE, "//anon");
    for (uint32_t thread = 1; thread < THREADS; thread++)
        plant_task(plant, PID, PID, PID + thread, "worker", 0);
    for (uint64_t i = 0; i < count; i++) {
        struct plant_access access = random_access(&seed, 1000000000 + i * SAMPLE_GAP_NS);
        plant_access(plant, &access);
    }
    plant_finish(plant);
    return 0;
}
