"""The instruction decoders against binutils, over real libraries and random encodings."""
import json
import platform
import random
import re
import struct
import unittest
from collections import defaultdict

import harness
from disassembly import (A64_ATOMIC, NONE, a64_is_common, a64_operands, a64_register, disassemble,
                         x86_operands)

NEXT, JUMP, CONDITIONAL, CALL, RETURN, SYSTEM = range(6)
# In glibc this holds threads, malloc and the vector string functions.
PART_OF_LIBC = ("--start-address=0x70000", "--stop-address=0xc0000")
# Capstone spells these by the instruction that they stand for, or their constant otherwise.
A64_ALIASES = {"mov", "fmov", "dc", "sxtl", "uxtl"}


def decoded(arch, instructions):
    """Up to a few hundred encodings of each mnemonic, with what the decoder makes of them."""
    by_mnemonic = defaultdict(list)
    for instruction in {i.code: i for i in instructions}.values():
        by_mnemonic[instruction.mnemonic].append(instruction)
    distinct = [i for group in by_mnemonic.values() for i in group[::len(group) // 200 + 1]]
    lines = "".join(f"{i.address:x} {i.code.hex()}\n" for i in distinct)
    answers = harness.tool("describe_insns", arch, input=lines).stdout.splitlines()
    return list(zip(distinct, map(json.loads, answers), strict=True))


def library(compiler, name):
    return harness.run(compiler, f"-print-file-name={name}").stdout.strip()


def a64_written(instruction):
    """The general registers that the listing shows to change."""
    mnemonic, text = instruction.mnemonic, instruction.operands
    names = text.split("[")[0].strip(", ").split(", ")
    if re.match(r"bl(r\w*)?$|(pac|aut)i[ab](sp|z)$|xpaclri", mnemonic):
        names = ["x30"]
    elif re.match(r"(rcws?)?(cas|swp|(ld)?(clr|set))p", mnemonic):
        names = names[:2]
    elif re.match(r"(rcws?)?cas|stl?x[rp]", mnemonic):
        names = names[:1]
    elif re.match(r"st|gcsst|cm[pn]|ccm|tst|[ct]bn?z|br|ret|rmif|setf|msr|sys$|wf|cterm", mnemonic):
        names = []
    elif A64_ATOMIC.match(mnemonic):
        names = names[1:]
    elif not mnemonic.startswith("ld"):
        names = names[:1]
    moved = re.search(r"\[(x\d+|sp)[^]]*\][!,]", text)
    return {a64_register(name) for name in names + ([moved[1]] if moved else [])} - {NONE}


def a64_flow(mnemonic):
    for pattern, flow in [(r"bc?\.|[ct]bn?z", CONDITIONAL), (r"bl(r\w*)?$", CALL),
                          (r"b$|br(a\w+)?$", JUMP), (r"ret", RETURN),
                          (r"svc|brk|hlt|[hs][vm]c$|eret|dcps|drps|tcancel", SYSTEM)]:
        if re.match(pattern, mnemonic):
            return flow
    return NEXT


class Decoders(harness.Case):
    def assert_operand(self, operand, access, label):
        expected = dict(vars(operand))
        if operand.index == NONE:
            for key in ("scale", "index_bits", "index_signed"):
                del expected[key]
        self.assertEqual({key: access[key] for key in expected}, expected, label)

    def check_aarch64(self, instructions):
        pairs = decoded("aarch64", (i for i in instructions if i.mnemonic != "udf"))
        for instruction, ours in pairs:
            if not a64_is_common(instruction):
                continue
            mnemonic, label = instruction.mnemonic, f"{instruction}: {ours}"
            self.assertIsNotNone(ours, label)
            self.assertEqual(ours["flow"], a64_flow(mnemonic), label)
            if ours["target"]:
                self.assertEqual(ours["target"], int(instruction.operands.split()[-1], 16), label)
            written = {n for n in range(32) if ours["written"] >> n & 1}
            if ours["accesses"]:
                self.assertEqual(written, a64_written(instruction), label)
            else:
                self.assertLessEqual(a64_written(instruction), written, label)
            operands = a64_operands(instruction)
            self.assertEqual(len(ours["accesses"]), len(operands), label)
            for operand, access in zip(operands, ours["accesses"]):
                operand.displacement = struct.unpack(
                    "q", struct.pack("Q", operand.displacement % (1 << 64)))[0]
                self.assert_operand(operand, access, label)
                updates = bool(A64_ATOMIC.match(mnemonic))
                loads = mnemonic.startswith("ld")
                self.assertEqual((access["reads"], access["writes"], access["atomic"]),
                                 (updates or loads, updates or not loads,
                                  updates or bool(re.search(r"x[rp]", mnemonic))), label)
                step = re.search(r"#(-?\d+)\]!|\], #(-?\d+)", instruction.operands)
                self.assertEqual(ours["adjustment"], int(step[1] or step[2]) if step else 0, label)
        return pairs

    @harness.needs("aarch64-linux-gnu-gcc", "aarch64-linux-gnu-objdump")
    def test_aarch64_libc(self):
        libc = library("aarch64-linux-gnu-gcc", "libc.so.6")
        pairs = self.check_aarch64(disassemble("aarch64", "-d", *PART_OF_LIBC, libc))
        self.assertGreater(len(pairs), 5000)
        spelled = [(theirs, ours) for theirs, ours in pairs
                   if ours and not ours["text"].startswith(".inst")]
        self.assertGreater(len(spelled), 0.98 * len(pairs), "all but SVE and memory tagging")
        self.check_text(pair for pair in spelled if pair[0].mnemonic not in A64_ALIASES)

    def check_text(self, pairs):
        """It is objdump's, but for the forms of numbers, register lists and two conditions."""
        def plain(text):
            text = re.sub(r"\blo\b", "cc", re.sub(r"\bhs\b", "cs", text))
            text = re.sub(r"\{(v[\w.]+)(?:-|, (?:v[\w.]+, )*)(v[\w.]+)\}", r"{\1-\2}", text)
            bits = 32 if re.match(r"\w+ w", text) else 64
            return re.sub(r"#-?(0x\w+|\d+)\b(?!\.)",
                          lambda found: f"#{int(found[0][1:], 0) % 2**bits}",
                          text.replace(" 0x", " ").strip())
        for theirs, ours in pairs:
            self.assertEqual(plain(ours["text"]), plain(f"{theirs.mnemonic} {theirs.operands}"))

    @harness.needs("aarch64-linux-gnu-as", "aarch64-linux-gnu-objdump")
    def test_aarch64_text_of_atomics_vectors_and_addresses(self):
        source, code = self.folder / "text.s", self.folder / "text.o"
        source.write_text("""
            ldaddal x1, x2, [x3]; ldclrb w1, w2, [sp]; swpah w1, wzr, [x0]; casl w4, w5, [x6]
            ldapr x0, [x1]; ldaxr w0, [x1]; stlxr w2, w0, [x1]; fmadd d0, d1, d2, d3
            add v0.4s, v1.4s, v2.4s; ldr q0, [x1, #32]; 1: adr x0, 1b; ldr x0, 1b; tbz w0, #3, 1b
            ldr x0, [x1], #-8; b.ne 1b; bl 1b; cbnz x1, 1b; ret; paciasp; bti c; retaa
            """)
        harness.run("aarch64-linux-gnu-as", "-march=armv8.3-a", source, "-o", code)
        self.check_text(decoded("aarch64", disassemble("aarch64", "-d", code)))

    @harness.needs("aarch64-linux-gnu-objdump")
    def test_aarch64_random_words(self):
        generator = random.Random(1)
        words = [generator.getrandbits(32) for _ in range(30000)]
        for fixed, free in [(0x08000000, 0xc0ffffff), (0x08007c00, 0xc0ff83ff),
                            (0x0c000000, 0x41ffffff), (0x38200000, 0xc0dff3ff),
                            (0x19000000, 0xc4ffffff)]:
            words += [fixed | generator.getrandbits(32) & free for _ in range(2500)]
        path = self.folder / "words"
        path.write_bytes(struct.pack(f"<{len(words)}I", *words))
        pairs = self.check_aarch64(disassemble("aarch64", "-D", "-bbinary", "-maarch64", path))
        self.assertGreater(len(pairs), 5000)
        # We spell these ourselves.
        own = r"(ld(add|clr|eor|set|[su]m(ax|in))|swp|cas)a?l?[bh]?|ldapr[bh]?"
        atomics = [pair for pair in pairs if re.fullmatch(own, pair[0].mnemonic)]
        self.assertGreater(len(atomics), 1000)
        self.check_text(atomics)

    @harness.needs("cc", "objdump")
    @unittest.skipUnless(platform.machine() == "x86_64", "needs an x86-64 assembler")
    def test_x86_mnemonics_are_objdumps(self):
        source = self.folder / "text.s"
        source.write_text("""
            1: je 1b; jne 1b; ja 1b; jae 1b; jg 1b; jge 1b; jb 1b; seta %al; cmovne %rax, %rbx
            movzbl (%rax), %ecx; movswq %ax, %rdx; movslq (%rax), %rdx; cltq; cqto; incl (%rax)
            movsd (%rax), %xmm0; vmovdqu64 %ymm16, (%rdi); cvtsi2sdl (%rax), %xmm0
            cvtss2sd (%rax), %xmm0; cvttsd2si (%rax), %eax; lock addq $1, (%rax)
            """)
        code = self.compile(source, "-c")
        rows = re.findall(r"(?m)^ +(\w+):\t([\w ]+?) *\t((?:lock )?\w+)",
                          harness.run("objdump", "-d", "--insn-width=15", code).stdout)
        lines = "".join(f"{address} {code.replace(' ', '')}\n" for address, code, _ in rows)
        ours = harness.tool("describe_insns", "x86-64", input=lines).stdout.splitlines()
        self.assertEqual(len(rows), 21)
        self.assertEqual([re.match(r"(lock )?\w+", json.loads(line)["text"])[0] for line in ours],
                         [mnemonic for _, _, mnemonic in rows])

    @harness.needs("cc", "objdump")
    @unittest.skipUnless(platform.machine() == "x86_64", "needs an x86-64 libc")
    def test_x86_libc(self):
        listing = list(disassemble("x86-64", "-d", *PART_OF_LIBC, library("cc", "libc.so.6")))
        pairs = decoded("x86-64", listing[20:-20])  # the ends may cut through an instruction
        self.assertGreater(len(pairs), 5000)
        for instruction, ours in pairs:
            label = f"{instruction}: {ours}"
            if instruction.code[0] == 0x9b:  # objdump joins fwait to what follows
                continue
            self.assertEqual(ours["length"], len(instruction.code), label)
            accesses = sorted((a for a in ours["accesses"] if not a["implicit"]),
                              key=lambda access: access["base"])
            operands = sorted(x86_operands(instruction), key=lambda operand: operand.base)
            if re.search(r"xsave|xrstor|env$|movabs", instruction.mnemonic):  # listed without size
                continue
            self.assertEqual(len(accesses), len(operands), label)
            for operand, access in zip(operands, accesses):
                if "{k" in instruction.operands:
                    self.assertLessEqual(access["size"], operand.size, label)
                    operand.size = access["size"]
                self.assert_operand(operand, access, label)
                locked = "lock" in instruction.prefixes or instruction.mnemonic == "xchg"
                self.assertEqual(access["atomic"], locked, label)


if __name__ == "__main__":
    harness.main()
