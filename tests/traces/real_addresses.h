/* The addresses that an instruction really uses, from all the registers of a stepped program. */
#pragma once

#include "decoder/registers.h"

/* Leaves 0 for an access that is missing, a push or a pop, or made through a vector. */
static inline void real_addresses(const struct insn *insn, const struct known_registers *registers,
                                  uint64_t addresses[INSN_MAX_ACCESSES])
{
    for (unsigned i = 0; i < INSN_MAX_ACCESSES; i++) {
        struct insn_access access = insn->accesses[i];
        access.address.thread_local = false;
        if (i >= insn->access_count || access.implicit ||
            !known_address(registers, &access, &addresses[i]))
            addresses[i] = 0;
        else if (insn->accesses[i].address.thread_local)
            addresses[i] += registers->values[OPERAND_THREAD_BASE];
    }
}
