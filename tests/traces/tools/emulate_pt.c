/*
 * emulate_pt OUT PROGRAM [ARGUMENT...]: runs a program of one thread in qemu-x86_64, and writes
 * the whole run as an Intel PT recording with the timing of `step_pt branch tsc mtc`. Prints the
 * number of instructions. It is for benchmarks, which need runs far too long to step: QEMU lists
 * only where its own blocks begin, so a few rounds of a loop may be gained or lost.
 */
#include <Zydis/Zydis.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/table.h"
#include "traces/pt_recording.h"

enum {
    PID = 1000,
    TICKS_PER_INSTRUCTION = 4,
};

/* Instructions up to a branch. */
struct straight {
    uint64_t start, end;
    uint64_t target; /* of a direct branch, or 0 */
    unsigned count;  /* 0 outside every file */
    ZydisInstructionCategory category;
};

struct emulation {
    pid_t qemu;
    struct pt_played played;
    struct pt_writer *writer;
    struct table straights;
    struct arena arena;
    uint64_t instructions;
};

/* QEMU maps the program's files at the program's own addresses. */
static const struct mmap_record *find_mapping(struct emulation *run, uint64_t ip)
{
    VEC_EACH (record, &run->played.sideband)
        if (ip - record->mmap.start < record->mmap.length)
            return &record->mmap;
    char line[4096];
    snprintf(line, sizeof line, "/proc/%d/maps", run->qemu);
    FILE *maps = fopen(line, "r");
    struct sideband_record record = {.type = RECORD_MMAP, .pid = PID, .tid = PID, .time = 1};
    struct mmap_record *code = &record.mmap;
    while (maps && !code->path && fgets(line, sizeof line, maps)) {
        char *at = line, *path = strchr(line, '/');
        code->start = strtoull(at, &at, 16);
        code->length = strtoull(at + 1, &at, 16) - code->start;
        code->file_offset = strtoull(at + 5, NULL, 16);
        if (path && ip - code->start < code->length)
            code->path = arena_strndup(&run->arena, path, strcspn(path, "\n"));
    }
    if (maps)
        fclose(maps);
    code->protection = PROT_READ | PROT_EXEC;
    code->flags = MAP_PRIVATE;
    return code->path && VEC_PUSH(&run->played.sideband, record)
               ? &run->played.sideband.items[run->played.sideband.count - 1].mmap
               : NULL;
}

static bool is_branch(const ZydisDecodedInstruction *insn)
{
    return insn->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE ||
           insn->meta.category == ZYDIS_CATEGORY_SYSCALL;
}

static void read_straight(struct emulation *run, struct straight *straight)
{
    uint8_t code[16384];
    const struct mmap_record *file = find_mapping(run, straight->start);
    int fd = file ? open(file->path, O_RDONLY) : -1;
    if (fd < 0)
        return;
    ssize_t size =
        pread(fd, code, sizeof code, (off_t)(straight->start - file->start + file->file_offset));
    close(fd);
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction insn;
    for (ssize_t at = 0, count = 1;
         at < size && ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code + at,
                                                                 (size_t)(size - at), &insn));
         count++) {
        at += insn.length;
        if (!is_branch(&insn))
            continue;
        straight->end = straight->start + (uint64_t)at;
        straight->target =
            insn.raw.imm[0].is_relative ? straight->end + insn.raw.imm[0].value.u : 0;
        straight->count = (unsigned)count;
        straight->category = insn.meta.category;
        return;
    }
}

static void leave(struct emulation *run, const struct straight *straight, uint64_t to)
{
    struct pt_writer *writer = run->writer;
    run->instructions += straight->count;
    writer->tsc += (uint64_t)TICKS_PER_INSTRUCTION * straight->count;
    if (straight->category == ZYDIS_CATEGORY_CALL && straight->target != straight->end)
        pt_write_call(writer, straight->end);
    if (straight->category == ZYDIS_CATEGORY_SYSCALL)
        pt_write_syscall(writer);
    else if (straight->category == ZYDIS_CATEGORY_COND_BR)
        pt_write_conditional(writer, to == straight->target);
    else if (straight->category == ZYDIS_CATEGORY_RET)
        pt_write_return(writer, to);
    else if (!straight->target)
        pt_write_indirect(writer, to);
}

static bool follow(struct emulation *run, FILE *log)
{
    struct straight now = {0};
    for (char line[4096]; fgets(line, sizeof line, log);) {
        const char *slash = strchr(line, '/');
        if (!slash)
            continue;
        uint64_t ip = strtoull(slash + 1, NULL, 16);
        /* QEMU also ends a block at the end of a page, and after some instructions. */
        if (ip != now.target && ip < now.end && ip >= now.start + !now.target)
            continue;
        bool is_new;
        struct straight *next = table_insert(&run->straights, &ip, &is_new);
        if (!next)
            return false;
        if (is_new)
            read_straight(run, next);
        if (now.count)
            leave(run, &now, ip);
        if (next->count)
            pt_write_arrival(run->writer, ip);
        else if (run->writer->is_enabled)
            pt_write_interrupt(run->writer, ip);
        now = *next;
    }
    if (now.category == ZYDIS_CATEGORY_SYSCALL)
        leave(run, &now, 0);
    return !run->writer->bytes.failed;
}

static FILE *start_qemu(struct emulation *run, char **command, int count)
{
    int ends[2];
    char log[32];
    char **words = arena_array(&run->arena, (size_t)count + 6, sizeof *words);
    if (!words || pipe(ends) != 0)
        return NULL;
    fcntl(ends[0], F_SETPIPE_SZ, 1 << 20);
    snprintf(log, sizeof log, "/dev/fd/%d", ends[1]);
    const char *options[] = {"qemu-x86_64", "-d", "exec,nochain", "-D", log};
    memcpy(words, options, sizeof options);
    memcpy(words + COUNT_OF(options), command, (size_t)count * sizeof *words);
    if (!(run->qemu = fork())) {
        close(ends[0]);
        execvp(words[0], words);
        _exit(127);
    }
    close(ends[1]);
    return fdopen(ends[0], "r");
}

int main(int count, char **words)
{
    struct pt_scenario scenario = {.config = PT_BRANCH | PT_TSC | PT_MTC, .buffer_size = 1 << 20};
    struct pt_stream stream = {.writer = {scenario.config, 16384, .tsc = UINT64_C(20000000000)}};
    struct stepped_run threads = {0};
    struct emulation run = {.played = {&threads, &scenario},
                            .straights = TABLE_OF(struct straight, uint64_t)};
    struct error error = {.message = "usage: emulate_pt OUT PROGRAM [ARGUMENT...]"};
    FILE *log = count > 2 ? start_qemu(&run, words + 2, count - 2) : NULL;
    bool ok = log && VEC_PUSH(&threads.tids, PID) && VEC_PUSH(&run.played.streams, stream);
    run.writer = ok ? &run.played.streams.items->writer : NULL;
    int status;
    ok = ok && (follow(&run, log) || FAIL_MEMORY(&error)) &&
         ((waitpid(run.qemu, &status, 0) > 0 && !status) ||
          FAIL(&error, ERROR_SYSTEM, "cannot run %s in qemu-x86_64", words[2])) &&
         pt_played_write(&run.played, words[1], &error);
    if (ok)
        printf("%" PRIu64 "\n", run.instructions);
    else
        fprintf(stderr, "%s\n", error.message);
    if (log)
        fclose(log);
    pt_played_free(&run.played);
    stepped_run_free(&threads);
    table_free(&run.straights);
    arena_free(&run.arena);
    return !ok;
}
