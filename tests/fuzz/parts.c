/* Puts the input into a sound recording as one of our own parts, and asks what it says. */
#include <auxc2c/auxc2c.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "decoder/kernel_code.h"
#include "fuzz/fuzz.h"
#include "naming/namer.h"
#include "perfdata/writer.h"
#include "symbols/heap/heap.h"

enum {
    PID = 1000,
    PART_VERSION = 1,
    TAGS = 16,
    START = 0x10000,
    LENGTH = 0x100000,
};

static void write_recording(const char *path, uint32_t tag, const uint8_t *bytes, size_t size)
{
    struct error error = {0};
    struct perf_event event = {.name = "cycles"};
    struct sideband_record mapping = {
        .type = RECORD_MMAP,
        .pid = PID,
        .tid = PID,
        .mmap = {.start = START, .length = LENGTH, .protection = PROT_EXEC, .path = "//anon"}};
    unlink(path);
    struct perf_writer *writer = perf_writer_create(path, NULL, &error);
    fuzz_require(writer && perf_writer_add_event(writer, &event, &error) &&
                     perf_writer_sideband(writer, &mapping, &error) &&
                     perf_writer_add_part(writer, tag, PART_VERSION, bytes, size, &error) &&
                     perf_writer_finish(writer, NULL, &error),
                 "to write a recording");
    perf_writer_destroy(writer);
}

static void ask_kernel(struct machine *machine, uint64_t address)
{
    struct kernel_function function;
    struct arena arena = {0};
    machine_is_per_cpu(machine, address);
    machine_cpu_offset(machine, 1);
    if (machine_kernel_function(machine, address, &function) && function.size <= LENGTH)
        fuzz_require(kernel_code_of(machine, &function, &arena), "memory");
    arena_free(&arena);
}

static void ask(struct machine *machine, uint64_t time, uint64_t address)
{
    struct heap_block block;
    struct symbol symbol;
    uint8_t code[32];
    if (machine_heap_block(machine, PID, time, address, &block)) {
        fuzz_require(address - block.start < block.size, "a block that holds the address");
        VEC_EACH (caller, &block.callers)
            machine_symbol(machine, PID, time, *caller, &symbol);
    }
    if (machine_symbol(machine, PID, time, address, &symbol))
        fuzz_require(symbol.start <= address && strlen(symbol.name) < SIZE_MAX, "a sound symbol");
    fuzz_require(machine_read_code(machine, PID, time, address, code, sizeof code) <= sizeof code,
                 "no more code than was asked for");
    machine_thread(machine, PID, time);
    if (machine_is_kernel_address(machine, address))
        ask_kernel(machine, address);
    struct runtime_frame frames[MOST_INLINED_SCOPES];
    machine_runtime_frames(machine, PID, time, address, frames);
    const struct runtime_object *object = machine_runtime_object(machine, PID, time, address);
    if (!object)
        return;
    struct error error;
    struct data_name name;
    struct namer *namer = namer_create(machine, &error);
    fuzz_require(address - object->start < object->size, "an object that holds the address");
    fuzz_require(namer &&
                     namer_data(namer,
                                &(struct data_query){.pid = PID, .time = time, .address = address},
                                &name, &error),
                 "a name");
    namer_destroy(namer);
}

static void analyse(const char *path)
{
    struct auxc2c_recording *recording = NULL;
    struct auxc2c_analysis *analysis = NULL;
    fuzz_require(auxc2c_open(path, NULL, &recording, NULL) == AUXC2C_OK &&
                     auxc2c_analyze(recording, NULL, &analysis, NULL) == AUXC2C_OK,
                 "an analysis, whatever the sleeps");
    auxc2c_analysis_free(analysis);
    auxc2c_close(recording);
}

void fuzz_part(const uint8_t *bytes, size_t size)
{
    static const uint64_t times[] = {0, 150, 1000, UINT64_MAX};
    static const uint64_t addresses[] = {
        0, START, START + 0x48, START + 0xff0, 0x30000, UINT64_C(0xffffffff81000004), UINT64_MAX};
    if (!size)
        return;
    struct error error;
    struct warnings warnings = WARNINGS_EMPTY;
    const char *path = sandbox_path("recording");
    write_recording(path, bytes[0] % TAGS, bytes + 1, size - 1);
    if (bytes[0] % TAGS == PART_SLEEPS)
        analyse(path);
    struct perf_file *file = perf_file_open(path, NULL, &warnings, &error);
    struct machine *machine = file ? machine_create(file, NULL, &warnings, &error) : NULL;
    if (machine) {
        for (size_t t = 0; t < COUNT_OF(times); t++)
            for (size_t a = 0; a < COUNT_OF(addresses); a++)
                ask(machine, times[t], addresses[a]);
        machine_warn_of_missing(machine, &warnings);
        machine_destroy(machine);
    }
    perf_file_close(file);
    warnings_free(&warnings);
}
