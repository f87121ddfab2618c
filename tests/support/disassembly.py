"""Reads objdump's listings, as a second opinion on what an instruction accesses."""
import re
from dataclasses import dataclass

from harness import run

NONE = 255
X86_REGISTERS = {"rax": 0, "rbx": 1, "rcx": 2, "rdx": 3, "rsi": 4, "rdi": 5, "rbp": 6, "rsp": 7,
                 **{f"r{n}": n + 8 for n in range(8, 16)}}
X86_SIZES = {"BYTE": 1, "WORD": 2, "DWORD": 4, "QWORD": 8, "TBYTE": 10, "XMMWORD": 16,
             "OWORD": 16, "YMMWORD": 32, "ZMMWORD": 64}
X86_PREFIXES = r"(?:(?:lock|rep[nz]*|notrack|bnd|data16|cs|ds|addr32|rex\S*|xacquire|xrelease) )*"
A64_SIZES = {"b": 1, "h": 2, "s": 4, "w": 4, "d": 8, "x": 8, "q": 16}
A64_ATOMIC = re.compile(r"rcw|(ld|st)(add|clr|eor|set|[su]max|[su]min)|swp|cas")


@dataclass
class Instruction:
    address: int
    code: bytes
    mnemonic: str
    operands: str
    prefixes: str = ""


@dataclass
class Operand:
    size: int
    base: int = NONE
    index: int = NONE
    scale: int = 1
    index_bits: int = 64
    index_signed: bool = False
    displacement: int = 0
    thread_local: bool = False

    def address(self, registers):
        index = registers.get(self.index, 0) % (1 << self.index_bits)
        if self.index_signed and index >> (self.index_bits - 1):
            index -= 1 << self.index_bits
        return (registers.get(self.base, 0) + index * self.scale + self.displacement) % (1 << 64)


def disassemble(arch, *arguments, only=None):
    """`only` is a set of addresses."""
    is_arm = arch == "aarch64"
    command = ["aarch64-linux-gnu-objdump"] if is_arm else ["objdump", "-Mintel", "--insn-width=15"]
    for line in run(*command, *arguments).stdout.splitlines():
        parts = line.split("\t", 2)
        if len(parts) < 3 or not parts[0].endswith(":"):
            continue
        address = int(parts[0][:-1], 16)
        if only and address not in only:
            continue
        text = " ".join(re.split(r"//|<|# ", parts[2])[0].split())
        prefixes = "" if is_arm else re.match(X86_PREFIXES, text).group()
        mnemonic, _, operands = text[len(prefixes):].partition(" ")
        code = bytes.fromhex(parts[1])
        if mnemonic and not mnemonic.startswith((".", "(")):
            yield Instruction(address, code[::-1] if is_arm else code, mnemonic, operands, prefixes)


def x86_operands(instruction):
    """The memory operands that the listing gives a size for."""
    if instruction.mnemonic.startswith(("nop", "prefetch", "clflush")):
        return []
    found = []
    for size, segment, text in re.findall(r"(\w+) (?:PTR|BCST) (\w\w:)?\[?([^],{]+)",
                                          instruction.operands):
        operand = Operand(X86_SIZES[size], thread_local=segment in ("fs:", "gs:"))
        for term in re.findall(r"[-+]?[\w*]+", text):
            name, _, scale = term.lstrip("+").partition("*")
            if name == "rip":
                operand.displacement += instruction.address + len(instruction.code)
            elif "0x" in name:
                operand.displacement += int(name, 16)
            elif scale:
                operand.index, operand.scale = X86_REGISTERS.get(name, NONE), int(scale)
            else:
                operand.base = X86_REGISTERS[name]
        operand.displacement = (operand.displacement + (1 << 63)) % (1 << 64) - (1 << 63)
        found.append(operand)
    return found


def a64_register(name):
    if name in ("sp", "wsp"):
        return 31
    return int(name[1:]) if re.fullmatch(r"[xw]\d+", name) else NONE


def a64_size(mnemonic, data):
    if data.startswith("{"):
        numbers = [int(n) for n in re.findall(r"v(\d+)", data)]
        count = (numbers[-1] - numbers[0]) % 32 + 1
        lanes, kind = re.search(r"\.(\d*)([bhsd])", data).groups()
        return count * A64_SIZES[kind] * (1 if mnemonic.endswith("r") else int(lanes or 1))
    if mnemonic.endswith("sw"):
        return 8 if mnemonic == "ldpsw" else 4
    if mnemonic[-1] in "bh":
        return A64_SIZES[mnemonic[-1]]
    is_pair = re.fullmatch(r"(ld|st)([al]?x|n|g|iap|il)?p|(rcws?)?(cas|swp|(ld)?(clr|set))p\w*", mnemonic)
    return A64_SIZES[data.strip(", ").split(", ")[-1][0]] * (2 if is_pair else 1)


def a64_is_common(instruction):
    """Whether a64_operands knows it: not SVE, SME, tags, signed pointers, or block copies."""
    return not (re.search(r"\b(z|p|za|pn|zt)\d*\w?[.,/[]", instruction.operands) or re.match(
        r"cpy|set[gpme]|ldra[ab]|stz?2?gm?$|ldgm?$|(ld|st)64b", instruction.mnemonic))


def a64_operands(instruction):
    mnemonic, operands = instruction.mnemonic, instruction.operands
    if mnemonic == "dc" and operands.startswith("zva"):
        return [Operand(64, a64_register(operands[5:]))]
    if not re.match(r"ld|st|cas|swp|rcw|gcsst+r", mnemonic):
        return []
    inside = re.search(r"\[(x\d+|sp)[^]]*", operands)
    if not inside:
        data, literal = operands.split(", ")
        return [Operand(a64_size(mnemonic, data), displacement=int(literal, 16))]
    base, *rest = inside.group()[1:].split(", ")
    operand = Operand(a64_size(mnemonic, operands[:inside.start()]), a64_register(base))
    if rest and rest[0].startswith("#"):
        operand.displacement = int(rest[0][1:], 0)
    elif rest:
        extension, _, shift = (rest[1:] or [""])[0].partition(" #")
        operand.index, operand.scale = a64_register(rest[0]), 1 << int(shift or 0)
        operand.index_bits = 8 * A64_SIZES[rest[0][0]]
        operand.index_signed = extension.startswith("s")
    return [operand]


def memory_operands(arch, instruction):
    return a64_operands(instruction) if arch == "aarch64" else x86_operands(instruction)
