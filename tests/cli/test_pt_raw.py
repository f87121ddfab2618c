"""Bare Intel PT streams with their code given on the command line: --raw-pt."""
import json
import struct

from harness import SHARED, auxc2c, main, needs_shared
from pt_traces import (MODE_64, OVERFLOW, PSB, TIP_PGD, BareTraceCase, fup, script, start, with_ip,
                       words)

HELLO = start(0) + TIP_PGD + with_ip(0x11, 27) + TIP_PGD
HELLO_OFFSETS = [0, 5, 10, 20, 25, 27, 32, 37]
MWAIT, PWRE = b"\x02\xc2\x20" + bytes(7), b"\x02\x22\x80\x21"
EXSTOP, EXSTOP_WITH_FUP, PWRX = b"\x02\x62", b"\x02\xe2", b"\x02\xa2\x22\x01" + bytes(3)


class Raw(BareTraceCase):
    def file(self, content, name="trace.pt"):
        (self.folder / name).write_bytes(content)
        return self.folder / name

    def offsets(self, trace, *options):
        return [row[-1] if "error" in row else int(row[0], 16) - self.BASE
                for row in script(self.file(trace), "i1ie", "ip", "--raw-pt", *options)]

    def events(self, trace):
        rows = script(self.file(trace), "pe", "event,ip", "--raw-pt", "--elf", self.program)
        return [row[-1] if "error" in row else f"{row[0]}{int(row[1], 16) & 0xfff}"
                for row in rows if row[0] != "psb:"]

    def test_an_elf_file_gives_code_and_names(self):
        self.assertEqual(self.offsets(HELLO, "--elf", self.program), HELLO_OFFSETS)
        rows = script(self.file(HELLO), "i1i", "ip,sym,symoff", "--raw-pt", "--elf", self.program)
        self.assertEqual(rows[1], ["401005", "_start+0x5"])

    @needs_shared
    def test_a_real_trace(self):
        trace = (SHARED / "traces/pt/dynamorio/pt.bin").read_bytes()
        found = self.offsets(trace, "--elf", self.program)
        self.assertEqual([offset for offset in found if isinstance(offset, int)], HELLO_OFFSETS)

    def test_a_base_is_that_of_the_lowest_segment(self):
        found = self.offsets(start(0x10000 + 27) + TIP_PGD, f"--elf={self.program}:0x410000")
        self.assertEqual(found, [0x10000 + offset for offset in (27, 32, 37)])

    def test_bare_code_whole_in_part_and_one_over_another(self):
        code = self.file(self.program.read_bytes()[0x1000:0x1100], "code:1")
        nops = self.file(b"\x90" * 5, "nops")
        self.assertEqual(self.offsets(HELLO, "--raw", f"{code}:0x401000"), HELLO_OFFSETS)
        self.assertEqual(self.offsets(HELLO, "--raw", f"{self.program}:0x1000-0x1020:0x401000"),
                         [0, 5, 10, 20, 25, 27, "instruction"])
        self.assertEqual(self.offsets(HELLO, "--elf", self.program, "--raw", f"{nops}:0x401005"),
                         [0, 5, 6, 7, 8, 9, *HELLO_OFFSETS[2:]])

    def test_a_long_trace_from_a_file_or_a_pipe(self):
        segment = PSB[:16] + MODE_64 + fup(0x97) + PSB[16:] + b"\xfe" * 100 + bytes(9_000)
        trace = b"junk" + segment * 70 + b"\x04" + TIP_PGD
        options = "--raw-pt", "--elf", self.program, "--itrace=be", "-F", "ip"
        from_file = auxc2c("script", "-i", self.file(trace), *options).stdout
        self.assertEqual(words(from_file), [["40109a"]] * (70 * 600) + [["40109c"]])
        with self.file(trace).open("rb") as source:
            from_pipe = auxc2c("script", "-i", "-", "-j1", *options, stdin=source).stdout
        self.assertEqual(from_pipe, from_file)
        listed = [row for row in words(auxc2c("dump", "-i", self.file(trace), "--raw-pt").stdout)
                  if row[-1] == "PSB"]
        self.assertEqual([int(row[1][:-1], 16) for row in listed],
                         [4 + index * len(segment) for index in range(70)])

    def test_a_tick_of_the_tsc_is_shown_as_a_nanosecond(self):
        tsc = b"\x19" + struct.pack("<Q", 5_000_000_123)[:7]
        trace = PSB[:16] + tsc + MODE_64 + fup(37) + PSB[16:]
        self.assertEqual(script(self.file(trace + TIP_PGD), "i1i", "time,ip", "--ns", "--raw-pt",
                                "--elf", self.program), [["5.000000123:", "401025"]])

    def test_a_report_on_one_stream_is_no_all_clear(self):
        trace = self.file(start(0x90) + b"\xfe" * 100 + b"\x04" + TIP_PGD)
        done = auxc2c("report", "--json", "-i", trace, "--raw-pt", "--elf", self.program)
        found = json.loads(done.stdout)
        self.assertEqual((found["totals"]["samples"], found["conclusive"]), (601, False))

    def test_errata_go_by_the_cpu_given(self):
        vm_entry = start(0xf0) + fup(0xf0) + TIP_PGD
        self.assertEqual(self.offsets(vm_entry, "--elf", self.program), [])
        for cpu in "6/94/3", "6/173", "19/1":
            self.assertEqual(self.offsets(vm_entry, "--elf", self.program, "--pt-cpu", cpu), [0xf0])

    def test_a_sleep_is_told_in_order_and_at_its_place(self):
        trace = start(0) + MWAIT + PWRE + EXSTOP_WITH_FUP + fup(10) + PWRE + PWRX + TIP_PGD
        self.assertEqual(self.events(trace),
                         ["mwait:10", "pwre:10", "exstop:10", "pwre:10", "pwrx:10"])

    def test_a_sleep_outside_the_trace_takes_no_later_fup(self):
        trace = start(27) + TIP_PGD + MWAIT + PWRE + EXSTOP + PWRX
        trace += with_ip(0x11, 0) + fup(10) + TIP_PGD
        self.assertEqual(self.events(trace), ["mwait:0", "pwre:0", "exstop:0", "pwrx:0"])
        self.assertEqual(self.offsets(trace, "--elf", self.program), [27, 32, 37, 0, 5])

    def test_an_overflow_ends_a_sleep(self):
        self.assertEqual(self.events(PSB + MWAIT + PWRE + EXSTOP_WITH_FUP + OVERFLOW),
                         ["mwait:0", "pwre:0", "exstop:0", "packet"])

    def test_mistakes_are_explained(self):
        trace, empty = self.file(HELLO), self.file(b"", "empty")
        for options, message in (
                ((trace,), "--raw-pt"),
                ((trace, "--elf", self.program), "add --raw-pt"),
                ((self.write(HELLO), "--raw-pt"), "leave out --raw-pt"),
                ((self.program, "--raw-pt"), "no PSB"),
                ((empty, "--raw-pt"), "empty"),
                ((trace, "--raw-pt", "--elf", trace), "not an ELF file"),
                ((trace, "--raw-pt", "--elf", self.folder / "none"), "none: cannot open"),
                ((trace, "--raw-pt", "--elf", self.folder), "regular file"),
                ((trace, "--raw-pt", "--raw", trace), "say where the code was"),
                ((trace, "--raw-pt", "--raw", f"{trace}:0xg"), "is no number"),
                ((trace, "--raw-pt", "--raw", f"{trace}:999:0x1000"), "holds no bytes"),
                ((trace, "--raw-pt", "--raw", f"{trace}:0xffffffffffffffff"), "beyond the last"),
                ((trace, "--raw-pt", "--pt-cpu", "6"), "FAMILY/MODEL")):
            with self.subTest(options):
                self.assertIn(message, auxc2c("script", "-i", *options, status=2).stderr)

    def test_missing_code_is_explained(self):
        self.assertIn("--elf", auxc2c("script", "-i", self.file(HELLO), "--raw-pt").stderr)


if __name__ == "__main__":
    main()
