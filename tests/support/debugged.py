"""Steps through functions of a static program under qemu, by the remote protocol of GDB."""
import socket
import struct
import subprocess
import time
from pathlib import Path

from mapped import symbols

STACK_BYTES = 160
ARCHES = {  # perf's numbers of the registers, as the protocol orders them; then SP and PC
    "x86-64": ([*range(8), *range(16, 24), 8], 7, 8),
    "aarch64": ([*range(33)], 31, 32),
}


class Debugged:
    """The program, stopped where it would start its first thread."""

    def __init__(self, arch, program):
        self.numbers, self.sp, self.pc = ARCHES[arch]
        self.symbols = {name: address for name, (address, _) in symbols(program).items()}
        path = f"{program}.socket"
        Path(path).unlink(missing_ok=True)
        qemu = "qemu-" + arch.replace("-", "_")
        self.qemu = subprocess.Popen([qemu, "-g", path, program, "plain"])
        self.link = socket.socket(socket.AF_UNIX)
        while self.link.connect_ex(path) and self.qemu.poll() is None:
            time.sleep(0.005)
        self.end = self.symbols["pthread_create"]
        self.ask(f"Z0,{self.end:x},1")
        self.ask("c")
        self.start = bytes.fromhex(self.ask("g"))

    def close(self):
        self.qemu.kill()
        self.qemu.wait()
        self.link.close()

    def ask(self, packet):
        self.link.sendall(f"+${packet}#{sum(packet.encode()) % 256:02x}".encode())
        answer = b""
        while answer[-3:-2] != b"#":
            more = self.link.recv(8192)
            assert more, "qemu has gone"
            answer += more
        return answer[answer.index(b"$") + 1:-3].decode()

    def poke(self, address, value, size=4):
        assert self.ask(f"M{address:x},{size:x}:{value.to_bytes(size, 'little').hex()}") == "OK"

    def call(self, function):
        state = bytearray(self.start)
        changes = {self.pc: self.symbols[function]}
        if self.pc == 32:
            changes[30] = self.end
        else:
            self.poke(struct.unpack_from("<Q", state, 8 * self.sp)[0], self.end, 8)
        for number, value in changes.items():
            struct.pack_into("<Q", state, 8 * self.numbers.index(number), value)
        assert self.ask("G" + state.hex()) == "OK"

    def steps(self, function, count, memory):
        """Registers and stack before each instruction. A function that returns is called again."""
        found = []
        while len(found) < count:
            for name, value in memory.items():
                symbol, _, offset = name.partition("+")
                self.poke(self.symbols[symbol] + int(offset or 0), value)
            self.call(function)
            while len(found) < count:
                *values, flags = struct.unpack_from(f"<{len(self.numbers)}QI",
                                                    bytes.fromhex(self.ask("g")))
                registers = {9: flags} | dict(zip(self.numbers, values))
                if registers[self.pc] == self.end:
                    break
                stack = self.ask(f"m{registers[self.sp]:x},{STACK_BYTES:x}")
                found.append((registers, bytes.fromhex(stack)))
                self.ask("s")
        return found
