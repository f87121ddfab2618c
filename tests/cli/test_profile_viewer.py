"""Drives the viewer's profile, memory and code screens in tmux."""
import random
import re
import unittest

import harness
import scenes
from harness import SHARED, needs_library, needs_shared
from pt_traces import TIMED, why_no_pt
from terminal import Terminal
from traced_addresses import step_into_pt


class Screens(Terminal):
    # A line's source is on a row of its own, or beside its first instruction.
    SOURCE_AND_CODE = r"server.c:19 +tally.sent = 2;\n +100.0% > [0-9a-f]+ .*tally.sent"

    def tour(self, *steps):
        for keys, *patterns in steps:
            self.type(keys)
            self.expect(*patterns)

    def traced(self):
        program = self.compile("pt_flow.c", "-O2", "-Wl,-z,now", name="pt_flow")
        path = self.folder / "flow.data"
        if not path.exists():
            step_into_pt({path: TIMED}, [program, "compute"])
        return path

    def test_profile_and_memory(self):
        self.open()
        self.tour(
            ("6", "Profile of sampled latency: 2,800 samples", r"37\.\d% +800 +on_send +server"),
            ("\n", "on_send, server .* 37% of", self.SOURCE_AND_CODE),
            ("a", r"100.0% > +19 +tally.sent = 2; +37% contended", r"\* +14 +tally.received"),
            ("q", "4 functions"),
            ("E", "Profile of .*loads.*: 1,400 samples"),
            ("7", r"900 +200 +Another core's cache", r"500 +280 +A remote core's cache"),
            ("/requests\n", r"400 +200 +Another core's cache\n.* 400 +- +Stores: L1 hit"),
            ("\n", "on_request, server", "requests = 3;"),
        )

    @unittest.skipIf(why_no_pt(), why_no_pt())
    def test_a_trace_opens_on_its_profile(self):
        self.assertIn("Profile of instructions", self.open(recording=self.traced()))
        self.tour(
            (">", r"Binary\n.*% +100.0% +[\d,]+ +(main|compute) "),
            ("/choose\nc", "Callers and callees of choose", "from +compute", "itself +choose"),
            ("g", r"> +\d+ +values\[i % 30\] = .*choose"),
            ("\n", "callees of compute", "calls +choose"),
            ("a", "compute, pt_flow"),
            ("g", r" 1/\d+$", "push"),
            ("G", r" (\d+)/\1$"),
            ("/call descend\n\n", "descend, pt_flow"),
            ("q", "compute, pt_flow", "call descend"),
            ("q", "callees of compute"),
            ("q", "Profile of instructions"),
        )
        keys = [*"jkhlgG67<>acEH?\t\n\n\n \x7f", "/e\n"]
        self.type("".join(random.Random(1).choices(keys, k=300)) + "Q")
        self.expect_restored(0)

    def test_a_changed_source_has_no_marks(self):
        recording = scenes.server(self.folder, "edited")
        source = self.folder / "edited.c"
        source.write_text("\n\n" + source.read_text())
        self.open(recording=recording)
        self.type("\n4")
        self.expect("edited.c has changed since the build", without=r"[>*] +\d+  ")

    @needs_shared
    @needs_library("OpenCSD")
    def test_real_coresight(self):
        self.open(recording=SHARED / "traces/coresight/opencsd/etm/a57_single_step")
        self.tour(("", "Profile of instructions", "code at 0x"),
                  ("\n", r"\d% > [0-9a-f]+ .[a-z]"))
        self.open(recording=SHARED / "traces/coresight/opencsd/ete/ete_ip")
        self.tour(("\n", "Only x86 and AArch64 code"))

    @needs_shared
    def test_a_recording_of_cycles(self):
        screen = self.open(recording=SHARED / "traces/format/perf.data.callgraph-3.8")
        self.assertRegex(screen, re.compile(r"Profile of cycles.*chrome\+\?", re.S))
        self.tour(("\n", "The code of chrome is not to be had here", r"\d% > [0-9a-f]+  \?"))


class WideScreens(Screens):
    size = (200, 50)
    SOURCE_AND_CODE = r"100.0% > [0-9a-f]+ .*tally.sent +server.c:19 +tally.sent = 2;"


if __name__ == "__main__":
    harness.main()
