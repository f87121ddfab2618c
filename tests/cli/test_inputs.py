"""How files and values on a command line are taken: from pipes, as saved, and when wrong."""
import json
import os
import struct
import threading

import harness
import scenes
from harness import AUXC2C, auxc2c, needs, report, run


@needs("cc", "nm")
class Inputs(harness.Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.recording = scenes.server(cls.folder)
        cls.saved = auxc2c("report", "--json", "-i", cls.recording).stdout
        cls.archive = cls.folder / "packed.tar.zst"
        auxc2c("archive", "-i", cls.recording, "-o", cls.archive)

    def write(self, name, content):
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def shell(self, line, status=0):
        """Runs `line` in bash, where $0 is auxc2c, $1 the recording and $2 its archive."""
        return run("bash", "-c", line, AUXC2C, self.recording, self.archive, status=status,
                   cwd=self.folder)


class Pipes(Inputs):
    def test_recordings_and_archives(self):
        wanted = json.loads(self.saved)["findings"]
        for line in ("$0 report --json -i <(cat $1)", "$0 report --json -i <(cat $2)",
                     "cat $2 | $0 report --json -i -", "$0 report --json -i - <$2",
                     "cat $2 | $0 report --json -i /dev/stdin",
                     "cat $1 | $0 archive -i - -o - | $0 report --json -i -",
                     "$0 archive -i <(cat $2) -o again && $0 report --json -i again"):
            with self.subTest(line):
                self.assertEqual(json.loads(self.shell(line).stdout)["findings"], wanted)

    def test_both_sides_of_diff(self):
        self.write("base.json", self.saved)
        for line in ("$0 diff --json <(cat base.json) $1", "cat base.json | $0 diff --json - $1",
                     "$0 diff --json <(cat $2) <(cat base.json)", "cat $1 | $0 diff --json $1 -"):
            with self.subTest(line):
                findings = json.loads(self.shell(line).stdout)["findings"]
                self.assertEqual({finding["name"]: finding["change"] for finding in findings},
                                 dict.fromkeys(["tally", "requests", "buckets"], "same"))

    def test_a_named_pipe_keeps_its_name(self):
        pipe = self.folder / "fifo"
        os.mkfifo(pipe)
        for words in ["info", "-i", pipe], ["diff", pipe, self.recording]:
            writer = threading.Thread(target=pipe.write_bytes, args=[b"PERFILE2 and no more"])
            writer.start()
            self.assertIn(f"auxc2c: {pipe}: ", auxc2c(*words, status=2).stderr)
            writer.join()

    def test_an_endless_pipe_of_something_else_is_refused(self):
        for line, cause in (("yes | $0 report -i -", "standard input: not a perf.data file"),
                            ("$0 report -i /dev/zero", "/dev/zero: not a perf.data file"),
                            ("yes | $0 diff - $1", "standard input: text, but not JSON")):
            with self.subTest(line):
                self.assertIn(cause, self.shell(f"ulimit -f 1000; {line}", status=2).stderr)

    def test_standard_input_serves_once(self):
        for line in "$0 diff - - <$1", "$0 report -i - --kallsyms - <$1":
            self.assertIn("only one file", self.shell(line, status=2).stderr)


class Accepted(Inputs):
    GATE = "$0 report -i $1 --fail-on false-sharing"

    def test_from_pipes_and_from_several_files(self):
        self.write("a", "tally\n")
        self.write("b", "buckets\n")
        self.shell(f"{self.GATE} --accept-file a", status=1)
        for words in ("--accept-file <(cat a b)", "--accept-file a --accept-file b",
                      "--accept-file - --accept buckets <a",
                      "--accept-file <(cat b) --accept-file <(cat a)"):
            with self.subTest(words):
                self.assertEqual(self.shell(f"{self.GATE} {words}").stderr, "")

    def test_a_name_that_matches_nothing_earns_a_notice(self):
        self.write("known", "tally\nrequests\nBuckets\n")
        done = self.shell(f"{self.GATE} --accept-file known --accept buckets --accept gone")
        self.assertEqual(done.stderr.splitlines(),
                         [f"auxc2c: --accept: '{name}' matches no finding of this report"
                          for name in ("Buckets", "gone")])

    def test_no_gate_earns_one_too(self):
        self.assertIn("without --fail-on", self.shell("$0 report -i $1 --accept tally").stderr)


class Baselines(Inputs):
    def test_as_another_tool_rewrote_it(self):
        wanted = auxc2c("diff", "--json", self.write("plain", self.saved), self.recording).stdout
        rewritten = json.dumps(json.loads(self.saved, parse_int=float), indent="\t", sort_keys=True)
        path = self.write("rewritten", "\ufeff" + rewritten.replace("\n", "\r\n") + "\r\n\r\n")
        self.assertEqual(auxc2c("diff", "--json", path, self.recording).stdout, wanted)

    def test_the_cause_is_named(self):
        lines = self.saved.count("\n")
        for content, cause in (
                (self.saved.encode("utf-16"), "UTF-16"), (self.saved.encode("utf-16-be"), "UTF-16"),
                (self.saved.encode("utf-16-le"), "UTF-16"),
                ("auxc2c: warning: lost\n" + self.saved, "before the JSON, from 'auxc2c: warning"),
                (self.saved + "done\n", f"after the JSON, from line {lines + 1}"),
                (self.saved * 2, f"second report, from line {lines + 1}"),
                (self.saved[:-20], "not valid JSON"),
                (auxc2c("report", "-i", self.recording).stdout, "text, but not JSON")):
            with self.subTest(cause):
                done = auxc2c("diff", self.write("baseline", content), self.recording, status=2)
                self.assertIn(cause, done.stderr)


class Compressed(Inputs):
    def test_zstd_that_starts_with_a_skippable_frame(self):
        """pzstd writes one before each frame."""
        skippable = struct.pack("<III", 0x184D2A50, 4, self.archive.stat().st_size)
        path = self.write("parallel.zst", skippable + self.archive.read_bytes())
        self.assertEqual(report(path)["findings"], json.loads(self.saved)["findings"])


class Values(Inputs):
    def test_what_would_be_ignored_is_refused(self):
        reporting = ["report", "-i", self.recording]
        for words, cause in (
                ([*reporting, "--html", "--json"], "--html needs a value, FILE, before --json"),
                ([*reporting, "--html", "-v"], "--html needs a value"),
                ([*reporting, "--accept", "--json"], "--accept needs a value"),
                ([*reporting, "--symfs="], "--symfs needs a value"),
                ([*reporting, "--cgroup", ""], "--cgroup needs a value"),
                ([*reporting, "--symfs", "nowhere"], "--symfs nowhere: cannot open: No such"),
                ([*reporting, "--symfs", self.recording], "is not a folder"),
                ([*reporting, "--buildid-dir", self.recording], "is not a folder"),
                ([*reporting, "--vmlinux", "nowhere"], "--vmlinux nowhere: cannot open"),
                ([*reporting, "--kallsyms", "."], "--kallsyms .: is a folder"),
                ([*reporting, "--accept-file", "nowhere"], "--accept-file nowhere: cannot open"),
                ([*reporting, "--top", "0"], "--top takes a number from 1"),
                ([*reporting, "--line-size", "0"], "--line-size takes a number from 1"),
                (["diff", "--symfs", "nowhere", self.recording, self.recording], "--symfs nowhere"),
                (["record", "-F", "0", "true"], "--freq takes a number from 1"),
                (["record", "-c", "0", "true"], "--count takes a number from 1"),
                (["record", "--ldlat", "0", "true"], "--ldlat takes a number from 1"),
                (["record", "-o", "--", "true"], "--output needs a value"),
                (["record", "-z", "23", "true"], "'23' is not a level"),
                *((["record", "--duration", zero, "true"], "above 0") for zero in ("0", "0ms")),
                *((["record", "--duration", time, "true"], "100ms or 1m")
                  for time in ("1x", "m", "-1", "1m30", "nan", "inf", "1e300", "1,5"))):
            with self.subTest(words[-3:]):
                before = set(os.listdir(self.folder))
                self.assertIn(cause, auxc2c(*words, status=2, cwd=self.folder).stderr)
                self.assertEqual(set(os.listdir(self.folder)), before)

    def test_a_cache_that_is_not_there_earns_a_warning(self):
        done = auxc2c("report", "-i", self.recording, "--buildid-dir", self.folder / "nowhere")
        self.assertIn("no such folder", done.stderr)

    def test_an_optional_value_may_stand_alone(self):
        self.assertEqual(self.shell("$0 report -i $1 -g none --itrace M").stdout,
                         self.shell("$0 report -i $1 -gnone --itrace=M").stdout)


if __name__ == "__main__":
    harness.main()
