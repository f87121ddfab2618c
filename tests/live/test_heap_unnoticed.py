"""--heap changes nothing that a program can tell: its blocks, its functions, its surroundings."""
import json
import os
import platform
import resource
import shutil
import signal
import unittest
from pathlib import Path

import harness
from harness import SHARED, needs, needs_shared, run, tool
from live import RecorderCase, wait_until

DEFAULTS = SHARED / "workloads" / "defaults"
needs_root = unittest.skipUnless(os.geteuid() == 0, "needs root")


class Case(RecorderCase):
    def tracked(self, *command, **options):
        return self.record("--heap", "--", *command, **options)

    def assert_same(self, *command, **options):
        plain = run(*command, **options)
        tracked = self.tracked(*command, **options)
        self.assertEqual(tracked.stdout, plain.stdout)
        self.assertEqual([line for line in tracked.stderr.splitlines()
                          if not line.startswith("auxc2c:")], plain.stderr.splitlines())
        return plain.stdout + plain.stderr

    def assert_blocks_logged(self, output, count=1):
        claims = [line for line in output.splitlines() if line.startswith("block ")]
        answers = tool("ask_machine", self.data, input="\n".join(claims) + "\n").stdout.splitlines()
        self.assertEqual(len(claims), count)
        self.assertEqual([answer.split("\t")[:2] for answer in answers],
                         [[claim.split()[3], "77"] for claim in claims])


@needs("c++")
class Functions(Case):
    def with_library(self, source):
        library = self.compile(DEFAULTS / source, "-shared", "-fPIC", "-DLIBRARY")
        return self.compile(DEFAULTS / source, library, name=source + ".exe")

    @needs_shared
    def test_a_librarys_own_operators(self):
        self.assertEqual(self.assert_same(self.with_library("heap_library_new.cpp")),
                         "fine, 1 calls\n")

    @needs_shared
    def test_a_librarys_own_mmap(self):
        self.assertIn("saw 1 mmap", self.assert_same(self.with_library("heap_mmap_hook.c")))

    @needs_shared
    def test_dlerror_keeps_its_message(self):
        self.assertIn("cannot open", self.assert_same(self.compile(DEFAULTS / "heap_dlerror.cpp")))

    def test_a_plugins_own_operators(self):
        plugin = self.compile("heap_plugin.cpp", "-shared", "-fPIC", "-DPLUGIN")
        host = self.compile("heap_plugin.cpp", "-fno-exceptions", "-ldl", compiler="cc")
        self.assertEqual(self.assert_same(host, plugin), "2 calls, at 0 and 0\n")

    @needs_shared
    def test_a_child_with_address_sanitizer(self):
        child = self.compile(DEFAULTS / "asan_child.c", "-fsanitize=address", "-DROUNDS=10")
        for wrapper in (["env"], ["sh", "-c"], [self.compile("heap_starts.c", "-static")]):
            with self.subTest(wrapper):
                self.assert_same(*wrapper, child)
        self.assertIn("runs with a sanitizer", self.tracked(child).stderr)


class Surroundings(Case):
    def setUp(self):
        super().setUp()
        self.starts = self.compile("heap_starts.c")

    @needs_shared
    def test_threads_take_no_more_of_the_heap(self):
        layout = self.compile(DEFAULTS / "layout.c", "-O2", "-D__atomic_fetch_add(...)=")
        verdicts = {self.assert_same(layout, size).split(": ")[1] for size in (24, 56)}
        self.assertEqual(verdicts, {"SAME LINE\n", "different lines\n"})

    def test_keys_descriptors_and_distances(self):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        self.assertIn("descriptors", self.assert_same(
            self.starts, "surroundings",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))))

    def test_every_child_is_tracked_and_none_sees_it(self):
        ways = ("it's execv execvp execvpe execl execlp execle fexecve cleared spawn spawnp system "
                "popen closed").split()
        # A sanitized recorder would refuse to start behind a preloaded library.
        theirs = {"LD_PRELOAD": "libm.so.6", "ASAN_OPTIONS": "verify_asan_link_order=0"}
        for preload in ({}, theirs):
            with self.subTest(preload):
                command = ["sh", "-c", 'for way; do "$0" "$way"; done', self.starts, *ways]
                plain, tracked = (start(*command, env=os.environ | preload).stdout
                                  for start in (run, self.tracked))
                self.assertEqual(*([line for line in output.splitlines() if line[:6] != "block "]
                                   for output in (tracked, plain)))
                self.assert_blocks_logged(tracked, len(ways))

    def test_threads_that_have_ended_give_their_room_back(self):
        output = self.tracked(self.starts, "threads").stdout
        self.assert_blocks_logged(output, 1000)
        self.assertIn(output.count("slot"), range(2, 100))

    @needs_root
    @needs_shared
    @needs("setpriv")
    def test_a_server_that_gives_up_root(self):
        self.folder.chmod(0o755)
        private = self.folder / "private"
        private.mkdir(0o700)
        shutil.copy(harness.BUILD / "libauxc2c-heap.so", private)
        record = [shutil.copy(harness.AUXC2C, private), "record", "--source", "timer", "--heap",
                  "-o", self.data, "--"]
        server = self.compile(DEFAULTS / "heap_drops_root.c", "-O2")
        for command in ([server], ["setpriv", "--reuid", 65534, server, "x"]):
            with self.subTest(command):
                self.assertNotIn("preload", run(*record, *command).stderr)
                self.assertIn("heap_drops_root.c:16", json.dumps(harness.report(self.data)))
        self.assert_blocks_logged(run(*record, self.starts, "daemon").stdout)

    def test_a_killed_recorder_leaves_no_log(self):
        temporary = self.folder / "temporary"
        temporary.mkdir()
        recorder = self.start_recorder("--heap", "--", "sh", "-c",
                                       "echo $$; while :; do set -- a b c; done",
                                       env=os.environ | {"TMPDIR": str(temporary)})
        self.addCleanup(os.killpg, recorder.pid, signal.SIGKILL)
        descriptors = Path(f"/proc/{int(recorder.stdout.readline())}/fd")
        log, = (fd for fd in descriptors.iterdir() if "heap.log" in os.readlink(fd))
        wait_until(lambda: log.stat().st_blocks > 2048, "a megabyte of log")
        self.assertEqual(os.listdir(temporary), [])
        recorder.kill()
        wait_until(lambda: log.stat().st_blocks < 512, "the program to let go of the log")


class RealPrograms(Case):
    """Each makes the same calls to its allocator, and gets the same offsets in their pages."""

    def check(self, *command, text="", seen=lambda call: call):
        log = self.folder / "witness.log"
        witness = self.compile("heap_witness.c", "-O1", "-shared", "-fPIC")
        # Programs hash addresses, so only without randomisation are two plain runs alike.
        command = ["setarch", platform.machine(), "-R", "env", f"LD_PRELOAD={witness}",
                   f"WITNESS_LOG={log}", *command]
        results = []
        for start in (run, self.tracked):
            log.unlink(missing_ok=True)
            results.append((start(*command, input=text, cwd=self.folder).stdout,
                            [seen(call) for call in log.read_text().splitlines()]))
        (output, calls), (tracked_output, tracked_calls) = results
        self.assertTrue(output)
        self.assertEqual(tracked_output, output)
        self.assertGreater(len(calls), 1000)
        self.assertEqual(len(tracked_calls), len(calls))
        self.assertEqual([pair for pair in zip(tracked_calls, calls) if pair[0] != pair[1]][:5], [])
        self.assertGreater(self.data.stat().st_size, 2 * len(calls), "the tracker was not there")

    @needs("bash")
    def test_bash(self):
        self.check("bash", "-c", "for i in {1..500}; do a[i]=$((i*i)); done; echo ${a[@]}; export")

    @needs("sqlite3")
    def test_sqlite(self):
        self.check("sqlite3", text="""
            create table t as with recursive n(i) as (select 1 union select i + 1 from n limit 5000)
                select i, printf('%x', i * i) s from n;
            select s, count(*) from t group by substr(s, 1, 2);""")

    @needs("jq")
    def test_jq(self):
        self.check("jq", "group_by(.k) | map(length)",
                   text=json.dumps([{"k": i % 37, "v": str(i)} for i in range(3000)]))

    @needs("ninja")
    def test_ninja(self):
        (self.folder / "build.ninja").write_text("rule cc\n  command = cc $in -o $out\n" + "".join(
            f"build {i}.o: cc {i}.c\n" for i in range(2000)))
        self.check("ninja", "-t", "commands")

    @needs("clang-format")
    def test_clang_format(self):
        self.check("clang-format", "--style=GNU",
                   text=(harness.PROGRAMS / "allocations.cpp").read_text())

    @needs("redis-check-aof")
    def test_redis_with_jemalloc(self):
        self.assertIn("jemalloc", run("ldd", shutil.which("redis-check-aof")).stdout)
        (self.folder / "redis.aof").write_text("".join(
            f"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n${i}\r\n{'v' * i}\r\n" for i in range(1, 2000)))

        def seen(call):
            """jemalloc starts each large block at a random line of its page."""
            name, size, offset = call.split()
            return name, size, int(offset, 16) % (64 if int(size) >= 16384 else 4096)

        self.check("redis-check-aof", "redis.aof", seen=seen)


if __name__ == "__main__":
    harness.main()
