"""Code that exists only while the program runs."""
import platform
import shutil
import unittest
from pathlib import Path

from harness import AUXC2C, main, needs, report, run
from live import RecorderCase


def false_sharers(result):
    return [line["accesses"] for line in result["lines"] if line["verdict"] == "false-sharing"]


@unittest.skipUnless(platform.machine() == "x86_64", "the test's JIT writes x86-64 code")
class TinyJit(RecorderCase):
    def functions_by_field(self, names):
        pid = int(self.record("--", self.compile("tiny_jit.c", "-O1"), names, cwd=self.folder).stdout)
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
        (self.folder / f"jit-{pid}.dump").unlink(missing_ok=True)
        return {(access["field"], access["function"])
                for accesses in false_sharers(report(self.data)) for access in accesses}

    def test_perf_map_and_replaced_code(self):
        self.assertEqual(self.functions_by_field("map"),
                         {(f"counters.{pair}.{side}", "generated bump")
                          for pair in ("early", "late") for side in ("left", "right")})

    def test_jitdump_names_change_with_time(self):
        self.assertEqual(self.functions_by_field("dump"),
                         {(f"counters.{pair}.{side}", f"bump_{pair}")
                          for pair in ("early", "late") for side in ("left", "right")})


class AnyProgram(RecorderCase):
    def test_its_name_puts_nothing_in_its_environment(self):
        program = shutil.copy(shutil.which("env"), self.folder / "scalability_bench.jar")
        self.assertEqual(self.record("--", program).stdout, run(program).stdout)

    @needs("bash")
    def test_it_is_the_shells_last_command(self):
        done = run("bash", "-c", '"$0" record -o "$1" -- printenv _', AUXC2C, self.data)
        self.assertEqual(done.stdout, run("bash", "-c", "printenv _").stdout)

    def test_a_command_that_only_sets_the_end_gets_no_signal(self):
        target = self.start("sleep", "0.3")
        script = f"while grep -qs '^State:.[^Z]' /proc/{target.pid}/status; do sleep 0.05; done"
        done = self.record("-p", target.pid, "--", "sh", "-c", f"{script}; sleep 0.4; echo whole")
        self.assertEqual(done.stdout, "whole\n")


if __name__ == "__main__":
    main()
