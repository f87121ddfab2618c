"""`report --pprof`, as the real `go tool pprof` reads it."""
import gzip

import harness
import pprof
from disassembly import X86_REGISTERS
from mapped import symbols
from planted import BACKGROUND, LINE, PlantedCase, side
from ticks import IP_REGISTER, PID, WITH_VARIABLES, needs_x86_assembler, recording_of

TICK_NS = 250_000


@harness.needs("go")
class Profiles(PlantedCase):
    def profile(self, recording):
        path = self.folder / f"{self.id()}.pb.gz"
        done = harness.auxc2c("report", "-i", recording, "--pprof", path)
        self.assertEqual(done.stdout, "")
        return path

    def test_hardware_costs_are_cycles_and_lead_to_the_code(self):
        elf, at = self.layouts()
        recording = self.plant(elf + BACKGROUND + "".join(
            side(thread, LINE + 8 * thread, f"ip={at['main']:#x}") for thread in range(2)))
        finding, = harness.report(recording)["findings"]
        path = self.profile(recording)
        (verdict, cycles, frames), = pprof.stacks(path, unit="cycles")
        self.assertEqual((verdict, cycles, frames),
                         ("false-sharing", finding["cost"], [finding["name"], "main"]))
        listing = harness.run("go", "tool", "pprof", "-raw", path).stdout
        self.assertRegex(listing, r"contention/cycles(?s:.*)main \S*layouts\.c:\d+")

    def test_names_stay_text(self):
        recording = self.plant(
            f"map start={LINE + (1 << 32):#x} path=/data/a\x1b[2Jb inode=7\n" + BACKGROUND +
            "".join(side(thread, LINE + (1 << 32) + 8 * thread) for thread in range(2)))
        finding, = harness.report(recording)["findings"]
        path = self.profile(recording)
        self.assertEqual(list(pprof.totals(path, unit="cycles")),
                         [("false-sharing", finding["name"])])
        self.assertNotIn(b"a\x1b", gzip.decompress(path.read_bytes()))

    def test_an_empty_profile_of_a_blind_recording_says_so(self):
        recording, path = self.plant("", start=""), self.folder / "blind.pb.gz"
        why = harness.report(recording)["why_inconclusive"]
        done = harness.auxc2c("report", "-i", recording, "--pprof", "-", text=False)
        self.assertIn(why.encode(), done.stderr)
        path.write_bytes(done.stdout)
        self.assertIn(why, harness.run("go", "tool", "pprof", "-comments", path).stdout)
        done = harness.auxc2c("report", "-i", recording, "--pprof", "-", "--json", status=2)
        self.assertIn("--pprof - takes all of stdout", done.stderr)


@harness.needs("go")
@needs_x86_assembler
class Seconds(harness.Case):
    def test_pprof_finds_the_names_and_seconds_of_the_report(self):
        program, path = self.folder / "program", self.folder / "ticks.data"
        harness.run("cc", "-nostdlib", "-static", "-xassembler", "-", "-o", program,
                    input=WITH_VARIABLES)
        at = {name: place[0] for name, place in symbols(program).items()}

        def registers(tick, thread):
            address = (at["pair"] + 8 * thread if tick < 600 else at["total"] if tick < 800 else
                       at["rare"] + 8 * thread if tick % 400 == 0 else 0)
            return {X86_REGISTERS["rdi"]: address,
                    IP_REGISTER["x86-64"]: at["after_atomic" if address else "in_idle"]}

        path.write_bytes(recording_of("x86-64", program, TICK_NS, [
            (PID + thread, (tick + 1) * TICK_NS + thread, registers(tick, thread))
            for tick in range(2000) for thread in range(2)]))
        report = harness.report(path)
        harness.auxc2c("report", "-i", path, "--pprof", self.folder / "out.pb.gz")
        found = pprof.totals(self.folder / "out.pb.gz")
        self.assertEqual(found, {
            (each["verdict"], each["name"]): round(each["share"] * report["totals"]["cost"])
            for each in report["findings"] + report["below_floor"]["findings"]})
        self.assertEqual(sorted(found.values()), [6 * TICK_NS, 400 * TICK_NS, 1200 * TICK_NS])


if __name__ == "__main__":
    harness.main()
