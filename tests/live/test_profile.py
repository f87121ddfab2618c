"""Profiles of live recordings: perf's numbers on perf's files, and no callers that never were."""
import platform
import re
import unittest

import harness
from perf_profile import perf, perf_rows


def functions_of(path):
    return {entry["name"]: entry for entry in harness.report(path)["profile"]}


class Profile(harness.LiveCase):
    @harness.needs("perf", "objdump")
    def test_functions_and_instructions_cost_what_perf_says(self):
        path = self.folder / "perf.data"
        perf("record", "-e", "cpu-clock:u", "-g", "-o", path, self.compile("frames.c", "-O0"))
        ours, theirs = functions_of(path), perf_rows(path, "--children", "--sort=sym")
        for name in "spin", "often", "seldom":
            self.assertAlmostEqual(100 * ours[name]["total_share"], theirs[name][0], delta=0.01)
            self.assertAlmostEqual(100 * ours[name]["share"], theirs[name][1], delta=0.01)
        listing = perf("annotate", "-i", path, "--stdio", "spin")
        theirs = {address: float(percent) for percent, address
                  in re.findall(r"^ +([\d.]+) +: +([0-9a-f]+): ", listing, re.M)}
        listing = harness.auxc2c("report", "-i", path, "--annotate", "spin").stdout
        ours = {address: float(percent or 0) for percent, address in re.findall(
            r"^(?: *([\d.]+)%)? [ >] ([0-9a-f]+) .\w", listing.partition("Instructions")[2], re.M)}
        self.assertGreater(sum(theirs.values()), 99)
        for address, percent in theirs.items():
            self.assertAlmostEqual(ours.get(address, 0), percent, delta=0.06, msg=address)

    @unittest.skipUnless(platform.machine() == "x86_64", "needs an x86-64 libc")
    def test_data_in_the_frame_register_gives_no_callers(self):
        program = self.compile("frames.c", "-O2", "-fomit-frame-pointer", "-DMISLEADS")
        path = self.folder / "misled.data"
        harness.auxc2c("record", "--source", "timer", "-g", "-o", path, "--", program)
        self.assertIn("never_called", harness.auxc2c("script", "-i", path).stdout)
        functions = functions_of(path)
        self.assertEqual({caller["name"] for caller in functions["spin"]["callers"]},
                         {"often", "seldom"})
        own = {name for name, entry in functions.items()
               if entry["binary"] == program.name and entry["total_share"] > 0.1}
        self.assertEqual(own - {"_start"}, {"spin", "often", "seldom", "main"})


if __name__ == "__main__":
    harness.main()
