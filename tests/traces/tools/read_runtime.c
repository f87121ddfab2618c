/*
 * read_runtime PID FILE ADDRESS...: gives the recorder's reader these data addresses of a living
 * runtime, as a hardware source would, and prints the kind and offset that FILE then has for each.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "collect/capture/runtimes/runtimes.h"
#include "collect/target/procfs.h"
#include "symbols/machine.h"

enum {
    TIME = 1000,
    ROUNDS = 3, /* an address is read when it is seen again, and the first reading is in doubt */
};

static bool take_record(void *context, const struct sideband_record *record, struct error *error)
{
    return runtimes_see_sideband(context, record) || FAIL_MEMORY(error);
}

static bool look(struct runtimes *runtimes, uint32_t pid, char **addresses, struct error *error)
{
    if (!procfs_snapshot(&real_system, pid, &(struct sideband_sink){take_record, runtimes}, error))
        return false;
    if (!runtimes_has(runtimes, pid))
        return FAIL(error, ERROR_USAGE, "%u is no runtime", pid);
    bool ok = runtimes_see_generated_code(runtimes, pid, 0) || FAIL_MEMORY(error);
    for (int round = 0; ok && round < ROUNDS; round++) {
        for (char **address = addresses; ok && *address; address++) {
            struct perf_sample sample = {
                .pid = pid, .tid = pid, .time = TIME, .address = strtoull(*address, NULL, 0)};
            ok = runtimes_see_sample(runtimes, &sample) || FAIL_MEMORY(error);
        }
        ok = ok && runtimes_look(runtimes, error);
    }
    return ok && runtimes_finish(runtimes, error);
}

int main(int count, char **words)
{
    if (count < 4)
        return 2;
    uint32_t pid = (uint32_t)strtoul(words[1], NULL, 10);
    struct error error = {0};
    struct warnings warnings = WARNINGS_EMPTY;
    struct runtimes runtimes;
    struct perf_writer *writer = perf_writer_create(words[2], NULL, &error);
    runtimes_init(&runtimes, &real_system, writer, &warnings);
    bool ok = writer &&
              perf_writer_add_event(writer, &(struct perf_event){.name = "loads"}, &error) &&
              look(&runtimes, pid, words + 3, &error) && perf_writer_finish(writer, NULL, &error);
    runtimes_free(&runtimes);
    perf_writer_destroy(writer);
    struct perf_file *file = ok ? perf_file_open(words[2], NULL, &warnings, &error) : NULL;
    struct machine *machine = file ? machine_create(file, NULL, &warnings, &error) : NULL;
    int status = machine ? 0 : 1;
    for (int i = 3; machine && i < count; i++) {
        uint64_t address = strtoull(words[i], NULL, 0);
        const struct runtime_object *object = machine_runtime_object(machine, pid, TIME, address);
        if (object)
            printf("%s %" PRIu64 "\n", object->kind->name, address - object->start);
    }
    if (status)
        fprintf(stderr, "%s\n", error.message);
    machine_destroy(machine);
    perf_file_close(file);
    warnings_free(&warnings);
    return status;
}
