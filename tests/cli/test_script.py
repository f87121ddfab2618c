"""script and inject on real recordings, against the installed perf."""
import json
import shutil
import subprocess

from harness import (AUXC2C, SHARED, Case, auxc2c, main, needs, needs_library, needs_shared,
                     perf_version, run)

TRACES = SHARED / "traces"
MIXED = TRACES / "format/perf.data.hw_and_sw-3.4"
PEBS = TRACES / "pebs/perf.data.weight_struct"


def samples(path, *arguments):
    lines = auxc2c("script", "--json", "-i", path, *arguments).stdout.splitlines()
    return [json.loads(line) for line in lines]


def comparable(text):
    """Our text is that of perf 6.1. Later ones widen columns, and add to each branch record."""
    if perf_version() <= (6, 1):
        return text.splitlines()
    return [" ".join(word.removesuffix("/-") for word in line.split()) for line in text.splitlines()]


@needs_shared
@needs("perf")
class AgainstPerf(Case):
    def test_same_text(self):
        for path, *arguments in (
                (MIXED,), (MIXED, "--ns", "-F", "+pid,-period"), (MIXED, "-F", "sw:tid,ip"),
                (MIXED, "-C", "1", "--time", "2761.5,2762"), (MIXED, "--comms", "perf"),
                (PEBS, "-F", "comm,pid,tid,cpu,time,event,addr,weight,ins_lat,ip"),
                (TRACES / "format/perf.data.forkexit-3.8", "-F", "comm,tid,time,ip"),
                (TRACES / "format/perf.data.branch-4.14", "-F", "ip,brstack"),
                (TRACES / "format/perf.data.callgraph-3.8", "-G", "-F", "comm,tid,ip")):
            with self.subTest(path=path.name, arguments=arguments):
                theirs = comparable(run("perf", "script", "-i", path, *arguments).stdout)
                ours = comparable(auxc2c("script", "-i", path, *arguments).stdout)
                self.assertTrue(theirs)
                self.assertEqual(len(ours), len(theirs))
                for our_line, their_line in zip(ours, theirs):
                    # perf 6.12 has no name for a thread that only inherited one.
                    if their_line.startswith(":") and perf_version() > (6, 1):
                        our_line, their_line = (line.partition(" ")[2]
                                                for line in (our_line, their_line))
                    self.assertEqual(our_line, their_line)

    def test_perf_reads_what_inject_writes(self):
        for path in (MIXED, PEBS, TRACES / "format/perf.data.branch-4.14"):
            output = self.folder / path.name
            auxc2c("inject", "-i", path, "-o", output)
            before, after = (run("perf", "script", "-F", "comm,tid,time,event,ip", "-i", file).stdout
                             for file in (path, output))
            self.assertTrue(before and before == after, path)
            run("perf", "report", "--stdio", "--header", "-I", "-i", output)

    def test_both_read_what_inject_streams(self):
        fields = "script", "-F", "comm,tid,time,event,ip,dso"
        for path in (MIXED, PEBS, TRACES / "format/perf.data.piped.lost_samples-4.4"):
            stream = auxc2c("inject", "-i", path, "-o", "-", text=False).stdout
            for program in AUXC2C, "perf":
                listed = run(program, *fields, "-i", "-", input=stream, text=False).stdout
                self.assertTrue(listed, path)
                self.assertTrue(listed.split() == run(program, *fields, "-i", path,
                                                      text=False).stdout.split(), path)

    @needs_library("libipt")
    def test_an_injected_trace_lists_as_the_trace_did(self):
        trace, output = TRACES / "pt/perf.data.intel_pt-4.14", self.folder / "injected.data"
        auxc2c("inject", "--itrace=bp", "-i", trace, "-o", output)
        fields = ("-F", "tid,time,event,synth,ip")
        decoded = sorted(comparable(auxc2c("script", "--itrace=bp", "-i", trace, *fields).stdout))
        self.assertTrue(any("cbr: 29" in line for line in decoded))
        for program in (AUXC2C, "perf"):
            listed = run(program, "script", "-i", output, *fields).stdout
            self.assertEqual(sorted(comparable(listed)), decoded, program)


@needs_shared
class Script(Case):
    def test_time_order_for_any_thread_count(self):
        listed = samples(MIXED, "-j", "1")
        self.assertEqual(len(listed), 4941)
        self.assertEqual([s["time"] for s in listed], sorted(s["time"] for s in listed))
        self.assertTrue(listed == samples(MIXED, "-j", "7"))

    def test_filters(self):
        listed = samples(MIXED)
        chosen = next(s for s in listed if s["pid"])
        for key in ("pid", "tid", "cpu"):
            self.assertEqual(samples(MIXED, f"--{key}", chosen[key]),
                             [s for s in listed if s[key] == chosen[key]])
        self.assertTrue(samples(MIXED, "--time", "50%/1") + samples(MIXED, "--time", "50%-100%")
                        == listed)
        self.assertEqual(samples(MIXED, "-S", "no_such_function"), [])

    def test_json_has_the_memory_fields(self):
        first = samples(PEBS)[0]
        self.assertEqual((first["addr"], first["weight"], first["data_src"], first["tid"]),
                         ("0x55ffba5cda08", 225, "0x11868100242", 20144))

    def test_closed_pipe_ends_quietly(self):
        with subprocess.Popen([AUXC2C, "script", "-i", MIXED], stdout=subprocess.PIPE,
                              stderr=subprocess.PIPE) as process:
            process.stdout.readline()
            process.stdout.close()
            self.assertEqual((process.stderr.read(), process.wait()), (b"", 0))

    def test_inject_spares_its_input(self):
        output, backup = self.folder / "own.data", self.folder / "own.data.old"
        for path in (output, backup):
            shutil.copyfile(PEBS, path)
            self.assertIn("replace the input",
                          auxc2c("inject", "-i", path, "-o", output, status=2).stderr)
            self.assertTrue(path.read_bytes() == PEBS.read_bytes())


class Mistakes(Case):
    def test_options_are_checked_before_the_file(self):
        for *arguments, hint in (("-F", "ip,adr", "no field 'adr'"), ("-F", "ip,+addr", "+ or -"),
                                 ("--time", "5,2", "START,STOP"), ("--tid", "x", "give numbers")):
            self.assertIn(hint, auxc2c("script", "-i", "absent", *arguments, status=2).stderr)


if __name__ == "__main__":
    main()
