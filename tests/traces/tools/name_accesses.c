/*
 * Prints what the namer calls every memory access inside a program's scenarios() function.
 *   name_accesses OUTPUT PROGRAM          single-steps an x86-64 program, its stdout to OUTPUT
 *   name_accesses OUTPUT --qemu LOG       reads what qemu-aarch64 -d cpu logged of such a run
 * With NO_CALLERS set, the namer gets no call chains.
 * The program prints its mappings; see tests/programs/names/expect.h.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "decoder/insn.h"
#include "naming/namer.h"
#include "perfdata/writer.h"

enum {
    PID = 100,
    MAX_CALLS = 256,
    MAX_STEPS = 2000000,
    CANNOT_TRACE = 77,
};

struct stepper {
    struct perf_file *file;
    struct machine *machine;
    struct namer *namer;
    struct error error;
    uint64_t returns[MAX_CALLS]; /* the innermost is at `top` */
    size_t top;
    bool has_begun, hides_callers;
};

static void check(bool succeeded, const struct stepper *stepper)
{
    if (!succeeded) {
        fprintf(stderr, "name_accesses: %s\n", stepper->error.message);
        exit(1);
    }
}

static void write_mapping(struct stepper *stepper, struct perf_writer *writer, char *line)
{
    char *at;
    uint64_t start = strtoull(line + strlen("map\t"), &at, 16), end = strtoull(at + 1, &at, 16);
    line[strcspn(line, "\n")] = '\0';
    const char *path = strpbrk(at, "/[");
    struct sideband_record record = {
        .type = RECORD_MMAP,
        .misc = PERF_RECORD_MISC_USER,
        .pid = PID,
        .tid = PID,
        .mmap = {.start = start,
                 .length = end - start,
                 .file_offset = strtoull(at + strlen(" rwxp "), NULL, 16),
                 .protection =
                     PROT_READ | (at[2] == 'w' ? PROT_WRITE : 0) | (at[3] == 'x' ? PROT_EXEC : 0),
                 .flags = at[4] == 's' ? MAP_SHARED : MAP_PRIVATE,
                 .path = path ? path : "//anon"},
    };
    check(perf_writer_sideband(writer, &record, &stepper->error), stepper);
}

static void open_machine(struct stepper *stepper, const char *output, enum arch arch)
{
    struct error *error = &stepper->error;
    char path[4096], line[4096];
    snprintf(path, sizeof path, "%s.data", output);
    struct perf_writer *writer = perf_writer_create(path, NULL, error);
    struct perf_event event = {.attr.sample_type = PERF_SAMPLE_IP, .name = "event"};
    check(writer && perf_writer_add_event(writer, &event, error), stepper);
    FILE *text = fopen(output, "r");
    while (text && fgets(line, sizeof line, text))
        if (strncmp(line, "map\t", strlen("map\t")) == 0)
            write_mapping(stepper, writer, line);
    if (text)
        fclose(text);
    struct perf_features features = {.arch = arch,
                                     .arch_name = arch == ARCH_X86_64 ? "x86_64" : "aarch64"};
    check(perf_writer_finish(writer, &features, error), stepper);
    perf_writer_destroy(writer);
    check((stepper->file = perf_file_open(path, NULL, NULL, error)) &&
              (stepper->machine = machine_create(stepper->file, NULL, NULL, error)) &&
              (stepper->namer = namer_create(stepper->machine, error)),
          stepper);
    stepper->top = MAX_CALLS;
}

static const char *or_dash(const char *text)
{
    return text ? text : "-";
}

static void print_access(struct stepper *stepper, const struct data_query *query)
{
    struct data_name name;
    const struct code_name *code = namer_code(stepper->namer, PID, 0, query->ip, &stepper->error);
    check(code && namer_data(stepper->namer, query, &name, &stepper->error), stepper);
    printf("%" PRIu64 "\t%s\t%s\t%" PRIu64 "\t%" PRIu64 "\t%d\t%d\t", query->address,
           or_dash(name.field), or_dash(name.pattern), name.field_extent.start,
           name.field_extent.size, name.kind, name.is_primitive);
    printf("%s\t%" PRIu64 "\t%s\t%" PRIu64 "\t", or_dash(name.owner ? name.owner->name : NULL),
           name.owner_start, or_dash(name.array), name.element.size);
    for (size_t i = 0; name.owner && i < name.owner->members.count; i++)
        printf("%s;", name.owner->members.items[i].declaration);
    printf("\t%s\t%s+0x%" PRIx64 "\t%s\t%s\t%d\n", or_dash(name.reached_by), or_dash(code->symbol),
           code->symbol_offset, or_dash(code->own.function), or_dash(code->source), name.is_lock);
}

static uint64_t value_of(const uint64_t *registers, uint8_t reg)
{
    return reg == REGISTER_NONE ? 0 : registers[reg];
}

/* False once scenarios() has returned. */
static bool step(struct stepper *stepper, uint64_t pc, const uint64_t *registers)
{
    struct symbol symbol;
    uint8_t code[INSN_MAX_LENGTH];
    struct insn insn;
    if (!stepper->has_begun && !(machine_symbol(stepper->machine, PID, 0, pc, &symbol) &&
                                 strstr(symbol.name, "scenarios")))
        return true;
    stepper->has_begun = true;
    size_t size = machine_read_code(stepper->machine, PID, 0, pc, code, sizeof code);
    if (!insn_decode(machine_arch(stepper->machine), code, size, pc, &insn))
        return true;
    for (unsigned i = 0; i < insn.access_count; i++) {
        const struct insn_access *access = &insn.accesses[i];
        const struct address_expression *address = &access->address;
        if (access->implicit || address->thread_local || address->opaque)
            continue;
        struct data_query query = {
            .pid = PID,
            .address = address_value(address, value_of(registers, address->base),
                                     value_of(registers, address->index)),
            .size = access->size,
            .ip = pc,
            .is_store = access->writes,
            .callers = {stepper->returns + stepper->top,
                        stepper->hides_callers ? 0 : MAX_CALLS - stepper->top},
        };
        print_access(stepper, &query);
    }
    if (insn.flow == FLOW_CALL && stepper->top)
        stepper->returns[--stepper->top] = pc + insn.length;
    return insn.flow != FLOW_RETURN || stepper->top++ < MAX_CALLS;
}

static int read_qemu_log(struct stepper *stepper, const char *output, const char *path)
{
    FILE *log = fopen(path, "r");
    uint64_t pc = 0, registers[32] = {0};
    char word[64];
    if (!log)
        return 1;
    open_machine(stepper, output, ARCH_AARCH64);
    while (fscanf(log, "%63s", word) == 1) {
        const char *sign = strchr(word, '=');
        uint64_t value = sign ? strtoull(sign + 1, NULL, 16) : 0;
        if (strncmp(word, "PC=", 3) == 0)
            pc = value;
        else if (sign && (word[0] == 'X' || strncmp(word, "SP=", 3) == 0))
            registers[word[0] == 'X' ? strtoul(word + 1, NULL, 10) % 32 : 31] = value;
        else if (strncmp(word, "PSTATE=", 7) == 0 && !step(stepper, pc, registers))
            break;
    }
    fclose(log);
    return 0;
}

static bool step_child(struct stepper *stepper, pid_t child)
{
#ifdef __x86_64__
    struct user_regs_struct at;
    if (ptrace(PTRACE_GETREGS, child, NULL, &at) != 0)
        return false;
    const uint64_t registers[32] = {at.rax, at.rbx, at.rcx,       at.rdx, at.rsi, at.rdi,
                                    at.rbp, at.rsp, [16] = at.r8, at.r9,  at.r10, at.r11,
                                    at.r12, at.r13, at.r14,       at.r15};
    return step(stepper, at.rip, registers);
#else
    (void)stepper;
    (void)child;
    return false;
#endif
}

static bool has_stopped(pid_t child)
{
    int status;
    return waitpid(child, &status, 0) == child && WIFSTOPPED(status);
}

static int trace(struct stepper *stepper, const char *output, char **command)
{
    pid_t child = fork();
    if (child == 0) {
        if (freopen(output, "w", stdout) && ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
            execv(command[0], command);
        _exit(1);
    }
    if (child < 0 || !has_stopped(child))
        return CANNOT_TRACE;
    if (ptrace(PTRACE_CONT, child, NULL, NULL) != 0 || !has_stopped(child))
        return 1;
    open_machine(stepper, output, ARCH_X86_64);
    for (unsigned i = 0; i < MAX_STEPS && step_child(stepper, child); i++)
        if (ptrace(PTRACE_SINGLESTEP, child, NULL, NULL) != 0 || !has_stopped(child))
            return 1;
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return 0;
}

int main(int argc, char **argv)
{
    struct stepper stepper = {.hides_callers = getenv("NO_CALLERS") != NULL};
    if (argc < 3) {
        fputs("usage: name_accesses OUTPUT PROGRAM | OUTPUT --qemu LOG\n", stderr);
        return 2;
    }
    int status = argc == 4 && strcmp(argv[2], "--qemu") == 0
                     ? read_qemu_log(&stepper, argv[1], argv[3])
                     : trace(&stepper, argv[1], argv + 2);
    namer_destroy(stepper.namer);
    machine_destroy(stepper.machine);
    perf_file_close(stepper.file);
    return status;
}
