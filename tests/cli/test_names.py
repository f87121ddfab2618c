"""Steps through real compilers' code, and checks the name of every access to known addresses.

AUXC2C_ALL_COMPILERS=1 adds the slower combinations of compiler, optimisation and DWARF version.
"""
import collections
import os
import platform
import unittest

import harness
from harness import needs, run

SOURCES = harness.PROGRAMS / "names"
Access = collections.namedtuple(
    "Access", "address field pattern start size kind is_primitive owner owner_start array stride "
    "members reached_by symbol function source")
GLOBAL, HEAP, STACK, TLS, MAPPING = range(5)

thorough = unittest.skipUnless(os.environ.get("AUXC2C_ALL_COMPILERS"), "AUXC2C_ALL_COMPILERS is unset")
needs_x86 = unittest.skipUnless(platform.machine() == "x86_64", "steps through x86-64 code")


class Names(harness.Case):
    maxDiff = None

    def build(self, compiler, source, *flags):
        program = self.folder / f"{compiler}-{source}{''.join(flags)}".replace("=", "")
        if program.exists():
            return program
        others = [SOURCES / "library.c"] if source == "fields.c" else []
        threads = [] if compiler == "rustc" else ["-pthread"]
        run(compiler, "-g", *threads, *flags, SOURCES / source, *others, "-o", program)
        return program

    def step(self, program):
        """Returns (expected names, size, address, accesses) for each expectation."""
        output = self.folder / "output"
        if "aarch64" in program.name:
            log = self.folder / "log"
            old = "-one-insn-per-tb" not in run("qemu-aarch64", "-h", status=None).stdout
            output.write_text(run("qemu-aarch64", "-singlestep" if old else "-one-insn-per-tb",
                                  "-d", "cpu,nochain", "-D", log, program).stdout)
            done = harness.tool("name_accesses", output, "--qemu", log)
        else:
            done = harness.tool("name_accesses", output, program, status=None)
            if done.returncode == 77:
                self.skipTest("ptrace is not allowed")
            self.assertEqual(done.returncode, 0, done.stderr)
        accesses = [Access(*(int(word) if word.isdigit() else word for word in line.split("\t")))
                    for line in done.stdout.splitlines()]
        expectations = []
        for line in output.read_text().splitlines():
            if line.startswith("expect\t"):
                _, address, size, names = line.split("\t")
                address, size = int(address, 16), int(size)
                expectations.append((names.split("|"), size, address,
                                     [a for a in accesses if 0 <= a.address - address < size]))
        self.assertTrue(expectations)
        return expectations

    def check(self, program, may_miss=()):
        """Every access must have its name and extent; those in `may_miss` may have no name."""
        faults = set()
        for names, size, address, accesses in self.step(program):
            if not accesses:
                faults.add(f"{names[0]} was never accessed")
            for access in accesses:
                if access.field == "-" and ("-" in names or names[0] in may_miss):
                    continue
                if access.field not in names:
                    faults.add(f"{names[0]} is called {access.field} at {access.symbol}")
                elif (access.start, access.size) != (address, size) and "/" not in access.field:
                    faults.add(f"{names[0]} has the wrong extent at {access.symbol}")
        if faults:
            self.fail("\n".join([program.name, *sorted(faults)]))

    def check_each(self, compiler, source, *variants):
        for flags in variants:
            with self.subTest(flags):
                self.check(self.build(compiler, source, *flags.split()))

    @needs_x86
    @needs("gcc")
    def test_gcc(self):
        self.check_each("gcc", "fields.c", "-O0", "-O2", "-O2 -gdwarf-4 -no-pie -fno-pie", "-O1 -fPIC")

    @needs_x86
    @needs("clang")
    def test_clang(self):
        self.check_each("clang", "fields.c", "-O0", "-O2")

    @needs_x86
    @needs("g++")
    def test_gxx(self):
        self.check_each("g++", "fields.cpp", "-O0", "-O2")

    @needs_x86
    @needs("gcc")
    def test_openmp(self):
        self.check_each("gcc", "openmp.c", "-O0 -fopenmp", "-O2 -fopenmp")

    @needs_x86
    @needs("rustc")
    def test_rust(self):
        self.check_each("rustc", "fields.rs", "-Copt-level=0", "-Copt-level=2")

    @needs("aarch64-linux-gnu-gcc", "qemu-aarch64")
    def test_aarch64(self):
        self.check_each("aarch64-linux-gnu-gcc", "fields.c", "-O0 -static", "-O2 -static")

    @thorough
    @needs_x86
    @needs("gcc", "g++", "clang", "clang++")
    def test_more_flags(self):
        self.check_each("gcc", "fields.c", "-Os", "-O3", "-O2 -flto", "-O2 -gsplit-dwarf",
                        "-O2 -gdwarf-3", "-O2 -gz", "-O2 -static", "-O2 -fno-plt")
        self.check_each("clang", "fields.c", "-O1 -gdwarf-4", "-O3 -fPIC")
        self.check_each("g++", "fields.cpp", "-O2 -gdwarf-4 -fdebug-types-section", "-O1", "-O2 -flto")
        self.check_each("clang++", "fields.cpp", "-O0", "-O2")

    @thorough
    @needs("aarch64-linux-gnu-g++", "qemu-aarch64")
    def test_more_aarch64(self):
        self.check_each("aarch64-linux-gnu-gcc", "fields.c", "-O2 -static -march=armv8.2-a")
        self.check_each("aarch64-linux-gnu-g++", "fields.cpp", "-O0 -static", "-O2 -static")


if __name__ == "__main__":
    harness.main()
