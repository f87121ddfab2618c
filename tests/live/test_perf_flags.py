"""The flags that record and script share with perf, beside the installed perf."""
import json
import re
import subprocess

import harness
from harness import AUXC2C, auxc2c, needs, run, tool
from live import RecorderCase, samples


@needs("cc", "perf")
class Flags(RecorderCase):
    def info(self):
        return json.loads(auxc2c("info", "--json", "-i", self.data).stdout)

    def record_by_perf(self, *arguments):
        path = self.folder / "theirs.data"
        run("perf", "record", "-B", "-N", "--no-bpf-event", "-e", "cpu-clock:u", "-o", path,
            *arguments)
        return path

    def stream(self, *arguments):
        done = auxc2c("record", "--source", "timer", "-o", "-", *arguments, text=False)
        self.data.write_bytes(done.stdout)
        return done

    def test_both_read_a_stream_from_a_pipe(self):
        program = self.compile("deep_calls.c", "-O1")
        for options in (), ("-z",):
            done = self.stream(*options, "--", "sh", "-c", f"echo noise; exec {program} 20")
            self.assertIn(b"noise\n", done.stderr)
            ours, theirs = (run(reader, "script", "-i", "-", "-F", "comm,tid,time,event,ip,sym",
                                input=done.stdout, text=False) for reader in (AUXC2C, "perf"))
            self.assertRegex(ours.stdout, b"cpu-clock.* count")
            # A function of libc has several names.
            self.assertEqual(*([line.split()[:5] for line in listed.stdout.splitlines()]
                               for listed in (ours, theirs)))
            self.assertEqual((ours.stderr, theirs.stderr), (b"", b""))
            info = self.info()
            self.assertEqual((info["form"], info["usage"]["cut"]), ("pipe", None))
            self.assertGreater(info["usage"]["user"], 0)

    def test_a_stream_keeps_a_heap_log_that_no_record_could_hold(self):
        source = self.folder / "blocks.c"
        source.write_text("""#include <stdio.h>
            #include <stdlib.h>
            #include <time.h>
            #include <unistd.h>
            int main(void) {
                void *last;
                for (int i = 0; i < 50000; i++) last = malloc(24 + i % 7);
                struct timespec now;
                clock_gettime(CLOCK_MONOTONIC, &now);
                printf("block %d %lld %lu\\n", getpid(), now.tv_sec * 1000000000LL + now.tv_nsec,
                       (unsigned long)last);
            }""")
        done = self.stream("-q", "--heap", self.compile(source))
        tags = [part["tag"] for part in self.info()["parts"]]
        self.assertEqual((tags.count(1), tags.count(10)), (1, 1))
        self.assertGreater(sum(part["bytes"] for part in self.info()["parts"]), 2 << 16)
        answer = tool("ask_machine", self.data, input=done.stderr.decode()).stdout.split("\t")
        self.assertEqual(answer[:2], [done.stderr.decode().split()[3], str(24 + 49999 % 7)])

        self.data.write_bytes(done.stdout[:done.stdout.rindex(b"auxc2c\r\n\xfb") - 8])
        self.assertTrue(self.info()["cut_short"])

    def test_a_stream_is_refused_where_it_would_be_lost(self):
        self.assertIn("needs a file", auxc2c("run", "-o", "-", "true", status=2).stderr)
        done = subprocess.run([AUXC2C, "record", "-o", "-", "true"], stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True, cwd=self.folder)
        self.assertIn("leave out 2>&1", done.stdout)

    def test_only_the_chosen_thread(self):
        puppet = self.start(self.compile("puppet.c", "-O1"))
        chosen, _ = self.order(puppet, "t"), self.order(puppet, "t")
        self.assertIn("Only the threads of -t", self.record("-t", chosen, "sleep", 0.2).stderr)
        for path in self.data, self.record_by_perf("-t", chosen, "sleep", 0.2):
            self.assertEqual({sample["tid"] for sample in samples(path)}, {chosen})
            self.assertNotIn("inherit: 1", run("perf", "evlist", "-v", "-i", path).stdout)
        usage = self.info()["usage"]
        self.assertLess(usage["user"], 1.2 * usage["wall"])

    def test_the_fields_that_perf_adds(self):
        def fields(path):
            text = run("perf", "evlist", "-v", "-i", path).stdout
            return set(re.search(r"sample_type: ([\w|]+)", text)[1].split("|"))
        self.record("true")
        plain = fields(self.data)
        flags = "-d", "-W", "--sample-cpu", "-T", "-P"
        flags += ("--phys-data",) if harness.may_sample(whole_cpu=True) else ()
        self.assertEqual(self.record("-q", "--", *flags, "-m", "8,16", "--", "true").stderr, "")
        self.assertEqual(fields(self.data), plain | fields(self.record_by_perf(*flags, "true")))

    @needs("c++")
    def test_inlined_frames_and_mangled_names(self):
        def chains(*command):
            """Those of the loop, without the addresses, which perf's versions give differently."""
            text = run(*command, "-i", self.data, "--max-stack", 2, "-F", "ip,sym").stdout
            text = re.sub(r"\((long)?\)", "", text)  # perf 6.12 adds the parameters
            return {tuple(line.split(maxsplit=1)[1] for line in chain.strip().splitlines())
                    for chain in text.split("\n\n") if re.search(r"serve(El)?\n", chain)}
        self.record("-u", "--call-graph", "dwarf,1024", self.compile("inlined_calls.cpp", "-O1"))
        self.assertIn(("shop::add (inlined)", "shop::scan (inlined)", "shop::serve",
                       "shop::open (inlined)", "main"), chains(AUXC2C, "script"))
        for flags in ("--inline",), ("--inline", "--no-demangle"), ("--no-inline", "--no-demangle"):
            self.assertEqual(chains(AUXC2C, "script", *flags), chains("perf", "script", *flags))
        frames = [each["callchain"] for each in samples(self.data, "--inline")]
        self.assertIn({"sym": "shop::add", "inlined": True},
                      [{key: chain[0].get(key) for key in ("sym", "inlined")} for chain in frames])

    def test_a_delay_in_milliseconds(self):
        command = "sh", "-c", f"{self.compile('deep_calls.c', '-O1')} 1 && exec sleep 0.3"
        self.record("-D", 60000, *command)
        self.assertEqual(samples(self.data), [])
        self.assertIn("before --delay was over", " ".join(self.info()["warnings"]))

    def test_both_miss_what_ends_within_the_delay(self):
        early = self.compile("deep_calls.c", "-O1", name="early")
        late = self.compile("deep_calls.c", "-O1", name="late")
        command = "-D", 700, "sh", "-c", f"{early} 10 && sleep 1 && {late} 10"
        self.record(*command)
        self.assertNotIn("--delay", " ".join(self.info()["warnings"]))
        for path in self.data, self.record_by_perf(*command):
            self.assertEqual({each["comm"] for each in samples(path)} & {"early", "late"}, {"late"})

    def test_both_map_buffers_of_the_same_size_and_say_nothing(self):
        def buffers(*recorder):
            done = run(*recorder, "-q", "-o", self.data, "-m", size, "--",
                       "sh", "-c", "grep perf_event /proc/$PPID/maps")
            self.assertRegex(done.stderr, r"\A(rounding mmap.*\n)?\Z")  # perf's, despite -q
            return {int(end, 16) - int(start, 16)
                    for start, end in re.findall(r"(?m)^(\w+)-(\w+)", done.stdout)}
        for size in "8", "5", "100K", "8,16":
            ours = buffers(AUXC2C, "record", "--source", "timer")
            self.assertEqual(len(ours), 1)
            self.assertEqual(ours, buffers("perf", "record", "-B", "-N", "--no-bpf-event", "-e",
                                           "cpu-clock:u"))

    def test_all_cpus_after_the_dashes(self):
        if not harness.may_sample(whole_cpu=True):
            return self.assertIn("paranoid", self.record("--", "-a", "true", status=2).stderr)
        puppet = self.start(self.compile("puppet.c", "-O1"))
        outsider = self.order(puppet, "t")
        self.record("--", "-a", "sleep", 0.2)
        # perf c2c hands what follows the dashes to perf record.
        for path in self.data, self.record_by_perf("-a", "sleep", 0.2):
            self.assertIn(outsider, {sample["tid"] for sample in samples(path)})


if __name__ == "__main__":
    harness.main()
