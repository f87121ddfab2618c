"""The call tree of a trace, through script --perfetto and in the viewer."""
import json
import os
import re
import struct
import unittest
from pathlib import Path

import scenes
from call_trees import LEAVES, calls_of, outline, shapes, sharing
from harness import ROOT, SHARED, auxc2c, main, needs, needs_library, needs_shared, run
from pt_traces import (BARE_BASE, MODE_64, OVERFLOW, PSB, TIP_PGD, PtCase, fup, script, start, tip,
                       why_no_pt, with_ip)
from terminal import Terminal

# Where scripts/setup_speedscope puts it.
SPEEDSCOPE = Path(os.environ.get("AUXC2C_TEST_CACHE", Path.home() / ".cache/auxc2c-tests"),
                  "speedscope/node_modules/speedscope")
JUNO = SHARED / "traces/coresight/opencsd/etm/juno_r1_1"
SKYLAKE = SHARED / "traces/pt/perf.data.intel_pt-4.14"
OWN = re.compile(r"main|outer|inner|leaf|hands_on|descend|asks_kernel|getppid|\w+_jump|jumps_out|"
                 r"throws|catches")
SHAPES = ["main <", ".outer <", "..inner <", "...leaf", ".hands_on", ".leaf >", ".descend",
          "..descend", "...descend", "....descend", ".asks_kernel", "..getppid", ".sets_jump",
          "..jumps_out", "..leaf", ".catches", "..throws", "..leaf"] + [".leaf"] * LEAVES


def only_thread(path, *words):
    calls, = calls_of(path, *words).values()
    return calls


def own(calls):
    return outline(call for call in calls if OWN.fullmatch(call.name))


class Stepped(PtCase):
    def test_every_way_into_and_out_of_a_function(self):
        for name in ("timed", "untimed", "moving", "kernel"):
            with self.subTest(name):
                calls = only_thread(shapes()[name])
                self.assert_same(own(calls), SHAPES)
                self.assertEqual([call.name for call in calls if "@plt" in call.name], [])
                self.assertIn("...[system call]", outline(calls))
                self.assertEqual(any(call.name == "[interrupt]" for call in calls),
                                 name in ("moving", "kernel"))
                self.assertEqual({call.name for call in calls if call.category == "gap"},
                                 {"[gap: No code for the kernel]"} if name == "kernel" else set())

    def test_a_stripped_program_has_the_same_shape(self):
        named, program = only_thread(shapes()["timed"]), shapes()["program"]
        copy = self.folder / program.relative_to("/")
        copy.parent.mkdir(parents=True)
        run("strip", program, "-o", copy)
        self.addCleanup(program.rename(program.with_name("hidden")).rename, program)
        stripped = only_thread(shapes()["timed"], "--symfs", self.folder)
        self.assertRegex(stripped[0].name, r"^call_shapes\+0x[0-9a-f]+$")
        self.assert_same([call.depth for call in stripped[-LEAVES - 2:]],
                         [call.depth for call in named[-LEAVES - 2:]])
        self.assertEqual(outline(stripped)[:12],
                         [line.replace(call.name, other.name) for line, call, other
                          in zip(outline(named), named, stripped[:12])])

    def test_no_call_goes_on_through_lost_trace(self):
        path = shapes()["lossy"]
        errors = [row for row in script(path, "e", "ip") if "error" in row]
        gaps = [call for call in only_thread(path) if call.category == "gap"]
        self.assertGreater(len(errors), 2)
        self.assertEqual([(call.depth, call.name) for call in gaps],
                         [(0, f"[gap: {' '.join(row).partition(': ')[2]}]") for row in errors])

    def test_times_lie_between_the_timestamps_around_them(self):
        path = shapes()["timed"]
        rows = script(path, "b", "time,flags,addr,sym", "--ns")
        stamps = [int(row[0].rstrip(":").replace(".", "")) for row in rows]
        called = [at for at, row in enumerate(rows) if row[1] == "call" and row[-1] == "leaf"]
        leaves = [call for call in only_thread(path) if call.name == "leaf"]
        later = dict(zip(sorted(set(stamps)), sorted(set(stamps))[1:]))
        for at, call in list(zip(called[-LEAVES:], leaves[-LEAVES:]))[:-100]:
            self.assertTrue(stamps[at] <= stamps[0] + call.start < later[stamps[at]], call)

    def test_threads_that_share_a_cpu_are_off_it_in_turn(self):
        first, second = calls_of(sharing()["one_cpu"]).values()
        away = [call for call in first if call.name == "[off CPU]"]
        work = [call for call in second if call.category == "call"]
        self.assertGreater(len(away), 2)
        self.assertIn("count_apples", [call.name for call in work])
        for call in work:
            self.assertTrue(any(pause.start <= call.start <= pause.end for pause in away), call)

    def test_filters(self):
        path = sharing()["two_cpus"]
        threads = calls_of(path)
        tid = max(threads)
        self.assertEqual(calls_of(path, "--tid", tid), {tid: threads[tid]})
        self.assertEqual(calls_of(path, "--comms", "other"), {})
        whole = only_thread(shapes()["timed"])
        text = auxc2c("script", "-i", shapes()["timed"], "--perfetto", "-").stdout
        origin = int(json.loads(text)["otherData"]["start"].replace(".", ""))
        first, last = (f"{(origin + time) // 10**9}.{(origin + time) % 10**9:09}"
                       for time in (whole[-300].start, whole[-200].start - 1))
        part = only_thread(shapes()["timed"], "--time", f"{first},{last}")
        self.assertEqual(outline(part), ["main <"] + [".leaf"] * 100)
        self.assertEqual(part[2:-1], whole[-299:-201])

    def test_what_cannot_be_written(self):
        out, path = self.folder / "calls.json", shapes()["timed"]
        for words, message in (((scenes.server(self.folder),), "needs an Intel PT or CoreSight"),
                               ((path, "-S", "leaf"), "whole threads"),
                               ((shapes()["untimed"], "--time", "1,"), "no timestamps")):
            done = auxc2c("script", "--perfetto", out, "-i", *words, status=2)
            self.assertIn(message, done.stderr)
            self.assertFalse(out.exists())
        before = path.read_bytes()
        auxc2c("script", "-i", path, "--perfetto", path, status=2)
        self.assertEqual(path.read_bytes(), before)

    @needs("node")
    @unittest.skipUnless(SPEEDSCOPE.is_dir(), "no speedscope")
    def test_speedscope_reads_the_same_calls(self):
        out = self.folder / "speedscope.json"
        real = [SKYLAKE, JUNO] if SHARED.is_dir() else []
        for path in (shapes()["lossy"], shapes()["untimed"], sharing()["one_cpu"], *real):
            with self.subTest(path.name):
                auxc2c("script", "-i", path, "--perfetto", out)
                theirs = json.loads(
                    run("node", ROOT / "tests/support/speedscope.js", SPEEDSCOPE, out).stdout)
                ours = calls_of(path)
                self.assertEqual(len(theirs), len(ours))
                for name, calls in theirs.items():
                    thread = ours[int(re.search(r"tid (\d+)", name)[1])]
                    first = thread[0].start  # speedscope starts each thread at 0
                    self.assert_same([tuple(call) for call in calls],
                                     [(call.depth, call.name, call.start - first, call.end - first)
                                      for call in thread])


def resume(offset):
    return with_ip(0x11, offset)


def kernel_tip(offset):
    return b"\xcd" + struct.pack("<Q", Bare.KERNEL + offset)


class Bare(PtCase):
    """Packets for the code of call_paths.s, whose functions are 16 bytes apart."""

    KERNEL = 0xffffffff81001000
    TAKEN, NOT_TAKEN = b"\x06", b"\x04"

    def calls(self, trace, has_symbols=True):
        program = self.compile("call_paths.s", "-nostdlib", "-static", "-no-pie",
                               "-Wl,-z,separate-code")
        code = f"--raw={program}:0x1000-0x1100"
        (self.folder / "trace").write_bytes(trace)
        return only_thread(self.folder / "trace", "--raw-pt", f"{code}:{self.KERNEL:#x}",
                           f"--elf={program}" if has_symbols else f"{code}:{BARE_BASE:#x}")

    def check(self, trace, *expected):
        self.assertEqual(outline(self.calls(trace)), list(expected))

    def test_a_signal_handler_runs_inside_the_call_that_it_interrupts(self):
        self.check(start(0) + TIP_PGD + resume(0x20) + tip(0x25) + tip(0x30) + TIP_PGD
                   + resume(0x12) + tip(5) + TIP_PGD,
                   "_start <", ".worker", "..[system call]", "...handler", "....leaf",
                   "...restorer <", "....[system call]", ".worker", "..[system call]")

    def test_a_restarted_system_call(self):
        self.check(start(0) + TIP_PGD + resume(0x10) + TIP_PGD + resume(0x12) + tip(5) + TIP_PGD,
                   "_start <", ".worker", "..[system call]", "..[system call]", ".worker",
                   "..[system call]")

    def test_the_kernel_runs_inside_a_system_call_or_an_interrupt(self):
        kernel = kernel_tip(0x90) + kernel_tip(0x95)
        inside = [f"...{self.KERNEL + 0x90:#x}", f"....{self.KERNEL + 0x40:#x}"]
        self.check(start(0) + kernel + tip(0x12) + fup(0x12) + kernel + tip(0x12) + tip(5)
                   + TIP_PGD, "_start <", ".worker", "..[system call]", *inside, "..[interrupt]",
                   *inside, ".worker", "..[system call]")

    def test_retpolines_and_return_thunks_are_no_calls(self):
        self.check(start(0x50) + tip(0x70) + tip(0x55) + TIP_PGD,
                   "guarded <", ".hardened", ".[system call]")

    def test_callbacks_from_code_that_is_filtered_out(self):
        callback = resume(0x40) + TIP_PGD
        self.check(start(0xa0) + TIP_PGD + 2 * callback + resume(0xa2) + TIP_PGD,
                   "indirect <", ".[not traced]", "..leaf", "..leaf", ".[system call]")

    def test_a_callback_that_leaves_by_a_tail_call(self):
        callback = resume(0xc0) + with_ip(0x01, 0x40)
        self.check(start(0xa0) + TIP_PGD + 2 * callback + resume(0xa2) + TIP_PGD, "indirect <",
                   ".[not traced]", *["..forwards", "..leaf >"] * 2, ".[system call]")

    def test_another_coroutine_in_the_same_code_is_another_call(self):
        self.check(start(0xd0) + tip(0xd5) + TIP_PGD,
                   "coroutine <", ".swapcontext", "coroutine <", ".[system call]")

    def test_calls_outlast_missing_code_but_not_an_overflow(self):
        self.check(start(0xa0) + tip(0x5000) + tip(0xa2) + TIP_PGD, "indirect <",
                   f".{BARE_BASE + 0x5000:#x}", "..[gap: No code for an unknown mapping]",
                   ".[system call]")
        self.check(start(0) + TIP_PGD + resume(0x12) + OVERFLOW + fup(5) + TIP_PGD,
                   "_start <", ".worker", "..[system call]", "[gap: Overflow packet]", "_start <",
                   ".worker", "..[system call]")

    def test_recursion_that_began_before_the_trace(self):
        depth = 5000
        calls = self.calls(start(0x40) + tip(0x25) * depth + tip(0x0a) + TIP_PGD)
        self.assert_same([(call.depth, call.name) for call in calls[:-1]],
                         list(enumerate(["_start"] + ["handler"] * depth + ["leaf"])))

    def test_a_jump_past_a_recursive_call_is_no_return(self):
        calls = self.calls(start(0xb0) + self.NOT_TAKEN + self.TAKEN + TIP_PGD, has_symbols=False)
        self.assertEqual(outline(calls), ["0x4010b0 <", ".0x4010b0", "..[system call]"])

    def test_calls_that_never_return_are_cut_off(self):
        calls = self.calls(PSB + MODE_64 + resume(0xb0) + b"\x80" * 11000 + self.TAKEN + TIP_PGD)
        self.assertEqual(max(call.depth for call in calls), 65535)
        self.assertEqual(sum(call.category == "call" for call in calls), 66000)


@needs_shared
@needs_library("OpenCSD")
class RealCoreSight(unittest.TestCase):
    def test_every_call_of_each_cpu_is_in_the_tree(self):
        rows = [json.loads(line) for line in auxc2c(
            "script", "-i", JUNO, "--itrace=c", "--json", "-F", "flags,addr").stdout.splitlines()]
        called = sorted(row["addr"] for row in rows if row["flags"] == "call")
        entered = sorted(call.name for calls in calls_of(JUNO).values() for call in calls
                         if call.category == "call")
        self.assertGreater(len(called), 1000)
        self.assertEqual(set(called) - set(entered), set())


@unittest.skipIf(why_no_pt(), why_no_pt())
class Screens(Terminal):
    def open_calls(self, recording):
        tabs = self.open(recording=recording)
        self.press(re.search(r"(\d) Calls", tabs)[1])
        return self.expect("calls? by")

    def tour(self, *steps):
        for keys, *patterns in steps:
            self.press(*keys.split())
            self.expect(*patterns)

    def test_the_tree(self):
        self.open_calls(shapes()["timed"])
        self.expect("by 1 thread in .*, with no gaps", r"- main +in part",
                    r"\+ outer +begun earlier", r" leaf +tail call",
                    "Binary .*When" if self.size[0] > 160 else "Call$")
        self.tour(
            ("j j Enter", r"- outer", r"- inner +begun earlier"),
            ("-", r"\+ outer"),
            ("/ descend Enter *", r"(- descend.*\n.*){3} descend"),
            ("/ longjmp Enter", "main > sets_jump > jumps_out$", "longjmp.* unwound"),
            ("u u", "call_shapes > main$"),
            ("/ system Enter", "main > _exit$", r"\[system call\]"),
            ("n", "getppid$"),
            ("n", "main > _exit$"),
            ("N", "main > asks_kernel > getppid$"),
            ("u u a", r"\bcall +\S+", r"\bret\b", "q back"),
            ("q x", "The trace has no gaps"),
            ("/ nothing Enter", "No call has 'nothing'"),
            ("@ soon Enter", "'soon' is not a number"),
            ("@ 0.001 Enter", "main > outer"),
            ("g Enter", r"\+ \d+ call_shapes"),
            ("?", "Moving"),
            ("/ caller Enter q", "calls by"))

    def test_scrolling_through_more_calls_than_are_held(self):
        screen = self.open_calls(shapes()["untimed"])
        self.assertIn("no timestamps", screen)
        leaves = [call.start // 1000 for call in only_thread(shapes()["untimed"])[-LEAVES - 2:-2]]
        self.press("@", str(leaves[0]), "Enter", *["j"] * 1500)
        self.expect_selected(f"{leaves[1500]:,} ")
        self.press("G", *["k"] * 1400)
        self.expect_selected(f"{leaves[-1400]:,} ")

    def expect_selected(self, text):
        self.press("?")
        self.expect("Moving")
        self.press("q")
        self.expect(text)
        self.assertRegex(self.screen("-e"), r"\x1b\[[0-9;]*7m(\x1b\[[0-9;]*m| )*" + text.strip())

    def test_gaps(self):
        self.open_calls(shapes()["lossy"])
        self.expect(r"with \d gaps", r"call_shapes \(\d gaps\)", r"\[gap: Overflow packet\]")
        self.open_calls(shapes()["kernel"])
        self.tour(("/ asks_kernel Enter x", r"getppid > \[system call\]$",
                   "No code for the kernel"))

    def test_a_finding_leads_to_its_moments(self):
        self.open(recording=sharing()["two_cpus"])
        self.tour(
            ("m", r"changed hands at these \d+ moments", r"Taken by +From",
             r"\d\.\d{3} +\d+ pt_sharing +\d+ pt_sharing .* ns +(reads|writes) (apples|pears)"),
            ("j Enter", r"Moment 2 of \d+: \d+ pt_sharing takes the line from"))
        sides = []
        for key in "oo":
            screen = self.expect(r"> count_(apples|pears)$\n(.*\n)+.*> (reads|writes) \1",
                                 without=sides and f"> count_{sides[0]}$")
            sides.append(re.search("> count_(apples|pears)$", screen, re.M)[1])
            self.press(key)
        self.assertEqual(sorted(sides), ["apples", "pears"])
        self.tour(("a", r"count_\w+, pt_sharing", "pt_sharing.c:"),
                  ("q", "Moment 2 of"),
                  ("]", "Moment 3 of"), ("q", r"changed hands", r" 3/\d+$"),
                  ("q", "Enter lists the moments"), ("Enter", "changed hands at these"))

    def test_the_same_time_in_another_thread(self):
        self.open_calls(sharing()["two_cpus"])
        self.tour(("/ count_pears Enter", "> main$", "count_pears"),
                  ("t", r"^ \d+ pt_sharing > (?!main)"), ("T", r"^ \d+ pt_sharing > main"))

    def test_the_moments_of_samples_lead_to_their_code(self):
        self.assertNotIn("Calls", self.open())
        self.tour(("m", r"had changed hands by these \d+ moments",
                   r"\d\.\d{3} +100\d \w+ +100\d \w+ .* (reads|writes) tally", r"server\.c"),
                  ("Enter", r"on_(receive|send), server", "q back"),
                  ("q", "had changed hands"))

    @needs_shared
    def test_the_moments_of_real_samples(self):
        for name in "pebs/c2c-coffeelake.data", "ibs/c2c_seqlock.data":
            self.open(recording=SHARED / "traces" / name)
            self.tour(("m", r"had changed hands by these \d+ moments", r"(reads|writes) byte \d+"))
            self.assertNotRegex(self.screen(), "reads byte.* reads byte")

    def test_no_moments_without_time(self):
        self.open(recording=sharing()["untimed"])
        self.tour(("1 m", "timestamps do not show|Choose a finding first"))

    @needs_shared
    @needs_library("OpenCSD")
    def test_real_recordings(self):
        self.open_calls(SKYLAKE)
        self.tour(("x", r"\[gap: No code for the kernel\]", r"\[gap: No code for ld-2.23.so\]"))
        self.open_calls(JUNO.with_name("TC2"))
        self.tour(("x", r"\[gap: No code", r"\+ 0xc0[0-9a-f]{6} +begun earlier"))


class WideScreens(Screens):
    size = (250, 60)


if __name__ == "__main__":
    main()
