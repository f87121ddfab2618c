/* perf script's words for branch kinds, registers and page sizes. */
#include <inttypes.h>

#include "report/script/state.h"

static const char *branch_name(unsigned flags)
{
    static const struct {
        unsigned flags;
        const char *name;
    } names[] = {
        {0, "jmp"},
        {BRANCH_CONDITIONAL, "jcc"},
        {BRANCH_CALL, "call"},
        {BRANCH_CALL | BRANCH_INTERRUPT, "int"},
        {BRANCH_CALL | BRANCH_INTERRUPT | BRANCH_ASYNC, "hw int"},
        {BRANCH_CALL | BRANCH_SYSCALL, "syscall"},
        {BRANCH_CALL | BRANCH_VM_ENTRY, "vmentry"},
        {BRANCH_CALL | BRANCH_VM_EXIT, "vmexit"},
        {BRANCH_RETURN, "return"},
        {BRANCH_RETURN | BRANCH_INTERRUPT, "iret"},
        {BRANCH_RETURN | BRANCH_SYSCALL, "sysret"},
        {BRANCH_ASYNC, "async"},
        {BRANCH_TX_ABORT, "tx abrt"},
        {BRANCH_TRACE_BEGIN, "tr strt"},
        {BRANCH_TRACE_END, "tr end"},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (flags == (names[i].flags | BRANCH_TAKEN))
            return names[i].name;
    return NULL;
}

struct short_text branch_flags_text(unsigned flags)
{
    static const char letters[] = "bcrosyiABExgh";
    struct short_text result = {""};
    unsigned kind = flags & ~(unsigned)BRANCH_IN_TX;
    const char *prefix = "", *name = branch_name(kind);
    if (!name && (kind & (BRANCH_TRACE_BEGIN | BRANCH_TRACE_END))) {
        prefix = kind & BRANCH_TRACE_BEGIN ? "tr strt " : "tr end  ";
        name = branch_name(kind & ~(unsigned)(BRANCH_TRACE_BEGIN | BRANCH_TRACE_END));
    }
    if (name) {
        char *end = stpcpy(stpcpy(result.text, prefix), name);
        if (flags & BRANCH_IN_TX)
            snprintf(end, 22, "%*s", 21 - (int)(end - result.text), "(x)");
        return result;
    }
    for (size_t bit = 0, count = 0; letters[bit]; bit++)
        if (flags & BIT(bit))
            result.text[count++] = letters[bit];
    return result;
}

struct short_text register_name(enum arch arch, unsigned number)
{
    static const char *const x86[] = {"AX", "BX",    "CX", "DX", "SI", "DI", "BP", "SP",
                                      "IP", "FLAGS", "CS", "SS", "DS", "ES", "FS", "GS"};
    static const char *const arm[] = {"fp", "ip", "sp", "lr", "pc"};
    static const char *const aarch64[] = {"lr", "sp", "pc"};
    const char *name = NULL, *stem = "r";
    if (arch == ARCH_AARCH64) {
        stem = "x";
        name = number - 30 < COUNT_OF(aarch64) ? aarch64[number - 30] : NULL;
    } else if (arch == ARCH_ARM) {
        name = number - 11 < COUNT_OF(arm) ? arm[number - 11] : NULL;
    } else if (number < COUNT_OF(x86)) {
        name = x86[number];
    } else {
        stem = number < 32 ? "R" : "XMM";
        number = number < 32 ? number - 8 : (number - 32) / 2;
    }
    struct short_text result;
    if (name)
        snprintf(result.text, sizeof result.text, "%s", name);
    else
        snprintf(result.text, sizeof result.text, "%s%u", stem, number);
    return result;
}

struct short_text page_size_text(uint64_t size)
{
    struct short_text result = {"N/A"};
    const char *unit = "BKMG";
    for (; size >= 1024 && unit[1]; size /= 1024)
        unit++;
    if (size)
        snprintf(result.text, sizeof result.text, "%" PRIu64 "%c", size, *unit);
    return result;
}

struct short_text misc_text(uint32_t record_type, uint16_t misc)
{
    static const char *const modes[] = {"", "K", "U", "KUH", "G", "KGg", "UG", "KUHGg"};
    /* One bit, which each type of record reads in its own way. */
    bool is_marked = misc & PERF_RECORD_MISC_MMAP_DATA;
    bool is_mapping = record_type == RECORD_MMAP || record_type == RECORD_MMAP2;
    bool is_switch = record_type == RECORD_SWITCH || record_type == RECORD_SWITCH_CPU_WIDE;
    const char *mark = !is_marked                         ? ""
                       : is_mapping                       ? "M"
                       : record_type == RECORD_COMM       ? "E"
                       : !is_switch                       ? ""
                       : misc & PERF_RECORD_MISC_EXACT_IP ? "Sp"
                                                          : "S";
    struct short_text result;
    snprintf(result.text, sizeof result.text, "%s%s", modes[misc & PERF_RECORD_MISC_CPUMODE_MASK],
             mark);
    return result;
}
