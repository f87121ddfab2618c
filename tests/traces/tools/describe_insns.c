/*
 * describe_insns x86-64|aarch64: reads "ADDRESS HEXBYTES [REGISTER=VALUE]..." lines, and prints
 * what the decoder sees, and which values the registers that it writes then have.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "decoder/disassembler.h"
#include "decoder/registers.h"

static void print_access(const struct insn_access *access)
{
    const struct address_expression *address = &access->address;
    printf("{\"size\":%u,\"reads\":%d,\"writes\":%d,\"atomic\":%d,\"implicit\":%d,\"opaque\":%d,"
           "\"thread_local\":%d,\"base\":%u,\"index\":%u,\"scale\":%u,\"index_bits\":%u,"
           "\"index_signed\":%d,\"displacement\":%" PRId64 "}",
           access->size, access->reads, access->writes, access->atomic, access->implicit,
           address->opaque, address->thread_local, address->base, address->index, address->scale,
           address->index_bits, address->index_signed, address->displacement);
}

/* How far the base of the access moves. */
static int64_t adjustment_of(const struct insn *insn)
{
    if (!insn->access_count || !insn->assignment_count)
        return 0;
    const struct assignment *last = &insn->assignments[insn->assignment_count - 1];
    return last->target == last->value.a ? (int64_t)last->value.constant : 0;
}

static void describe(enum arch arch, const uint8_t *code, size_t size, uint64_t address,
                     struct known_registers *known)
{
    struct insn insn;
    if (!insn_decode(arch, code, size, address, &insn)) {
        puts("null");
        return;
    }
    struct buffer text = {0};
    struct disassembler disassembler = {0};
    disassemble(&disassembler, arch, code, size, address, &text);
    disassembler_free(&disassembler);
    printf("{\"text\":\"%s\",\"length\":%u,\"flow\":%d,\"target\":%" PRIu64 ",\"written\":%" PRIu32
           ",\"adjustment\":%" PRId64 ",\"accesses\":[",
           buffer_text(&text), insn.length, insn.flow, insn.target, insn.written,
           adjustment_of(&insn));
    for (unsigned i = 0; i < insn.access_count; i++) {
        if (i)
            putchar(',');
        print_access(&insn.accesses[i]);
    }
    known_execute(known, &insn);
    fputs("],\"after\":[", stdout);
    for (uint64_t left = known->mask & insn.written; left; left &= left - 1)
        printf("[%d,%" PRIu64 "]%s", __builtin_ctzll(left), known->values[__builtin_ctzll(left)],
               left & (left - 1) ? "," : "");
    puts("]}");
    buffer_free(&text);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: describe_insns x86-64|aarch64\n", stderr);
        return 2;
    }
    enum arch arch = strcmp(argv[1], "aarch64") == 0 ? ARCH_AARCH64 : ARCH_X86_64;
    char line[1024];
    while (fgets(line, sizeof line, stdin)) {
        char *at;
        uint64_t address = strtoull(line, &at, 16);
        uint8_t code[INSN_MAX_LENGTH];
        size_t size = 0;
        for (at++; size < sizeof code && at[0] > ' ' && at[1] > ' '; at += 2)
            code[size++] = (uint8_t)strtoul((char[]){at[0], at[1], 0}, NULL, 16);
        struct known_registers known = {0};
        while (*at == ' ') {
            uint8_t reg = strtoul(at, &at, 10) % REGISTER_COUNT;
            known_set(&known, reg, strtoull(at + 1, &at, 16));
        }
        describe(arch, code, size, address, &known);
    }
    return 0;
}
