"""Names from each way of building, splitting, packing and stripping, here and from an archive."""
import os
import platform
import random
import re
import shlex
import shutil
import struct
import unittest

import harness
import mapped
import planted
from harness import needs, run

SOURCES = harness.PROGRAMS / "toolchains"
BASE = 0x555500000000
LIBRARY = 0x7E0000000000
BUILD = "cc -O2 -g first.c tally.c -o app"
SPLIT = "-O2 -g -gsplit-dwarf"


def source_of(text):
    lines = (SOURCES / "tally.c").read_text().splitlines()
    return f"tally.c:{next(number for number, line in enumerate(lines, 1) if text in line)}"


NAMES = {("tally.left", "count_left", source_of("ADD(tally.left")),
         ("tally.right", "add_right", source_of("ADD(tally.right")),
         ("struct job.done", "finish", source_of("ADD(job->done")),
         ("struct job.failed", "fail", source_of("ADD(job->failed"))}
SYMBOLS = {("tally+0x0", "add_left", None), ("tally+0x8", "add_right", None),
           (None, "finish", None), (None, "fail", None)}


@unittest.skipUnless(platform.machine() == "x86_64", "plants samples on x86-64 code")
@needs("cc", "objdump", "objcopy", "readelf")
class Built(planted.PlantedCase):
    def setUp(self):
        self.here = self.folder / "tree"
        self.start_again()

    def start_again(self):
        shutil.rmtree(self.here, ignore_errors=True)
        shutil.copytree(SOURCES, self.here)

    def do(self, *commands):
        for command in commands:
            run(*shlex.split(command), cwd=self.here)

    def atomics(self, binary):
        """By function: the address of its first atomic instruction, and of the global in it."""
        listing = run("objdump", "-d", "--no-show-raw-insn", self.here / binary).stdout
        found = re.findall(r"<(\w+)>:\n(?:.+\n)*? +(\w+):\tlock [^#\n]*(?:# (\w+))?", listing)
        return {name: (int(ip, 16), int(data or "0", 16)) for name, ip, data in found}

    def record(self, sides, binaries=(("app", BASE),), more=""):
        """Each side is (instruction, address)."""
        maps = "".join(f"elf path={self.here / name} base={base:#x}\n" for name, base in binaries)
        return self.plant(maps + more + planted.BACKGROUND + "".join(
            planted.side(2 + number % 2, address, f"ip={ip:#x}")
            for number, (ip, address) in enumerate(sides)))

    def record_tally(self, program="app", whole=None, more=""):
        at = {name: (BASE + ip, BASE + data)
              for name, (ip, data) in self.atomics(whole or program).items()}
        return self.record([at["add_left"], at["add_right"], (at["finish"][0], planted.LINE),
                            (at["fail"][0], planted.LINE + 8)], [(program, BASE)], more)

    def names(self, data, *options):
        self.report = harness.report(data, *options)
        self.notes = " ".join(finding["advice_details"]["notes"] or ""
                              for finding in self.report["findings"])
        return {(access["field"], access["function"], access["source"])
                for line in self.report["lines"] for access in line["accesses"]}

    def fields(self, data):
        return {field for field, _, _ in self.names(data)}

    def archived(self, data):
        """The archive, with nothing left of the build."""
        packed = data.with_suffix(".tar.zst")
        self.assertNotIn("warning", harness.auxc2c("archive", "-i", data, "-o", packed).stderr)
        self.start_again()
        return packed

    def check(self, *commands, expected=NAMES, **how):
        with self.subTest(commands):
            self.start_again()
            self.do(*commands)
            data = self.record_tally(**how)
            self.assertEqual(self.names(data), expected)
            self.assertEqual(self.names(self.archived(data)), expected)
            if expected == NAMES:
                self.assertNotIn("debug information", self.notes)

    def assert_lacks(self, data, words):
        self.names(data)
        self.assertIn(words, self.notes)
        self.assertNotIn("with -g", self.notes)


class Linking(Built):
    DROPPING = f"{BUILD} -DDROPPED -ffunction-sections -Wl,--gc-sections"

    def test_lines_of_dropped_code(self):
        self.check(self.DROPPING)
        self.check(f"{self.DROPPING} -gdwarf-4")

    @needs("clang", "ld.lld", "ld.gold", "mold")
    def test_lines_of_dropped_code_from_other_linkers(self):
        self.do("clang -O2 -g -DDROPPED -ffunction-sections -c first.c tally.c")
        for linker in "lld", "gold", "mold":
            with self.subTest(linker):
                self.do(f"cc first.o tally.o -Wl,--gc-sections -fuse-ld={linker} -o app")
                self.assertEqual(self.names(self.record_tally()), NAMES)

    def test_compressed_sections(self):
        for method in "zlib", "zlib-gnu", "zstd":
            if method in run("ld", "--help").stdout:
                self.check(f"{BUILD} -Wl,--compress-debug-sections={method}")
            else:
                self.skipTest(f"the linker lacks {method}")

    def test_link_time_optimisation(self):
        self.check(f"{BUILD} -flto")

    def test_variable_without_a_symbol(self):
        self.check(f"{BUILD} -Wl,-x")

    def test_text_moved_to_huge_pages(self):
        self.do(BUILD)
        whole_text = f"map start={BASE + 0x1000:#x} time=5 exec=1 path="
        for path in "//anon", "/anon_hugepage", "/dev/hugepages/libhugetlbfs.tmp.a":
            with self.subTest(path):
                self.assertEqual(self.names(self.record_tally(more=f"{whole_text}{path}\n")), NAMES)
                self.assertEqual(self.report["warnings"], [])

    def test_code_in_the_place_of_a_library_is_not_the_library(self):
        self.do(BUILD, "cc -O2 -g -shared -fPIC tally.c -o libgone.so")
        at = self.atomics("libgone.so")
        data = self.record([(LIBRARY + at["finish"][0], planted.LINE),
                            (LIBRARY + at["fail"][0], planted.LINE + 8)],
                           [("app", BASE), ("libgone.so", LIBRARY)],
                           f"map start={LIBRARY + 0x1000:#x} time=5 exec=1\n")
        self.assertEqual(self.names(data), {(None, None, None)})


class SplitDwarf(Built):
    def test_relative_paths(self):
        self.check("mkdir obj bin",
                   *(f"cc {SPLIT} -fdebug-prefix-map={self.here}=. -c {name}.c -o obj/{name}.o"
                     for name in ("first", "tally")),
                   "cc obj/first.o obj/tally.o -o bin/app", program="bin/app")

    def test_a_tree_that_has_moved_and_symfs(self):
        self.do(f"cc {SPLIT} -fdebug-prefix-map={self.here}=/gone first.c tally.c -o app")
        data = self.record_tally()
        self.assertEqual(self.names(data), NAMES)
        self.do("mkdir away", "mv app-tally.dwo away", f"cp --parents {self.here}/app away")
        self.assertEqual(self.names(data, "--symfs", self.here / "away"), NAMES)

    @needs("clang")
    def test_inside_the_object_file(self):
        self.check("clang -O2 -g -gsplit-dwarf=single -c first.c tally.c",
                   "cc first.o tally.o -o app")

    def test_type_units_and_compression(self):
        for version in 4, 5:
            self.check(f"cc {SPLIT} -gdwarf-{version} -gz -fdebug-types-section -c first.c tally.c",
                       "cc first.o tally.o -o app")

    def check_package(self, compiler, packer):
        self.check(f"{compiler} {SPLIT} -c first.c tally.c", "cc first.o tally.o -o app",
                   f"{packer} first.dwo tally.dwo -o app.dwp", "rm first.dwo tally.dwo")

    @needs("dwp")
    def test_gnu_package(self):
        self.check_package("cc -gdwarf-4", "dwp")
        self.check_package("cc -gdwarf-4 -fdebug-types-section", "dwp")

    @needs("dwp")
    def test_places_of_a_package(self):
        self.do(f"cc {SPLIT} -gdwarf-4 first.c tally.c -o app", "dwp -e app -o packed",
                "rm app-first.dwo app-tally.dwo", "mkdir root",
                f"cp --parents {self.here}/app root")
        data = self.record_tally()
        for folder in self.here, "", f"/usr/lib/debug{self.here}":
            with self.subTest(folder):
                self.do(f"install -D packed root{folder}/app.dwp")
                self.assertEqual(self.names(data, "--symfs", self.here / "root"), NAMES)
                self.do(f"rm root{folder}/app.dwp")

    @needs("clang", "llvm-dwp")
    def test_standard_package(self):
        self.check_package("clang -gdwarf-5", "llvm-dwp")
        self.check_package("clang -gdwarf-5 -fsplit-dwarf-inlining -ffunction-sections", "llvm-dwp")

    def test_a_file_that_is_missing_stale_or_a_pipe(self):
        self.do(f"cc {SPLIT} -c first.c tally.c", "cc first.o tally.o -o app")
        data = self.record_tally()
        for change in f"cc {SPLIT} -Dleft=other -c tally.c", "rm tally.dwo", "mkfifo tally.dwo":
            with self.subTest(change):
                self.do(change)
                self.assert_lacks(data, "app needs tally.dwo (or app.dwp)")
                self.assertIn(("tally+0x8", "add_right", source_of("ADD(tally.right")),
                              self.names(data))
        done = harness.auxc2c("archive", "-i", data, "-o", self.here / "a.tar.zst")
        self.assertIn("is in tally.dwo, which was not found", done.stderr)


@needs("dwz")
class Supplements(Built):
    def shrink(self, flags):
        return BUILD, "cp app twin", f"dwz {flags} app twin"

    def test_both_standards_by_either_kind_of_path(self):
        for standard in "", "--dwarf-5":
            self.check(*self.shrink(f"{standard} -m common -M {self.here}/common"))
            self.check("mkdir shared", *self.shrink(f"{standard} -m shared/common -r"))

    def test_one_that_is_missing_or_of_another_build(self):
        for standard in "", "--dwarf-5":
            with self.subTest(standard):
                self.do(*self.shrink(f"{standard} -m common"))
                data = self.record_tally()
                for change in (("rm common",),
                               ("cc -O2 -g -Dleft=other tally.c -o one", "cp one two",
                                f"dwz {standard} -m common one two")):
                    self.do(*change)
                    self.assert_lacks(data, "app needs common, which was not found")
                    self.assertEqual(self.fields(data), {"tally+0x0", "tally+0x8", None})


class Stripping(Built):
    ONLY_SYMBOLS = (BUILD, "cp app whole", "objcopy --only-keep-debug app symbols",
                    "objcopy --strip-debug symbols", "objcopy --strip-all app")

    @needs("xz")
    def test_mini_debug_info(self):
        self.check(*self.ONLY_SYMBOLS, "xz symbols",
                   "objcopy --add-section .gnu_debugdata=symbols.xz app",
                   expected=SYMBOLS, whole="whole")
        self.assertIn("it was stripped", self.notes)

    def test_debug_file_with_only_symbols(self):
        self.check(*self.ONLY_SYMBOLS, "objcopy --add-gnu-debuglink=symbols app",
                   expected=SYMBOLS, whole="whole")
        self.assertIn("its debug file has only symbols", self.notes)

    def test_one_with_dwarf_is_preferred(self):
        self.check(*self.ONLY_SYMBOLS, "objcopy --add-gnu-debuglink=symbols app", "mkdir .debug",
                   "objcopy --only-keep-debug whole .debug/symbols", whole="whole")

    def test_what_is_missing_is_named(self):
        self.do(BUILD, "cp app whole", "objcopy --only-keep-debug app app.dbg")
        cases = {
            ("objcopy --strip-all whole app",): "it was stripped",
            ("objcopy --strip-debug whole app",): "it was stripped",
            ("objcopy --strip-all --add-gnu-debuglink=app.dbg whole app", "rm app.dbg"):
                "its debug file, app.dbg, was not found",
            ("objcopy -R .debug_abbrev whole app",): "cannot be read",
            (f"{BUILD} -g1",): "has lines but no types",
            (f"{BUILD} -g0",): "compiled without -g",
            ("cc -O2 -c tally.c", "cc -O2 -g first.c tally.o -o app"): "leaves out this file",
        }
        for commands, words in cases.items():
            with self.subTest(commands):
                self.do(*commands)
                self.assert_lacks(self.record_tally(whole="whole"), words)


@needs("c++")
class TwoBinaries(Built):
    BOTH = {"app": BASE, "libstats.so": LIBRARY}

    def build(self, library, program):
        self.do(f"{library} -O2 -shared -fPIC -DLIBRARY stats.cpp -o libstats.so",
                f"{program} -O2 stats.cpp libstats.so -o app")

    def record_variable(self, symbol, binary="app"):
        start = mapped.symbols(self.here / binary)[symbol][0] + self.BOTH[binary]
        at = self.atomics("app")
        return self.record([(BASE + at["add_left"][0], start),
                            (BASE + at["add_right"][0], start + 8)], self.BOTH.items())

    def record_pointers(self):
        at = self.atomics("app")
        return self.record([(BASE + at["add_to_argument"][0], planted.LINE),
                            (BASE + at["add_to_current"][0], planted.LINE + 8)], self.BOTH.items())

    @needs("clang++")
    def test_class_that_only_the_library_describes(self):
        self.build("clang++ -g", "clang++ -g -Xclang -fuse-ctor-homing")
        data = self.record_variable("own")
        self.assertEqual(self.fields(data), {"own.left", "own.right"})
        self.assertEqual(self.fields(self.record_pointers()),
                         {"app::Stats.left", "app::Stats.right"})
        self.assertEqual(self.fields(self.archived(data)), {"own.left", "own.right"})
        self.build("clang++", "clang++ -g -Xclang -fuse-ctor-homing")
        self.assert_lacks(self.record_variable("own"), "app::Stats is only declared in app")
        self.assert_lacks(self.record_pointers(), "app::Stats is only declared in app")

    @needs("clang++", "llvm-dwp")
    def test_class_in_a_type_unit_of_the_package_of_the_library(self):
        self.do(f"clang++ {SPLIT} -fdebug-types-section -fPIC -DLIBRARY -c stats.cpp",
                "c++ -shared stats.o -o libstats.so", "llvm-dwp stats.dwo -o libstats.so.dwp",
                "rm stats.dwo",
                "clang++ -O2 -g -Xclang -fuse-ctor-homing stats.cpp libstats.so -o app")
        self.assertEqual(self.fields(self.record_variable("own")), {"own.left", "own.right"})

    def test_variable_that_only_the_other_binary_describes(self):
        # The first is copied into the program; the second stays in a library without DWARF.
        for library, program, home in (("c++ -g", "c++", "app"),
                                       ("c++", "c++ -g -fPIC", "libstats.so")):
            with self.subTest(home):
                self.build(library, program)
                self.assertEqual(self.fields(self.record_variable("_ZN3app6sharedE", home)),
                                 {"app::shared.left", "app::shared.right"})

    def check_stub(self, flags, stub):
        self.do(f"c++ -O2 stats.cpp libstats.so {flags} -o app")
        listing = run("objdump", "-d", self.here / "app").stdout
        address = BASE + int(re.search(rf"(\w+) <_ZN3app8describeEl{stub}>:", listing)[1], 16)
        data = self.record([(address, planted.LINE), (address, planted.LINE + 8)])
        self.assertEqual(self.names(data), {(None, "app::describe@plt", None)})
        self.assertIn("app::describe@plt",
                      harness.auxc2c("script", "-i", data, "-F", "ip,sym").stdout)

    def test_stubs_keep_their_ending(self):
        self.build("c++", "c++")
        for flags in "", "-fcf-protection -Wl,-z,ibtplt":
            self.check_stub(flags, "@plt")

    @needs("mold")
    def test_stubs_of_mold(self):
        self.build("c++", "c++")
        self.check_stub("-fuse-ld=mold", r"\$plt")


class Namesakes(Built):
    def check_pair(self, commands, expected):
        with self.subTest(commands):
            self.start_again()
            (self.here / "main.c").write_text("int main(void) { return 0; }\n")
            self.do(*commands)
            at = self.atomics("app")
            data = self.record([(BASE + at[name][0], BASE + at[name][1])
                                for name in ("add_left", "add_right")])
            self.assertEqual({function: field for field, function, _ in self.names(data)},
                             dict(zip(("add_left", "add_right"), expected)))
            finding, = self.report["findings"]
            self.assertEqual(finding["name"], " + ".join(sorted(expected)))
            # Where both come from one line of source, one edit serves.
            for name in expected["#" in expected[0]:]:
                self.assertIn(name, finding["advice"])

    def in_files(self, left, right, flags="-g", link=""):
        return ("mkdir rx tx", f"cp namesake.c {left}", f"cp namesake.c {right}",
                f"cc -O2 {flags} -DNAME=add_left -c {left} -o left.o",
                f"cc -O2 {flags} -DNAME=add_right -c {right} -o right.o",
                f"cc -O2 {flags} {link} main.c left.o right.o -o app")

    def test_in_two_files(self):
        for flags, link in ("-g", ""), ("-g0", ""), ("-g", "-Wl,-x"), ("-g -flto", "-rdynamic"):
            self.check_pair(self.in_files("rx.c", "tx.c", flags, link),
                            ("rx.c:count", "tx.c:count"))

    def test_in_files_of_one_name(self):
        self.check_pair(self.in_files("rx/a.c", "tx/a.c"), ("rx/a.c:count", "tx/a.c:count"))
        self.check_pair(self.in_files("a.c", "a.c"), ("a.c:count#1", "a.c:count#2"))

    @needs("clang")
    def test_in_two_functions(self):
        for compiler in "cc", "clang":
            self.check_pair([f"{compiler} -O2 -g -DLOCAL namesake.c main.c -o app"],
                            ("add_left()::count", "add_right()::count"))

    def test_in_two_libraries(self):
        self.do(BUILD, *(f"cc -O2 -g -shared -fPIC -DNAME=add namesake.c -o {name}"
                         for name in ("librx.so", "libtx.so")))
        ip, count = self.atomics("librx.so")["add"]
        bases = {"librx.so": LIBRARY, "libtx.so": LIBRARY + (1 << 24)}
        data = self.record([(base + ip, base + count) for base in bases.values() for _ in range(2)],
                           [("app", BASE), *bases.items()])
        self.assertEqual(self.fields(data), {"librx.so:count", "libtx.so:count"})
        self.assertEqual(len(self.report["findings"]), 2)


class Damage(Built):
    def check_damaged(self, name, sections):
        """AUXC2C_DAMAGE_ROUNDS is for a longer search."""
        data, path = self.record_tally(), self.here / name
        whole, chance = path.read_bytes(), random.Random(name)
        places = re.findall(rf"\.(?:{sections})\S* +PROGBITS +\w+ (\w+) (\w+)",
                            run("readelf", "-SW", path).stdout)
        self.assertTrue(places)
        for number in range(int(os.environ.get("AUXC2C_DAMAGE_ROUNDS", 12))):
            offset, size = (int(word, 16) for word in places[number % len(places)])
            image = bytearray(whole)
            for _ in range(3):
                image[offset + chance.randrange(size)] = chance.choice((0, 1, 0x7F, 0x80, 0xFF))
            path.write_bytes(image)
            os.utime(path, (1, 1))
            self.assertTrue(self.names(data))

    @needs("dwp")
    def test_package(self):
        self.do(f"cc {SPLIT} -gdwarf-4 -fdebug-types-section -c first.c tally.c",
                "cc first.o tally.o -o app", "dwp -e app", "rm first.dwo tally.dwo")
        self.check_damaged("app.dwp", "debug_")

    @needs("dwz")
    def test_lines_abbreviations_and_link(self):
        self.do(BUILD, "cp app twin", "dwz --dwarf-5 -m common app twin")
        self.check_damaged("app", "debug_line |debug_abbrev|debug_sup")

    def test_a_section_that_claims_to_unpack_to_a_terabyte(self):
        self.do(f"{BUILD} -gz")
        data, image = self.record_tally(), bytearray((self.here / "app").read_bytes())
        offset = re.search(r"\.debug_info +PROGBITS +\w+ (\w+)",
                           run("readelf", "-SW", self.here / "app").stdout)[1]
        struct.pack_into("<Q", image, int(offset, 16) + 8, 1 << 40)
        (self.here / "app").write_bytes(image)
        os.utime(self.here / "app", (1, 1))
        self.assert_lacks(data, "cannot be read")


if __name__ == "__main__":
    harness.main()
