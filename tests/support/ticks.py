"""Timer recordings of ticks that a test makes up."""
import platform
import struct
import unittest

import harness

PID = 100
IP_REGISTER = {"x86-64": 8, "aarch64": 32}

ATOMIC_AND_IDLE = """
    .globl _start
    .type _start, @function
_start:      lock incq (%rdi)
after_atomic: ret
    .size _start, . - _start
    .type idle, @function
idle:        nop
in_idle:     jmp idle
    .size idle, . - idle
"""
WITH_VARIABLES = ATOMIC_AND_IDLE + "\n.bss\n.balign 64\n" + "".join(
    f".globl {name}\n.type {name}, @object\n.size {name}, 64\n{name}: .zero 64\n"
    for name in ("pair", "total", "rare"))


def needs_x86_assembler(case):
    native = unittest.skipUnless(platform.machine() == "x86_64", "needs an x86-64 assembler")
    return harness.needs("cc", "readelf")(native(case))


def record(kind, misc, body):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def recording_of(arch, program, tick_ns, ticks, names_threads=False):
    """A perf.data in pipe form. A tick is a thread, which has its own CPU, a time and registers,
    and perhaps the top of its stack."""
    numbers = sorted(ticks[0][2])
    stack_size = sum(map(len, ticks[0][3:]))
    attr = struct.pack("<IIQQQQQ32xQI4x", 1, 96, 0, tick_ns, 0x3087 if stack_size else 0x1087, 0, 0,
                       sum(1 << n for n in numbers), stack_size)
    machine = arch.replace("-", "_").encode().ljust(16, b"\0")
    parts = [b"PERFILE2", struct.pack("<Q", 16), record(64, 0, attr + struct.pack("<Q", 1)),
             record(80, 0, struct.pack("<QI", 6, 16) + machine)]
    image = program.read_bytes()
    table, = struct.unpack_from("<Q", image, 32)
    for index in range(struct.unpack_from("<H", image, 56)[0]):
        kind, flags, offset, address, _, size = struct.unpack_from("<IIQQQQ", image,
                                                                   table + 56 * index)
        if kind == 1 and flags & 1:
            parts.append(record(1, 2, struct.pack("<IIQQQ", PID, PID, address, size, offset) +
                                bytes(program) + b"\0"))
    for tid in sorted({tick[0] for tick in ticks if names_threads}):
        parts.append(record(3, 0, struct.pack("<II", PID, tid) + b"thread\0"))
    size = struct.pack("<Q", stack_size)
    for tid, time, registers, *stack in ticks:
        parts.append(record(9, 2, struct.pack(
            f"<QIIQQQ{len(numbers)}Q", registers[IP_REGISTER[arch]], PID, tid,
            time, tid - PID, 2, *(registers[n] for n in numbers)) +
            b"".join(size + top + size for top in stack)))
    return b"".join(parts)
