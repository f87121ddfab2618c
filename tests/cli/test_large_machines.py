"""The timer's rate, and the recorder on many CPUs, through the simulated kernel."""
import json
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import machines
from harness import BINARIES, Case, auxc2c, main, needs_native, report, run

VM = machines.skylake.but(files={}, virtual=True, kernel=612)
# Each tick takes the recorder this long: what it does on half of a slow core.
TICK_COST = "tick_cost=6000"


class Crowds(Case):
    def record(self, machine, *words, running=None, **options):
        root = Path(tempfile.mkdtemp(dir=self.folder))
        machine.write(root)
        if running:
            (root / f"proc/{running}").symlink_to(f"/proc/{running}")
        settings = [word for word in words if "=" in word]
        settings += [f"pid={running}"] if running else []
        rest = [word for word in words if "=" not in word]
        done = run(BINARIES / "tests/simulate", root, *machine.settings(), TICK_COST, *settings,
                   "record", "--buildid-dir", "cache", *rest,
                   *(["-p", running] if running else ["--", "cat"]), cwd=root, **options)
        self.data = root / "perf.data"
        return json.loads(done.stdout) if done.stdout else " ".join(done.stderr.split())

    def periods(self):
        text = auxc2c("script", "-i", self.data, "-F", "period").stdout
        return Counter(map(int, text.split()))

    def check_time(self, kernel, cpus, seconds):
        """No tick is lost, and together they stand for all of the time."""
        periods = self.periods()
        self.assertEqual((kernel["lost"], sum(periods.values())), (0, kernel["samples"]))
        ticked = sum(period * count for period, count in periods.items()) / 1e9
        self.assertAlmostEqual(ticked / cpus, seconds, delta=0.004)
        return periods

    def test_the_rate_falls_and_late_contention_keeps_its_weight(self):
        kernel = self.record(VM.but(cpus=3), "crowd=10000", "fight_from=8000")
        periods = self.check_time(kernel, 3, 10)
        fast = sum(count for period, count in periods.items() if period < 400_000)
        self.assertAlmostEqual(fast / 3, 0.6 * 3203, delta=100)
        self.assertAlmostEqual((kernel["samples"] - fast) / 3 / 9.4, 380, delta=25)
        result = report(self.data)
        top, = result["findings"]
        self.assertEqual((top["name"], top["verdict"], top["confidence"]),
                         ("counters", "false-sharing", "high"))
        self.assertAlmostEqual(top["share"], 2 / 3 * 0.2, delta=0.002)
        self.assertAlmostEqual(result["totals"]["effective_ticks"], 3 * 10 * 400, delta=500)
        self.assertNotIn("not-concurrent", [spot["what"] for spot in result["blind_spots"]])

    def test_a_brief_late_fight_between_cpus_in_step_is_not_taken_for_turns(self):
        for start in range(400, 1400, 250):
            self.record(VM.but(cpus=48), f"crowd={start + 100}", f"fight_from={start}")
            self.assertEqual([each["name"] for each in report(self.data)["findings"]], ["counters"])

    def test_a_given_rate_is_kept(self):
        kernel = self.record(VM.but(cpus=2), "crowd=2000", "-F", "3203")
        self.assertLess(max(self.check_time(kernel, 2, 2)), 315_000)

    def test_nothing_is_lost_on_256_cpus(self):
        self.check_time(self.record(VM.but(cpus=256), "crowd=1000"), 256, 1)

    def test_such_a_machine_can_outrun_the_recorder(self):
        kernel = self.record(VM.but(cpus=64), "crowd=300", "-F", "3203", "--buffer-size", "32K")
        self.assertGreater(kernel["lost"], 0)

    @needs_native
    def test_attaching_to_2000_threads(self):
        with subprocess.Popen([self.compile("sleepers.c"), "2000"], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE) as sleepers:
            self.assertEqual(sleepers.stdout.readline(), b"ready\n")
            large = VM.but(cpus=256)
            kernel = self.record(large, "crowd=50", "open_limit=1024", running=sleepers.pid)
            self.check_time(kernel, 256, 0.05)
            said = self.record(large.but(capable=0), "crowd=50", "open_limit=4096",
                               running=sleepers.pid, status=2)
        self.assertIn("2000 threads on 256 CPUs need 514256 open files", said)
        self.assertIn("ulimit -n 514256", said)


if __name__ == "__main__":
    main()
