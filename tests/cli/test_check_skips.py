"""The check that keeps a test from going quiet, on real ctest runs of small test files."""
import sys
import tempfile
from pathlib import Path

from harness import ROOT, Case, main, needs, run

HEAD = "import harness\nclass Some(harness.Case):\n    def test_passes(self): pass\n"
TAIL = "harness.main()\n"


def skipping(reason):
    return f"{HEAD}    def test_skips(self): self.skipTest({reason!r})\n{TAIL}"


@needs("ctest")
class Skips(Case):
    def check(self, name, source, *options, status):
        build = Path(tempfile.mkdtemp(dir=self.folder))
        (build / "some.py").write_text(source)
        (build / "CTestTestfile.cmake").write_text(f'add_test({name} "{sys.executable}" some.py)\n')
        run("ctest", cwd=build)
        done = run(ROOT / "scripts/check_skips.py", *options, build, status=status)
        return done.stdout + done.stderr

    def test_a_listed_reason_passes_and_is_shown(self):
        said = self.check("live.some", skipping("fewer than two CPUs"), "--strict", status=0)
        self.assertEqual(said, "1 skipped: fewer than two CPUs (live.some)\n")

    def test_a_reason_counts_only_for_the_tests_it_is_listed_for(self):
        self.check("cli.some", skipping("fewer than two CPUs"), "--strict", status=1)

    def test_another_reason_fails_only_the_strict_check(self):
        said = self.check("live.some", skipping("no finding"), "--strict", status=1)
        self.assertIn("live.some Some.test_skips | no finding", said)
        self.assertIn("no finding", self.check("live.some", skipping("no finding"), status=0))

    def test_a_file_that_runs_nothing_fails(self):
        self.assertIn("ran no test", self.check("cli.some", HEAD, "--strict", status=1))

    def test_a_bare_cmocka_skip_fails(self):
        source = "print('[==========] 2 test(s) run.\\n[  SKIPPED ] 1 test(s), listed below:')"
        self.assertIn("no reason", self.check("unit.some", source, "--strict", status=1))


if __name__ == "__main__":
    main()
