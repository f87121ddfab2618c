"""Steps through real compilers' code, and checks the name of every access to known addresses.

AUXC2C_ALL_COMPILERS=1 adds the slower combinations of compiler, optimisation and DWARF version.
"""
import collections
import contextlib
import os
import platform
import shutil
import struct
import unittest
from pathlib import Path
from unittest import mock

import harness
from harness import needs, run

SOURCES = harness.PROGRAMS / "names"
Access = collections.namedtuple(
    "Access", "address field pattern start size kind is_primitive owner owner_start array stride "
    "members reached_by symbol function source is_lock")
GLOBAL, HEAP, STACK, TLS, MAPPING = range(5)

thorough = unittest.skipUnless(os.environ.get("AUXC2C_ALL_COMPILERS"),
                               "AUXC2C_ALL_COMPILERS is unset")
needs_x86 = unittest.skipUnless(platform.machine() == "x86_64", "steps through x86-64 code")


def line_of(source, text):
    lines = (SOURCES / source).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


class Names(harness.Case):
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

    def check(self, program, may_miss=(), vaguer={}):
        """Every access must have its name and extent; those in `may_miss` may have no name.

        Some accesses to a key of `vaguer`, but not all, may go by its value.
        """
        faults = set()
        for names, size, address, accesses in self.step(program):
            accesses = [a for a in accesses if a.field != vaguer.get(names[0])]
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
        self.check_each("gcc", "fields.c", "-O0", "-O2", "-O2 -gdwarf-4 -no-pie -fno-pie")

    @needs_x86
    @needs("clang")
    def test_clang(self):
        self.check_each("clang", "fields.c", "-O0", "-O2")

    @needs_x86
    @needs("g++")
    def test_gxx(self):
        self.check_each("g++", "fields.cpp", "-O0 -fopenmp", "-O2 -fopenmp")

    @needs_x86
    @needs("gcc")
    def test_openmp(self):
        self.check_each("gcc", "openmp.c", "-O0 -fopenmp", "-O2 -fopenmp")

    @needs_x86
    @needs("rustc")
    def test_rust(self):
        self.check_each("rustc", "fields.rs", "-Copt-level=2")

    @needs_x86
    @needs("g++")
    def test_boost_tbb_base_classes_and_captures(self):
        headers = "boost/lockfree/spsc_queue.hpp", "oneapi/tbb/spin_mutex.h"
        probe = "".join(f"#if !__has_include(<{name}>)\n#error\n#endif\n" for name in headers)
        if run("g++", "-E", "-xc++", "-", input=probe, status=None).returncode:
            self.skipTest("not installed: Boost or oneTBB")
        self.check(self.build("g++", "libraries.cpp", "-O2", "-fno-access-control",
                              "-Wl,--no-as-needed", "-ltbb"))

    @needs_x86
    @needs("gcc")
    def test_primitives_and_the_limits_of_the_search(self):
        program = self.build("gcc", "rules.c", "-O2")
        self.check(program)
        _, (access,) = self.accesses_by_name(program)["all.after"]
        self.assertEqual(access.function, "scenarios")

    @needs("aarch64-linux-gnu-gcc", "qemu-aarch64")
    def test_aarch64(self):
        self.check_each("aarch64-linux-gnu-gcc", "fields.c", "-O2 -static")

    def accesses_by_name(self, program):
        return {names[0]: (address, accesses) for names, _, address, accesses in self.step(program)}

    @needs_x86
    @needs("gcc")
    def test_owner_array_and_kind(self):
        seen = self.accesses_by_name(self.build("gcc", "fields.c", "-O2"))
        address, (lock, *_) = seen["pool.shards[1].lock"]
        self.assertEqual((lock.kind, lock.pattern, lock.is_primitive, lock.array, lock.stride),
                         (GLOBAL, "pool.shards[].lock", 1, "pool.shards", 56))
        self.assertEqual((lock.owner, lock.owner_start, lock.members),
                         ("struct shard", address - 8,
                          "long items;pthread_mutex_t lock;_Atomic long hits;"))
        address, (low, *_) = seen["struct job.low"]
        self.assertEqual((low.kind, low.owner_start, low.array, low.stride),
                         (HEAP, address - 40, "jobs", 56))
        self.assertEqual(low.members.replace("volatile const", "const volatile"),
                         "long id;const volatile unsigned char *volatile input;"
                         "long spare[3];volatile long low;volatile long high;")
        _, (latch, *_) = seen["Page.content"]
        self.assertEqual((latch.kind, latch.owner, latch.stride), (MAPPING, "Page", 64))
        self.assertEqual(latch.reached_by, "the global pages, up the call chain")
        self.assertEqual((latch.function, latch.symbol.split("+")[0]),
                         ("atomic_add", "latch_acquire"))
        self.assertEqual(latch.source, f"fields.c:{line_of('fields.c', 'ADD(counter->value)')}")
        _, (bare, *_) = seen["pthread_mutex_t in bare_lock()"]
        self.assertEqual((bare.is_primitive, bare.owner), (1, "-"))

    @needs_x86
    @needs("g++")
    def test_own_frame_is_past_the_library(self):
        program = self.build("g++", "fields.cpp", "-O2", "-fopenmp")
        _, (users, *_) = self.accesses_by_name(program)["app::Stats.users"]
        self.assertEqual((users.function, users.source, users.owner),
                         ("app::Stats::record",
                          f"fields.cpp:{line_of('fields.cpp', 'users.fetch_add')}", "app::Base"))

    def copy_of_c_program(self, name):
        return Path(shutil.copy(self.build("gcc", "fields.c", "-O2"), self.folder / name))

    @needs_x86
    @needs("gcc", "objcopy")
    def test_without_debug_information(self):
        program = self.copy_of_c_program("bare")
        run("objcopy", "--strip-debug", program)
        seen = self.accesses_by_name(program)
        self.assertEqual({a.field for a in seen["per_thread[1]"][1]}, {"per_thread+0x8"})
        self.assertEqual({a.field for a in seen["struct job.low"][1]}, {"-"})

    @needs_x86
    @needs("gcc", "objcopy")
    def test_separate_debug_file_without_aranges(self):
        program = self.copy_of_c_program("separate")
        debug = program.with_suffix(".debug")
        run("objcopy", "--only-keep-debug", "-R", ".debug_aranges", program, debug)
        run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)
        self.check(program)

    @contextlib.contextmanager
    def c_library_without_debug_information(self):
        """For programs that look for it beside themselves."""
        libc = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip())
        if not libc.is_file():
            self.skipTest("not glibc")
        # With another build-id, no installed debug file matches it.
        image = bytearray(libc.read_bytes())
        image[image.index(struct.pack("<III4s", 4, 20, 3, b"GNU")) + 16] ^= 0xff
        (self.folder / "libc.so.6").write_bytes(image.replace(b".debug\0", b".other\0"))
        try:
            yield
        finally:
            (self.folder / "libc.so.6").unlink()

    def check_locks(self, program):
        for (kind,), size, address, accesses in self.step(program):
            self.assertTrue(accesses)
            for access in accesses:
                self.assertEqual((access.is_primitive, access.start, access.size, access.is_lock),
                                 (1, address, size, kind == "lock"), access)

    @needs_x86
    @needs("g++")
    def test_a_lock_is_known_by_its_type_and_not_by_some_letters(self):
        self.check_locks(self.build("g++", "lock_types.cpp", "-O2"))

    @needs_x86
    @needs("gcc")
    def test_a_lock_is_one_thing_without_debug_information(self):
        for strip in "-g0", "-s":
            program = self.build("gcc", "locks.c", "-O2", strip, "-rdynamic", "-Wl,-rpath,$ORIGIN")
            with self.subTest(strip):
                self.check_locks(program)
            with self.subTest(strip, libc="stripped"), self.c_library_without_debug_information():
                self.check_locks(program)
                with mock.patch.dict(os.environ, NO_CALLERS="1"):
                    self.check_locks(program)

    @needs_x86
    @needs("gcc")
    def test_c_library_without_debug_information(self):
        program = self.build("gcc", "fields.c", "-O2", "-Wl,-rpath,$ORIGIN")
        with self.c_library_without_debug_information():
            self.check(program)
            accesses = self.accesses_by_name(program)["struct shard.lock"][1]
        self.assertEqual({a.source for a in accesses}, {"-"})

    @needs_x86
    @needs("gcc", "g++", "dwz")
    def test_dwz(self):
        for compiler, source, *flags in ("gcc", "fields.c"), ("g++", "fields.cpp", "-fopenmp"):
            original = self.build(compiler, source, "-O2", *flags)
            first, second = (Path(shutil.copy(original, self.folder / f"{source}{n}")) for n in "12")
            run("dwz", "-m", self.folder / f"{source}.common", first, second)
            self.check(first)

    @needs_x86
    @needs("gcc")
    def test_variable_of_a_shared_library(self):
        library = self.folder / "libdata.so"
        run("gcc", "-g", "-shared", "-fPIC", SOURCES / "library.c", "-o", library)
        # The first is copied into the program, and the second stays in the library.
        for flag in "-fPIE", "-fPIC":
            program = self.folder / f"linked{flag}"
            run("gcc", "-g", "-O1", flag, "-pthread", SOURCES / "fields.c", library, "-o", program)
            self.check(program)

    @needs_x86
    @needs("rustc")
    def test_unoptimised_rust(self):
        # What a guard holds is reached through memory that another function filled.
        lock = "std::sync::poison::mutex::Mutex<u64> in fields::locked_in_loop()"
        self.check(self.build("rustc", "fields.rs", "-Copt-level=0"), vaguer={"shards[]": lock})

    @thorough
    @needs_x86
    @needs("gcc", "g++", "clang", "clang++")
    def test_more_flags(self):
        self.check_each("gcc", "fields.c", "-O1 -fPIC", "-Os", "-O3", "-O2 -flto", "-O2 -gsplit-dwarf",
                        "-O2 -gdwarf-3", "-O2 -gz", "-O2 -static", "-O2 -fno-plt")
        self.check_each("clang", "fields.c", "-O1 -gdwarf-4", "-O3 -fPIC")
        self.check_each("gcc", "fields.c", "-O2 -gsplit-dwarf -gdwarf-4")
        self.check_each("g++", "fields.cpp", "-O2 -gsplit-dwarf -fdebug-types-section")
        self.check_each("g++", "fields.cpp", "-O2 -gdwarf-4 -fdebug-types-section", "-O1",
                        "-O2 -flto")
        self.check_each("clang++", "fields.cpp", "-O0", "-O2")

    @thorough
    @needs_x86
    @needs("g++", "clang", "rustc", "dwp", "llvm-dwp")
    def test_packages_of_split_dwarf(self):
        for compiler, sources, flags, packer in (
                ("g++", ["fields.cpp"], "-gdwarf-4 -fdebug-types-section", "dwp"),
                ("clang", ["fields.c", "library.c"], "-gdwarf-5", "llvm-dwp")):
            program = self.folder / packer
            run(compiler, "-O2", "-g", "-gsplit-dwarf", *flags.split(), "-pthread", "-o", program,
                *(SOURCES / source for source in sources), cwd=self.folder)
            run(packer, "-e", program, "-o", f"{program}.dwp", cwd=self.folder)
            for unit in self.folder.glob("*.dwo"):
                unit.unlink()
            self.check(program)
        self.check(self.build("rustc", "fields.rs", "-Copt-level=2", "-Csplit-debuginfo=packed"))

    @thorough
    @needs("aarch64-linux-gnu-g++", "qemu-aarch64")
    def test_more_aarch64(self):
        self.check_each("aarch64-linux-gnu-gcc", "fields.c", "-O0 -static",
                        "-O2 -static -march=armv8.2-a")
        self.check_each("aarch64-linux-gnu-g++", "fields.cpp", "-O0 -static")
        # There the pointer to the count is copied through a vector register.
        self.check(self.build("aarch64-linux-gnu-g++", "fields.cpp", "-O2", "-static"),
                   may_miss=["reference count of Config"])


if __name__ == "__main__":
    harness.main()
