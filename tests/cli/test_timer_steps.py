"""
The timer source against the truth. qemu logs the registers before every instruction of a program;
each step becomes a tick, and each access inferred from a tick must be one that ran beside it,
at the address that objdump's operand and that moment's registers give.
"""
import json
import platform
import re
import unittest
from collections import Counter

import harness
from disassembly import X86_REGISTERS, a64_is_common, disassemble, memory_operands
from ticks import IP_REGISTER, PID, recording_of

TICK_NS = 1000
NEARBY = 24


def x86_steps(log):
    for block in log.split("RAX=")[1:]:
        values = dict(re.findall(r"(\w+) ?=([0-9a-f]+)", "RAX=" + block))
        registers = {number: int(values[name.upper()], 16)
                     for name, number in X86_REGISTERS.items()}
        registers.update({8: int(values["RIP"], 16), 9: int(values["RFL"], 16)})
        yield registers, int(re.search(r"FS =\w+ (\w+)", block)[1], 16)


def aarch64_steps(log):
    for block in log.split(" PC=")[1:]:
        registers = {int(n): int(value, 16) for n, value in re.findall(r"X(\d\d)=(\w+)", block)}
        registers.update({31: int(re.search(r"SP=(\w+)", block)[1], 16), 32: int(block[:16], 16)})
        yield registers, 0


class Stepped(harness.Case):
    def check_registers(self, arch, listing, steps):
        """What the decoder says each step does to the registers, against the next step's."""
        lines = [f"{ip:x} {listing[ip].code.hex()} " +
                 " ".join(f"{n}={value:x}" for n, value in registers.items() if n < 32) + "\n"
                 for registers, _ in steps for ip in [registers[IP_REGISTER[arch]]]]
        answers = harness.tool("describe_insns", arch, input="".join(lines)).stdout.splitlines()
        general = range(32) if arch == "aarch64" else X86_REGISTERS.values()
        computed = 0
        for ours, (before, _), (after, _) in zip(map(json.loads, answers), steps, steps[1:]):
            label = listing[before[IP_REGISTER[arch]]]
            self.assertEqual(ours["after"], [[n, after[n]] for n, _ in ours["after"]], label)
            self.assertEqual([n for n in general if before[n] != after[n]
                              and not ours["written"] >> n & 1], [], label)
            computed += len(ours["after"])
        self.assertGreater(computed, len(steps) / 4)

    def true_addresses(self, arch, listing, steps):
        """For each step, the addresses that it accessed; None where objdump does not tell."""
        truth = []
        for registers, thread_base in steps:
            instruction = listing[registers[IP_REGISTER[arch]]]
            if "rep" in instruction.prefixes or arch == "aarch64" and not a64_is_common(instruction):
                truth.append(None)
                continue
            truth.append({(operand.address(registers) + thread_base * operand.thread_local) % 2**64
                          for operand in memory_operands(arch, instruction)})
        return truth

    def inferred_accesses(self, arch, program, steps):
        path = self.folder / "steps.data"
        path.write_bytes(recording_of(arch, program, TICK_NS, [
            (PID, (number + 1) * TICK_NS, registers) for number, (registers, _) in enumerate(steps)]))
        lines = harness.auxc2c("script", "-i", path, "--itrace=M", "--json",
                               "-F", "event,time,ip,addr").stdout.splitlines()
        return [(sample["time"] // TICK_NS - 1, int(sample["ip"], 16), int(sample["addr"], 16))
                for sample in map(json.loads, lines) if sample["event"] == "memory"]

    def check(self, arch, *flags, least_found):
        is_arm = arch == "aarch64"
        program = self.compile("stepped.c", "-static", *flags, name=arch + "".join(flags),
                               compiler="aarch64-linux-gnu-gcc" if is_arm else "cc")
        qemu = "qemu-" + arch.replace("-", "_")
        one_by_one = "-one-insn-per-tb"
        if one_by_one not in harness.run(qemu, "-h", status=None).stdout:
            one_by_one = "-singlestep"
        harness.run(qemu, "-cpu", "neoverse-n1" if is_arm else "Nehalem", one_by_one, "-d",
                    "cpu,nochain", "-D", self.folder / "log", program, env={})
        steps = list((aarch64_steps if is_arm else x86_steps)((self.folder / "log").read_text()))
        ips = [registers[IP_REGISTER[arch]] for registers, _ in steps]
        listing = {i.address: i for i in disassemble(arch, "-d", program, only=set(ips))}
        self.check_registers(arch, listing, steps)
        truth = self.true_addresses(arch, listing, steps)

        tally, wrong, found = Counter(), [], set()
        for step, ip, address in self.inferred_accesses(arch, program, steps):
            near = [n for n in range(max(step - NEARBY, 0), min(step + NEARBY, len(steps)))
                    if ips[n] == ip]
            if any(truth[n] is None for n in near):
                continue
            tally["inferred"] += 1
            if not any(address in truth[n] for n in near):
                wrong.append(f"at {ips[step]:x}: {ip:x} to {address:x}")
            if ip == ips[step - 1] and address in truth[step - 1]:
                found.add(step - 1)
        accesses = sum(1 for addresses in truth if addresses)
        print(f"{arch} {' '.join(flags)}: {len(steps)} steps, {tally['inferred']} inferred, "
              f"{len(wrong)} wrong; {len(found)} of {accesses} found from the next step")
        self.assertEqual(Counter(wrong).most_common(20), [])
        self.assertGreaterEqual(len(found), least_found * accesses)

    @harness.needs("cc", "objdump", "qemu-x86_64")
    @unittest.skipUnless(platform.machine() == "x86_64", "needs an x86-64 compiler")
    def test_x86(self):
        for flags in (["-O0"], ["-O2", "-s"]):
            with self.subTest(flags):
                self.check("x86-64", *flags, least_found=0.7)

    @harness.needs("aarch64-linux-gnu-gcc", "aarch64-linux-gnu-objdump", "qemu-aarch64")
    def test_aarch64(self):
        for flags in (["-O0"], ["-O2", "-march=armv8.1-a"]):
            with self.subTest(flags):
                self.check("aarch64", *flags, least_found=0.7)


if __name__ == "__main__":
    harness.main()
