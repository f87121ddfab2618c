"""`merge`: one report from several runs and hosts."""
import itertools
import json

import harness
from disassembly import X86_REGISTERS
from mapped import symbols
from planted import BACKGROUND, LINE, PlantedCase, side
from ticks import IP_REGISTER, PID, WITH_VARIABLES, needs_x86_assembler, recording_of

TICK_NS = 250_000


def merged(*paths):
    return json.loads(harness.auxc2c("merge", "--json", *paths).stdout)


def gist(report):
    return [(each["id"], each["name"], each["verdict"]) for each in report["findings"]]


@needs_x86_assembler
class Merge(PlantedCase):
    names = itertools.count()

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.program = cls.folder / "program"
        harness.run("cc", "-nostdlib", "-static", "-xassembler", "-", "-o", cls.program,
                    input=WITH_VARIABLES)
        cls.at = {name: place[0] for name, place in symbols(cls.program).items()}

    def record(self, ticks, **fights):
        """Two threads, which fight over each variable at the given ticks."""
        def registers(tick, thread):
            name = next((name for name, when in fights.items() if tick in when), None)
            return {X86_REGISTERS["rdi"]: self.at.get(name, 0) + 8 * thread * (name != "total"),
                    IP_REGISTER["x86-64"]: self.at["after_atomic" if name else "in_idle"]}

        path = self.folder / f"ticks{next(self.names)}.data"
        path.write_bytes(recording_of("x86-64", self.program, TICK_NS, [
            (PID + thread, (tick + 1) * TICK_NS + thread, registers(tick, thread))
            for tick in range(ticks) for thread in range(2)]))
        return path

    def save(self, report, **changes):
        path = self.folder / f"saved{next(self.names)}.json"
        path.write_text(json.dumps(report | changes))
        return path

    def test_two_halves_give_the_findings_of_the_whole(self):
        path = self.record(8000, pair=range(0, 8000, 4), total=range(6001, 7000, 2),
                           rare=range(2, 8000, 1000))
        whole = harness.report(path)
        halves = merged(*(self.save(harness.report(path, "--time", part))
                          for part in ("0%,50%", "50%,100%")))
        self.assertEqual([name for _, name, _ in gist(whole)], ["pair", "total"])
        self.assertEqual(gist(halves), gist(whole))
        self.assertEqual(gist(halves["below_floor"]), gist(whole["below_floor"]))
        for ours, theirs in zip(halves["findings"], whole["findings"]):
            self.assertAlmostEqual(ours["share"], theirs["share"], 3)
            self.assertEqual(ours["advice"], theirs["advice"])
        self.assertEqual([each["runs"] for each in halves["findings"]], [2, 1])

    def test_runs_are_weighted_by_time_and_the_worst_is_named(self):
        short = harness.report(self.record(1000, pair=range(500)))
        long = harness.report(self.record(3000, pair=range(300)))
        paths = [self.save(long, host="db1"), self.save(short, host="db\x1b2"),
                 self.save(long, host="db1"), self.record(1000)]
        report = merged(*paths)
        finding, = report["findings"]
        self.assertEqual((report["runs"], report["hosts"], finding["runs"], finding["hosts"]),
                         (4, 2, 3, 2))
        self.assertAlmostEqual(finding["share"], 1100 / 8000)
        self.assertAlmostEqual(finding["seconds"], 2200 * TICK_NS / 1e9)
        self.assertEqual(finding["worst"],
                         {"path": str(paths[1]), "host": "db\\x1b2", "share": 0.5})
        self.assertEqual(merged(*reversed(paths))["findings"], report["findings"])
        again = merged(self.save(merged(*paths[:2])), self.save(merged(*paths[2:])))
        self.assertEqual(again["findings"], [finding | {"hosts": 3}])
        text = " ".join(harness.auxc2c("merge", *paths).stdout.split())
        self.assertIn("4 runs on 2 hosts: 1 finding, 14% of CPU time.", text)
        self.assertRegex(text, r"False sharing in pair .* In 3 of 4 runs on 2 hosts, for 550 ms")
        self.assertRegex(text, r"Worst 50% in .*, on db\\x1b2 Fix ")

    def test_what_is_under_the_floor_on_every_host_adds_up(self):
        report = harness.report(self.record(8000, rare=range(0, 8000, 2000)))
        self.assertEqual((gist(report), len(gist(report["below_floor"]))), ([], 1))
        fleet = merged(*(self.save(report, host=f"web{n}") for n in range(12)))
        finding, = fleet["findings"]
        self.assertEqual((finding["name"], finding["hosts"], finding["share"]),
                         ("rare", 12, 0.0005))

    def test_runs_that_disagree_are_mixed(self):
        report = harness.report(self.record(1000, pair=range(500)))
        other = [report["findings"][0] | {"verdict": "true-sharing"}]
        self.assertEqual(gist(merged(self.save(report), self.save(report, findings=other)))[0][2],
                         "mixed")

    def test_waits_add_up(self):
        report = harness.report(self.record(2000))
        wait = {"name": "cache.lock", "kind": "lock", "ticks": 99, "waiters": ["lookup"]}
        paths = [self.save(report, time=report["time"] | {"blocked": seconds}, waits=[
            wait | {"seconds": seconds, "share": seconds / (1 + seconds), "holders": [holder]}])
            for seconds, holder in ((0.5, "flush"), (1.5, "rebuild"))]
        ours, = merged(*paths)["waits"]
        self.assertEqual((ours["seconds"], ours["runs"], ours["holders"]), (2, 2, ["rebuild"]))
        self.assertAlmostEqual(ours["share"], 0.5, 2)
        self.assertRegex(harness.auxc2c("merge", *paths).stdout,
                         r"Waiting for cache.lock(?s:.*)Holders +rebuild")

    def test_it_is_a_baseline_for_one_run(self):
        usual = self.record(2000, pair=range(200))
        baseline = self.save(merged(*[self.save(harness.report(usual))] * 50))
        harness.auxc2c("diff", baseline, usual)
        worse = harness.auxc2c("diff", "--json", baseline, self.record(1900, pair=range(1200)),
                               status=1)
        change, = json.loads(worse.stdout)["findings"]
        self.assertEqual(change["change"], "worse")
        self.assertAlmostEqual(change["seconds_before"], 400 * TICK_NS / 1e9)

    def test_blind_runs_do_not_pass_for_quiet_ones(self):
        quiet, blind = self.record(2000), self.record(2)
        report = merged(quiet, blind)
        self.assertEqual((report["conclusive"], report["inconclusive_runs"]), (False, 1))
        self.assertIn(str(blind), report["why_inconclusive"])
        harness.auxc2c("diff", self.save(report), quiet, status=3)
        self.assertIn("no contention found", harness.auxc2c("merge", quiet, quiet).stdout)

    def test_what_cannot_be_compared_is_refused_with_the_cause(self):
        timer = self.record(1000, pair=range(300), total=range(300, 500))
        report = harness.report(timer)
        for other, cause in (
                (self.plant(BACKGROUND + side(0, LINE)), "with timer and .* with pebs"),
                (self.save(harness.report(timer, "--line-size", 128)), "64 bytes and .* of 128"),
                (self.save(report, share_basis="latency"), "of cpu-time, .* of latency"),
                (self.save(report, source=None), "no memory samples"),
                (self.save(harness.report(timer, "--top", 1)), "without --top"),
                (self.folder / "absent.json", "no such file")):
            done = harness.auxc2c("merge", timer, other, status=2)
            self.assertRegex(done.stderr, cause)
            self.assertIn(str(other), done.stderr)
            self.assertEqual(done.stdout, "")


if __name__ == "__main__":
    harness.main()
