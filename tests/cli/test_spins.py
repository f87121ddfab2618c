"""
Spinning, on compiled code. qemu steps through each loop of spins.c with the memory set so that it
waits, or does not, and each step becomes ticks of a thread of its own.
"""
import platform
import unittest
from collections import Counter

import harness
from debugged import Debugged
from ticks import PID, recording_of

TICK_NS = 250_000
STEPS, LEAD_IN, COPIES = 90, 20, 4
FREE = {"gate": 0, "flag": 0, "tickets": 0, "tickets+4": 0, "pending+128": 0, "ring": 0,
        "ring+128": 0}
HELD = FREE | {"gate": 1, "tickets": 1, "posix": -1 % 2**32}
SPINS = {  # the function, what it waits on, and what that is
    "test_and_set": ("gate", "lock"), "test_first": ("gate", "lock"),
    "compare_and_swap": ("gate", "lock"), "back_off": ("gate", "lock"),
    "yielding": ("gate", "lock"), "take_ticket": ("tickets", "lock"),
    "take_posix": ("posix", "lock"), "plain": ("flag", "value"),
    "through_calls": ("flag", "value"), "bounded": ("flag", "value"),
    "handshake": ("flag", "value"), "scanning": ("pending[][]", "value"),
    "consume": ("ring.tail", "value"), "await_ready": ("beside.ready", "value"),
}
WRITERS = {"gate": "open_gate", "tickets": "serve_next", "flag": "set_flag",
           "pending[][]": "set_flag", "ring.tail": "produce"}
NO_SPINS = ["retry", "reread", "draw_numbers", "search", "chase", "length", "delay",
            "idle_until_stopped", "count_until_stopped", "compute_until_set", "sum_until_set",
            "never_changed"]
# These find what they would wait for at once.
PASSING = ["test_and_set", "test_first", "compare_and_swap", "back_off", "take_ticket", "plain",
           "through_calls", "bounded"]


class Stepped(harness.Case):
    def debug(self, arch, *flags, compiler="cc"):
        self.arch = arch
        self.program = self.compile("spins.c", "-static", *flags, compiler=compiler,
                                    name=compiler + "".join(flags))
        self.debugged = Debugged(arch, self.program)
        self.addCleanup(self.debugged.close)

    def steps(self, function, memory=FREE, count=STEPS):
        return self.debugged.steps(function, LEAD_IN + count, memory)[LEAD_IN:]

    def record(self, *threads, at_once=False):
        """Each thread is a list of steps. They follow each other, unless they run at once."""
        ticks = [(PID + 1 + number, place, *step) for number, steps in enumerate(threads)
                 for place, step in enumerate(steps * COPIES)]
        if at_once:
            ticks.sort(key=lambda tick: tick[1])
        path = self.folder / "spins.data"
        path.write_bytes(recording_of(self.arch, self.program, TICK_NS, [
            (tid, (place + 1 if at_once else index + 1) * TICK_NS + tid, *step)
            for index, (tid, place, *step) in enumerate(ticks)], names_threads=True))
        return path


class Loops(Stepped):
    def check(self, *how, **more):
        self.debug(*how, **more)
        threads = [self.steps(function, HELD) for function in SPINS]
        threads += [self.steps(function, count=30) for function in sorted(set(WRITERS.values()))]
        threads += [self.steps(function) for function in NO_SPINS]
        report = harness.report(self.record(*threads), "--show-all")
        shares, subjects = Counter(), {}
        for wait in report["waits"]:
            self.assertEqual(wait["kind"], "spin")
            for place in wait["waiting_at"]:
                shares[place["function"]] += place["share"] * wait["ticks"] / (STEPS * COPIES)
                subjects[place["function"]] = wait["name"], wait["what"]
            if wait["name"] in WRITERS:
                self.assertIn(WRITERS[wait["name"]], wait["holders"], wait["name"])
        self.assertEqual(subjects, SPINS)
        self.assertEqual({name: share for name, share in shares.items() if share < 0.8}, {})
        self.assertAlmostEqual(report["time"]["spinning"],
                               sum(wait["seconds"] for wait in report["waits"]))

        threads = [self.steps(function, FREE | {"flag": 1}, 40) for function in PASSING]
        report = harness.report(self.record(*threads, self.steps("set_flag")), "--show-all")
        self.assertEqual([wait["waiters"] for wait in report["waits"]], [])

    @harness.needs("cc", "clang", "readelf", "qemu-x86_64")
    @unittest.skipUnless(platform.machine() == "x86_64", "needs an x86-64 compiler")
    def test_x86(self):
        for compiler, level in ("cc", "-O0"), ("cc", "-O2"), ("clang", "-O0"):
            with self.subTest((compiler, level)):
                self.check("x86-64", level, compiler=compiler)

    @harness.needs("aarch64-linux-gnu-gcc", "readelf", "qemu-aarch64")
    def test_aarch64(self):
        for flags in ["-O0", "-march=armv8.1-a"], ["-O2"]:
            with self.subTest(flags):
                self.check("aarch64", *flags, compiler="aarch64-linux-gnu-gcc")

    @harness.needs("aarch64-linux-gnu-gcc", "readelf", "qemu-aarch64")
    def test_exclusives(self):
        """A store-exclusive always fails when it is stepped, so that an update is tried forever."""
        self.debug("aarch64", "-O2", "-mno-outline-atomics", compiler="aarch64-linux-gnu-gcc")
        functions = "test_and_set", "compare_and_swap", "retry", "draw_numbers"
        path = self.record(*(self.steps(name, HELD) for name in functions))
        wait, = harness.report(path)["waits"]
        self.assertEqual((wait["name"], set(wait["waiters"])), ("gate", set(functions[:2])))


@harness.needs("cc", "readelf", "qemu-x86_64")
@unittest.skipUnless(platform.machine() == "x86_64", "needs an x86-64 compiler")
class Reports(Stepped):
    def setUp(self):
        self.debug("x86-64", "-O2")

    def spun_on(self, *functions):
        report = harness.report(self.record(*(self.steps(name, HELD) for name in functions)))
        return [(wait["name"], wait["holders"]) for wait in report["waits"]]

    def test_a_lone_thread_waits_for_no_other(self):
        path = self.folder / "alone.data"
        path.write_bytes(recording_of(self.arch, self.program, TICK_NS, [
            (PID, (place + 1) * TICK_NS, *step) for place, step in enumerate(self.steps("plain"))]))
        self.assertEqual(harness.report(path)["time"]["spinning"], 0)

    def test_a_flag_that_is_set_once_needs_no_sampled_write(self):
        self.assertEqual(self.spun_on("plain", "delay"), [("flag", [])])

    def test_a_bounded_loop_waits_only_on_what_changes(self):
        self.assertEqual(self.spun_on("bounded", "delay"), [])
        self.assertEqual(self.spun_on("bounded", "set_flag"), [("flag", ["set_flag"])])
        self.assertEqual(self.spun_on("handshake", "delay"), [("flag", [])])

    def beside_a_counter(self, reader):
        """All ticks of the counting thread wait for the line, and every one of the reader's."""
        after_atomic = self.debugged.steps("hit", 2, {})[1:]
        return self.record(after_atomic * STEPS, self.steps(reader), at_once=True)

    def test_false_sharing_of_a_spinner_stays_without_its_time(self):
        report = harness.report(self.beside_a_counter("await_ready"))
        finding, = report["findings"]
        self.assertEqual((finding["name"], finding["verdict"], finding["share"]),
                         ("beside", "false-sharing", 0.5))
        self.assertEqual([(wait["name"], wait["share"]) for wait in report["waits"]],
                         [("beside.ready", 0.5)])

    def test_a_reader_that_does_not_wait_keeps_its_cost(self):
        report = harness.report(self.beside_a_counter("never_changed"))
        self.assertEqual(report["waits"], [])
        self.assertGreater(report["findings"][0]["share"], 0.55)

    def test_only_spinning_on_a_lock_fails_a_gate(self):
        for function, fails in ("test_first", True), ("plain", False):
            path = self.record(self.steps(function, HELD), self.steps("delay"), at_once=True)
            for gate, expected in ("lock-wait", fails), ("any", False):
                done = harness.auxc2c("report", "-i", path, "--fail-on", gate, status=None)
                self.assertEqual(done.returncode == 1, expected, (function, gate, done.stderr))
                self.assertRegex(done.stdout, "Spinning on (gate|flag) ")

    def test_an_archive_keeps_what_tells_a_spin(self):
        path = self.record(*(self.steps(function, HELD) for function in SPINS))
        archive = self.folder / "spins.tar.zst"
        harness.auxc2c("archive", "-i", path, "-o", archive)
        self.assertEqual(harness.report(archive)["waits"], harness.report(path)["waits"])


if __name__ == "__main__":
    harness.main()
