#include "traces/qemu_log.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/table.h"
#include "base/text.h"
#include "perfdata/sample.h"
#include "traces/real_addresses.h"

enum {
    PC = 32,
    CALL_NUMBER = 8,
    CLONE = 220,
};

struct stored_word {
    uint64_t address, value;
};

struct reading {
    struct qemu_log *log;
    /* QEMU writes the line that names a thread apart from the registers that follow it. */
    uint64_t announced[LOGGED_THREADS];
    struct logged_tick now, last[LOGGED_THREADS];
    size_t clones;
    struct table words;
};

static bool store(struct table *words, const struct insn *insn, const uint64_t *registers,
                  uint64_t address)
{
    const struct insn_access *access = insn->accesses;
    for (uint64_t at = address & ~UINT64_C(7); access->writes && at < address + access->size;
         at += 8) {
        struct stored_word *word = table_insert(words, &at, NULL);
        if (!word)
            return false;
        word->value = REMOVED_WORD;
        for (uint8_t reg = 0;
             address % 8 == 0 && access->size >> access->is_pair == 8 && reg < REGISTER_COUNT;
             reg++)
            if (insn_copies(insn, at == address ? OPERAND_MEMORY : OPERAND_SECOND_HALF, reg))
                word->value = registers[reg];
    }
    return true;
}

static bool add_tick(struct reading *reading, struct logged_thread *thread)
{
    struct logged_tick *now = &reading->now;
    for (size_t i = 0; i < LOGGED_STACK_WORDS; i++) {
        uint64_t address = now->registers[AARCH64_SP] + 8 * i;
        const struct stored_word *word = table_find(&reading->words, &address);
        now->stack[i] = word ? word->value : REMOVED_WORD;
    }
    return VEC_PUSH(&thread->ticks, *now);
}

static bool add_step(struct reading *reading, size_t number)
{
    struct qemu_log *log = reading->log;
    struct logged_thread *thread = &log->threads[number];
    struct logged_tick *now = &reading->now;
    uint64_t ip = now->registers[PC], addresses[INSN_MAX_ACCESSES];
    struct known_registers known = {.mask = UINT32_MAX};
    struct insn insn;
    if (ip < log->text.start || ip >= log->text.end)
        return false;
    if (!insn_decode(ARCH_AARCH64, log->code + (ip - log->text.start), 4, ip, &insn))
        insn = (struct insn){0};
    memcpy(known.values, now->registers, REGISTER_COUNT * sizeof *known.values);
    real_addresses(&insn, &known, addresses);
    size_t tid = log->first_tid + number;
    fprintf(log->truth, "i %zu %" PRIx64 "\n", tid, ip);
    for (unsigned i = 0; i < INSN_MAX_ACCESSES; i++)
        for (const char *kind = insn.accesses[i].writes ? "ms" : "m"; addresses[i] && *kind; kind++)
            fprintf(log->truth, "%c %zu %" PRIx64 " %" PRIx64 "\n", *kind, tid, ip, addresses[i]);
    now->step = thread->steps.count;
    if (!number && insn.flow == FLOW_SYSTEM && now->registers[CALL_NUMBER] == CLONE &&
        ++reading->clones < LOGGED_THREADS)
        log->threads[reading->clones].start = now->step + 1;
    return VEC_PUSH(&thread->steps, ip) &&
           (now->step % log->tick_period != log->first_tick || add_tick(reading, thread)) &&
           (!insn.access_count || store(&reading->words, &insn, now->registers, addresses[0]));
}

/* Of two threads at one instruction, it is the one whose stack is nearer. */
static bool take_registers(struct reading *reading)
{
    const uint64_t *registers = reading->now.registers;
    size_t best = LOGGED_THREADS;
    uint64_t nearest = UINT64_MAX;
    for (size_t i = 0; i < LOGGED_THREADS; i++) {
        uint64_t sp = reading->last[i].registers[AARCH64_SP];
        uint64_t distance =
            sp ? (uint64_t)llabs((int64_t)(registers[AARCH64_SP] - sp)) : UINT64_C(1) << 16;
        if (reading->announced[i] == registers[PC] && distance < nearest) {
            nearest = distance;
            best = i;
        }
    }
    if (best == LOGGED_THREADS)
        return false;
    /* QEMU logs an instruction again when it has to restart it. */
    bool is_new = reading->last[best].registers[PC] != registers[PC];
    reading->announced[best] = 0;
    reading->last[best] = reading->now;
    return !is_new || add_step(reading, best);
}

static bool take_line(struct reading *reading, char *line)
{
    struct qemu_log *log = reading->log;
    char *rest;
    if (line[0] == 'X' || text_starts_with(line, " PC=")) {
        for (char *at = line; (at = strchr(at, '='));) {
            unsigned long reg = at[-1] == 'C'   ? PC
                                : at[-1] == 'P' ? AARCH64_SP
                                                : strtoul(at - 2, NULL, 10);
            reading->now.registers[reg % LOGGED_REGISTERS] = strtoull(at + 1, &at, 16);
        }
    } else if (text_starts_with(line, "PSTATE")) {
        return take_registers(reading);
    } else if (text_starts_with(line, "Trace ")) {
        unsigned long number = strtoul(line + 6, &rest, 10);
        if (number >= LOGGED_THREADS || !(rest = strchr(rest, '/')))
            return false;
        reading->announced[number] = strtoull(rest + 1, NULL, 16);
    } else if (text_starts_with(line, "page layout")) {
        log->writable.count = 0;
    } else if (strstr(line, " rw-")) {
        struct logged_range range = {.start = strtoull(line, &rest, 16)};
        range.end = strtoull(rest + 1, NULL, 16);
        return VEC_PUSH(&log->writable, range);
    }
    return true;
}

bool qemu_log_read(struct qemu_log *log, FILE *input)
{
    struct reading reading = {.log = log, .words = TABLE_OF(struct stored_word, uint64_t)};
    bool ok = true;
    for (char line[512]; ok && fgets(line, sizeof line, input);)
        ok = take_line(&reading, line);
    table_free(&reading.words);
    return ok && log->threads[0].steps.count;
}

void qemu_log_free(struct qemu_log *log)
{
    for (size_t i = 0; i < LOGGED_THREADS; i++) {
        VEC_FREE(&log->threads[i].steps);
        VEC_FREE(&log->threads[i].ticks);
    }
    VEC_FREE(&log->writable);
}
