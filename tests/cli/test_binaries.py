"""How binaries, debug files and kernel symbols are found, checked against binutils."""
import functools
import http.server
import os
import re
import resource
import shutil
import struct
import threading
import unittest

import harness
import mapped
from harness import needs, run
from mapped import BASE, KERNEL, build_id, mapping, segments, symbols, write


@needs("cc", "readelf", "objcopy", "objdump")
class Programs(mapped.Case):
    def setUp(self):
        super().setUp()
        self.built = self.compile("placed.c", "-fPIE", "-pie", "-Wl,--build-id")
        self.tally = symbols(self.built)["tally"][0]
        self.program = self.here / "bin" / "server"
        self.program.parent.mkdir()
        self.data = write(self.here / "perf.data", segments(self.built, self.program))

    def assert_found(self, *options, more=""):
        answers = self.ask(self.data, [("symbol", BASE + self.tally + 8),
                                       ("image", BASE + self.tally)], *options)
        self.assertEqual(answers, ["tally+8/16", f"{self.tally:#x} dwarf{more}"])
        self.assertEqual(self.warnings, "")

    def check_every_segment(self, program, base=BASE):
        known = symbols(program)
        names = ["bump", "constant", "tally", "zeroed"]
        questions = [("symbol", base + sum(known[name]) - 1) for name in names]
        expected = [f"{name}+{known[name][1] - 1}/{known[name][1]}" for name in names]
        for with_data in (True, False):
            with self.subTest(program=program.name, with_data=with_data):
                data = write(self.data, segments(program, data=with_data, base=base))
                self.assertEqual(self.ask(data, questions + [("image", base + (64 << 20))]),
                                 expected + ["-"])

    def test_every_segment_with_and_without_data_mappings(self):
        self.check_every_segment(self.built)
        self.check_every_segment(self.compile("placed.c", "-no-pie"), 0)
        self.check_every_segment(self.compile("placed.c", "-fPIE", "-pie", "-Wl,-z,noseparate-code"))

    @needs("mold")
    def test_segments_that_share_file_pages(self):
        self.check_every_segment(self.compile("placed.c", "-fPIE", "-pie", "-fuse-ld=mold"))

    @needs("aarch64-linux-gnu-gcc")
    def test_another_architecture(self):
        self.check_every_segment(self.compile("placed.c", "-fPIE", "-pie", name="arm",
                                              compiler="aarch64-linux-gnu-gcc"))

    def test_stripped_code_has_bounds_bytes_and_plt_names(self):
        run("objcopy", "--strip-all", self.built, self.program)
        start, size = symbols(self.built)["bump"]
        plt = int(re.search(r"(\w+) <strtol@plt>:", run("objdump", "-d", self.built).stdout)[1], 16)
        answers = self.ask(self.data, [("symbol", BASE + start), ("bounds", BASE + start + 5),
                                       ("code", BASE + start), ("symbol", BASE + plt)])
        self.assertEqual(answers, ["-", f"{start:#x} {start + size:#x}",
                                   self.built.read_bytes()[start:start + 8].hex(), "strtol@plt+0/16"])

    def test_missing_and_rebuilt_binaries_are_not_used(self):
        self.assertEqual(self.ask(self.data, [("symbol", BASE + self.tally)]), ["-"])
        self.assertIn(f"{self.program} was not found", self.warnings)
        shutil.copy(self.compile("placed.c", "-DFIELD=other", "-O1"), self.program)
        self.assertEqual(self.ask(self.data, [("symbol", BASE + self.tally)]), ["-"])
        self.assertIn("build-id differs", self.warnings)

    def test_a_newer_file_that_cannot_be_checked_is_not_used(self):
        os.utime(write(self.data, mapping(self.put(self.program), BASE, 1 << 16)), (1, 1))
        self.assertEqual(self.ask(self.data, [("symbol", BASE + self.tally)]), ["-"])
        self.assertIn("newer than the recording", self.warnings)
        self.data.touch()
        self.assertNotEqual(self.ask(self.data, [("symbol", BASE + self.tally)]), ["-"])

    def test_a_mapping_that_was_found_late_holds_from_its_true_time(self):
        second, path = 10**9, self.put(self.program)
        body = struct.pack("<IIQQQIIQQII", mapped.PID, mapped.PID, BASE, 1 << 16, 0, 8, 1, 5,
                           1 << 63 | 2 * second, 5, 2) + f"{path}\0".encode()
        write(self.data, mapped.record(10, 2, mapped.PID, 9 * second, body))
        before, after = self.ask(self.data, [("code", BASE, second), ("code", BASE, 3 * second)])
        self.assertEqual((before.startswith("7f454c46"), after.startswith("7f454c46")),
                         (False, True))

    def put(self, path, source=None):
        path.parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(source or self.built, path)

    def test_symfs_by_path_and_by_build_id(self):
        self.put(self.here / "one" / self.program.relative_to("/"))
        self.assert_found("symfs", self.here / "one")
        self.put(self.here / "two/a/b/renamed")
        (self.here / "two/a/loop").symlink_to(self.here / "two")
        self.assert_found("symfs", self.here / "two")

    def test_beside_the_recording(self):
        self.put(self.here / "server")
        self.assert_found()

    @needs("perf")
    def test_the_cache_that_perf_keeps(self):
        run("perf", "buildid-cache", "--add", self.put(self.here / "copy"), env=self.environment)
        self.assert_found()

    def split(self, source):
        debug = self.here / "server.dbg"
        run("objcopy", "--only-keep-debug", source, debug)
        run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", source, self.program)
        return debug

    def test_separate_debug_files(self):
        debug, identity = self.split(self.built), build_id(self.built)
        self.put(self.here / f"root/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug", debug)
        self.assert_found("symfs", self.here / "root")
        self.put(self.here / "elsewhere/any/name", debug)
        self.assert_found("symfs", self.here / "elsewhere")
        self.put(self.here / "bin/.debug/server.dbg", debug)
        self.assert_found()
        self.program.unlink()
        self.assertEqual(self.ask(self.data, [("symbol", BASE + self.tally)], "symfs", self.here / "root"),
                         ["tally+0/16"])
        self.assertIn("only its debug file", self.warnings)

    def test_debuglink_without_a_build_id_goes_by_checksum(self):
        built = self.compile("placed.c", "-fPIE", "-pie", "-Wl,--build-id=none")
        self.tally = symbols(built)["tally"][0]
        beside = self.put(self.here / "bin/server.dbg", self.split(built))
        write(self.data, segments(self.program))
        self.assert_found()
        beside.write_bytes(beside.read_bytes() + b"changed")
        self.assertEqual(self.ask(self.data, [("image", BASE + self.tally)]), [f"{self.tally:#x}"])

    @needs("dwz")
    def test_dwz_alternate_file_is_found_and_archived(self):
        common = self.here / "common.debug"
        run("dwz", "-m", common, self.put(self.program), self.put(self.here / "twin"))
        self.assert_found(more=" alternate")
        harness.auxc2c("archive", "-i", self.data, "-o", self.here / "a.tar.zst", env=self.environment)
        common.unlink()
        self.program.unlink()
        self.data = self.here / "a.tar.zst"
        self.assert_found(more=" alternate")

    def test_more_binaries_than_file_descriptors(self):
        self.put(self.program)
        text = symbols(self.built)["bump"][0]
        records = b""
        for i in range(200):
            (self.here / str(i)).symlink_to(self.program)
            records += mapping(self.here / str(i), BASE + (i << 24), 1 << 16)
        questions = "".join(f"image {mapped.PID} 1 {BASE + (i << 24) + text}\n" for i in range(200))
        done = harness.tool("ask_machine", write(self.data, records), input=questions,
                            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
        self.assertEqual(done.stdout.splitlines(), [f"{text:#x} dwarf"] * 200)

    def test_debuginfod_only_when_asked(self):
        served = self.here / "served" / "buildid" / build_id(self.built)
        self.put(served / "debuginfo", self.split(self.built))
        self.program.rename(served / "executable")
        asked = []

        class Handler(http.server.SimpleHTTPRequestHandler):
            def log_message(self, *_):
                asked.append(self.path)

        handler = functools.partial(Handler, directory=self.here / "served")
        with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.02,)).start()
            try:
                self.assertEqual(self.ask(self.data, [("symbol", BASE + self.tally)]), ["-"])
                self.assertEqual(asked, [])
                self.environment |= {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
                                     "DEBUGINFOD_CACHE_PATH": str(self.here / "downloads"),
                                     "no_proxy": "127.0.0.1"}
                self.assert_found()
                self.assertEqual(len(asked), 2)
            finally:
                server.shutdown()

    def test_a_build_id_that_is_longer_than_a_recording_holds(self):
        whole = bytes(range(1, 33)).hex()
        built = self.compile("placed.c", "-fPIE", "-pie", f"-Wl,--build-id=0x{whole}")
        debug = self.split(built)
        write(self.data, segments(built, self.program))
        self.put(self.here / "served" / "buildid" / whole / "debuginfo", debug)
        self.put(self.here / "root/usr/lib/debug/.build-id" / whole[:2] / f"{whole[2:]}.debug", debug)
        self.assert_found("symfs", self.here / "root")
        self.environment |= {"DEBUGINFOD_URLS": (self.here / "served").as_uri(),
                             "DEBUGINFOD_CACHE_PATH": str(self.here / "downloads")}
        self.assert_found()


TEXT = 0xFFFFFFFF81000000
SLID = TEXT + 0x1E00000
MODULE = 0xFFFFFFFFC0100000


def kallsyms(text):
    return (f"0000000000001000 A per_cpu_thing\n{text:x} T _text\n{text:x} T startup\n\n"
            f"{text + 0x100:x} t schedule\n{text + 0x800:x} T _etext\n{text + 0x4000:x} D jiffies\n"
            f"{text + 0x4040:x} B _end\n{MODULE:x} t probe\t[driver]\n{MODULE + 64:x} d state\t[driver]\n")


@needs("cc", "readelf")
class Kernel(mapped.Case):
    def recording(self, identity="ab" * 20, more=b""):
        return write(self.here / "perf.data",
                     mapping("[kernel.kallsyms]_text", SLID, 0x800, SLID, identity=identity, pid=KERNEL)
                     + mapping("/lib/modules/driver.ko", MODULE, 4096, pid=KERNEL) + more)

    QUESTIONS = [("symbol", a) for a in (SLID + 0x108, SLID + 0x4008, MODULE + 1, SLID + 0x900,
                                         SLID + 0x5000, 0xFFFF888000000000)]
    ANSWERS = ["schedule+8/1792", "jiffies+8/64", "probe+1/64", "-", "-", "-"]

    def test_kallsyms_as_another_system_saved_it(self):
        path = self.here / "kallsyms"
        path.write_bytes(b"\xef\xbb\xbf" + kallsyms(SLID).replace("\n", "\r\n").encode())
        self.assertEqual(self.ask(self.recording(), self.QUESTIONS, "kallsyms", path), self.ANSWERS)
        path.write_text(kallsyms(SLID), encoding="utf-16")
        self.ask(self.recording(), self.QUESTIONS, "kallsyms", path)
        self.assertIn("UTF-16", self.warnings)

    def test_kallsyms_of_another_boot_is_moved_and_loses_its_modules(self):
        path = self.here / ".debug/[kernel.kallsyms]" / ("ab" * 20) / "kallsyms"
        path.parent.mkdir(parents=True)
        path.write_text(kallsyms(TEXT))
        self.assertEqual(self.ask(self.recording(), self.QUESTIONS), self.ANSWERS[:2] + ["-"] * 4)

    def test_kallsyms_from_a_pipe_can_be_read_twice(self):
        packed = self.here / "k.tar.zst"
        for name in "-", "/dev/stdin":
            harness.auxc2c("archive", "-i", self.recording(), "--kallsyms", name, "-o", packed,
                           input=kallsyms(SLID))
            self.assertEqual(self.ask(packed, self.QUESTIONS), self.ANSWERS)

    def test_vmlinux_from_a_pipe(self):
        vmlinux = self.compile("placed.c", "-fPIE", "-pie", "-Wl,--build-id,--defsym=_text=main")
        data, packed = self.recording(build_id(vmlinux)), self.here / "k.tar.zst"
        harness.auxc2c("archive", "-i", data, "--vmlinux", "-", "-o", packed, text=False,
                       input=vmlinux.read_bytes())
        known = symbols(vmlinux)
        self.assertEqual(self.ask(packed, [("symbol", SLID + known["tally"][0] - known["main"][0])]),
                         ["tally+0/16"])

    def test_kallsyms_travels_in_an_archive(self):
        path, packed = self.here / "kallsyms", self.here / "k.tar.zst"
        path.write_text(kallsyms(SLID))
        harness.auxc2c("archive", "-i", self.recording(), "--kallsyms", path, "-o", packed)
        self.assertEqual(self.ask(packed, self.QUESTIONS), self.ANSWERS)

    def test_absent_or_hidden_symbols_are_explained(self):
        self.assertEqual(self.ask(self.recording(), self.QUESTIONS), ["-"] * 6)
        self.assertIn("--kallsyms", self.warnings)
        (self.here / "hidden").write_text("0000000000000000 T _text\n")
        self.ask(self.recording(), self.QUESTIONS, "kallsyms", self.here / "hidden")
        self.assertIn("no symbol has an address", self.warnings)

    def test_vmlinux_under_kaslr_with_changed_code(self):
        vmlinux = self.compile("placed.c", "-fPIE", "-pie", "-Wl,--build-id,--defsym=_text=main")
        known = symbols(vmlinux)
        start = known["main"][0]
        tally = SLID + known["tally"][0] - start
        code = vmlinux.read_bytes()[start:start + 8]
        poke = mapped.record(20, 1, 0, 500, struct.pack("<QHH", SLID + 1, 2, 2) + b"\x11\x22\x33\x44")
        data = self.recording(build_id(vmlinux), poke)
        answers = self.ask(data, [("symbol", tally + 8), ("image", tally), ("code", SLID, 400),
                                  ("code", SLID, 600)], "vmlinux", vmlinux)
        self.assertEqual(answers, ["tally+8/16", f"{known['tally'][0]:#x} dwarf",
                                   (code[:1] + b"\x11\x22" + code[3:]).hex(),
                                   (code[:1] + b"\x33\x44" + code[3:]).hex()])
        self.assertEqual(self.ask(self.recording(), [("symbol", tally)], "vmlinux", vmlinux), ["-"])
        self.assertIn("build-id differs", self.warnings)

    def test_symbols_made_at_run_time(self):
        def made(time, removed):
            body = struct.pack("<QIHH", MODULE + 8192, 32, 1, removed) + b"bpf_prog\0"
            return mapped.record(17, 1, 0, time, body)
        data = self.recording(more=made(100, 0) + made(200, 1))
        self.assertEqual(self.ask(data, [("symbol", MODULE + 8200, t) for t in (50, 150, 250)]),
                         ["-", "bpf_prog+8/32", "-"])


if __name__ == "__main__":
    harness.main()
