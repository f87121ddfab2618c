"""report as text, JSON and HTML: what each says, its options, and where its output goes."""
import json
import os
import re
import subprocess
from html.parser import HTMLParser

import harness
import scenes
from harness import AUXC2C, ROOT, SHARED, auxc2c, needs, needs_shared, report

UTF8 = {**os.environ, "LC_ALL": "C.UTF-8"}


def text(path, *options, env=None):
    return auxc2c("report", "-i", path, *options, env=env or UTF8, encoding="utf-8").stdout


def statistics(output):
    return dict(re.findall(r"^  (\S.*?) +: +(\S+)$", output, re.M))


def keys_of(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys_of, value.values()))
    return set().union(*map(keys_of, value)) if isinstance(value, list) else set()


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.text += data


@needs("cc", "nm")
class Planted(harness.Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.server = scenes.server(cls.folder)


class Text(Planted):
    def test_first_screen_says_what_where_and_how_much(self):
        screen = text(self.server).splitlines()[:24]
        self.assertLessEqual(max(map(len, screen)), 80)
        screen = "\n".join(screen)
        for wanted in ("3 findings", "Measured by Intel PEBS", "1. False sharing in tally",
                       "62% of sampled latency", "tally.sent", "on_send, server.c:19",
                       "1001 receiver " + "W" * 8 + "·" * 56,
                       "1002 sender   " + "·" * 8 + "W" * 8 + "·" * 48):
            self.assertIn(wanted, screen)

    def test_one_finding_takes_one_screen(self):
        output = text(ROOT / "tests" / "traces" / "packet_counters.tar.zst")
        self.assertLessEqual(len(output.splitlines()), 24)
        self.assertLessEqual(max(map(len, output.splitlines())), 80)
        for wanted in ("False sharing in stats", "W" * 8, "stats.sent", "packet_counters.c:27",
                       "_Alignas(64) atomic_long sent;"):
            self.assertIn(wanted, output)

    @needs("c++")
    def test_long_names_keep_their_type_and_field(self):
        program = self.compile("long_names.cpp", "-std=c++17", "-no-pie")
        rows = (row.split() for row in harness.run("nm", program).stdout.splitlines())
        at = {"tally" if "tally" in row[-1] else row[-1]: int(row[0], 16) for row in rows if len(row) == 3}
        lines = ["process", f"elf path={program}", "thread tid=1001"]
        for cpu in 0, 1:
            lines += scenes.fight(1000 + cpu, cpu, at["main"], at["tally"] + 8 * cpu, 400)
        output = text(scenes.plant(self.folder / "long.data", lines))
        for wanted in r"False sharing in \S*tally", r"tally\S*\.misses ", r"Big<[^\n]{,40}>\)":
            self.assertRegex(output.split("  Fix ")[0], wanted)
        self.assertLessEqual(len(output.split("  Fix ")[0].splitlines()), 20)

    def test_tables_come_only_with_the_options_of_perf(self):
        titles = "Trace Event Information", "Shared Data Cache Line Table", "Pareto"
        brief = text(self.server)
        self.assertEqual([title for title in titles if title in brief], [])
        for options in ["--brief"], ["--brief", "--stdio"], ["--top", "3"], ["-f"]:
            self.assertEqual(text(self.server, *options), brief, options)
        for option in ("--stdio", "-dtot", "-ciaddr", "-N", "--full-symbols", "--no-source", "-g",
                       "--stitch-lbr", "--show-all", "--double-cl"):
            output = text(self.server, option)
            self.assertEqual([title for title in titles if title not in output], [], option)

    def test_shared_bytes_are_marked(self):
        self.assertIn("  same bytes    ^^^^^^^^\n", text(self.server))

    def test_wide_lines_still_fit(self):
        output = text(self.server, "--line-size", "128")
        self.assertIn("1002 sender   ····WWWW" + "·" * 56 + "\n", output)
        self.assertEqual(output, text(self.server, "--double-cl", "--brief"))

    def test_plain_locale_gives_ascii_without_colour(self):
        output = text(self.server, env={**os.environ, "LC_ALL": "C"})
        self.assertRegex(output, r"\A[ -~\n]*\Z")

    def test_nothing_found_and_inconclusive_differ(self):
        quiet, blind = text(scenes.quiet(self.folder)), text(scenes.blind(self.folder))
        self.assertTrue(quiet.startswith("No contention found."))
        self.assertTrue(blind.startswith("Inconclusive"))
        self.assertNotIn("No contention", blind)

    def test_no_memory_samples(self):
        empty = self.folder / "empty.data"
        harness.tool("plant", "spe", empty, input="process\n")
        output = text(empty, "--no-itrace")
        self.assertRegex(output, "no memory samples")

    def test_statistics(self):
        output = text(self.server, "--stats")
        self.assertNotIn("Pareto", output)
        found = statistics(output)
        for label, value in (("Total records", "2800"), ("Load Local HITM", "900"),
                             ("Load Remote HITM", "500"), ("Store Operations", "1400"),
                             ("LLC Misses to Remote cache (HITM)", "100.0%"),
                             ("Total Shared Cache Lines", "4")):
            self.assertEqual(found[label], value, label)

    @needs("perf")
    def test_statistics_agree_with_perf(self):
        done = harness.run("perf", "c2c", "report", "--stats", "-i", self.server)
        theirs, ours = statistics(done.stdout), statistics(text(self.server, "--stats"))
        self.assertLessEqual(set(theirs), set(ours))
        for label in ("Total records", "Load Operations", "Load Local HITM", "Load Remote HITM",
                      "Store Operations", "Store L1D Hit", "Total Merged records"):
            self.assertEqual(ours[label], theirs[label], label)

    def test_display_ranks_the_lines(self):
        def ranked(*options):
            table = text(self.server, "-d", *options).split("Line Table")[1].split("Pareto")[0]
            return re.findall(r"sharing +(\w+)$", table, re.M)
        self.assertEqual(ranked("tot"), ["tally", "requests", "buckets", "buckets"])
        self.assertEqual(ranked("rmt"), ["tally", "buckets", "buckets"])
        self.assertEqual(ranked("rmt", "--show-all")[:4], ["tally", "buckets", "buckets", "requests"])

    def test_table_options(self):
        def pareto(*options):
            return text(self.server, "--stdio", *options).split("Pareto")[1]
        self.assertIn("Source:Line", pareto())
        self.assertNotIn("Source:Line", pareto("--no-source"))
        self.assertRegex(pareto("-c", "tid"), r"requests +1003 ")
        self.assertNotIn("Code address", pareto("-c", "tid"))
        self.assertIn("1{1 100.0% 100.0%}", pareto("-N"))
        self.assertIn("0{0-1}", pareto("-NN"))
        self.assertEqual(pareto("-f", "-v", "--stitch-lbr", "--full-symbols",
                                "--call-graph=graph,0.5,caller,function,percent"), pareto())

    def test_physical_addresses_that_were_not_all_kept(self):
        for pages, shown in (7, "7"), (12, r"8\+"):
            lines = ["process", "thread tid=1001", "map start=0x600000"]
            for page in range(pages):
                for cpu in 0, 1:
                    lines += scenes.fight(1000 + cpu, cpu, 0x400000, 0x600000 + 8 * cpu, 40,
                                          more=f"phys={(page + 1 << 12) + 8 * cpu}")
            output = text(scenes.plant(self.folder / "moved.data", lines), "--stdio")
            self.assertRegex(output.split("Line Table")[1], rf"1 +0x600000 +\S+ +{shown} ")

    def test_top(self):
        output = text(self.server, "--top", "1")
        self.assertIn("2 smaller findings", output)
        self.assertNotIn("requests", output)

    def test_mistakes_are_explained(self):
        for words, hint in ((["-d", "all"], "tot, lcl"), (["-c", "cpu"], "pid, tid"),
                            (["--time", "soon"], "START,STOP"), (["--time", "2,1"], "does not end"),
                            (["--line-size", "48"], "power of two"), (["--tid", "x"], "list"),
                            (["--json", "--stdio"], "choose one"), (["-gwide"], "wide"),
                            (["--json", "--brief"], "choose one"), (["--brief", "-N"], "--stdio")):
            with self.subTest(words):
                self.assertIn(hint, auxc2c("report", "-i", self.server, *words, status=2).stderr)


class Json(Planted):
    def test_contract(self):
        result = report(self.server)
        self.assertEqual((result["schema"], result["source"], result["evidence"],
                          result["conclusive"], result["share_basis"], result["warnings"]),
                         (1, "pebs", "measured", True, "latency", []))
        wanted = {"samples": 2800, "loads": 1400, "stores": 1400, "hitm_local": 900,
                  "hitm_remote": 500, "peer_local": 0, "peer_remote": 0, "lost": 0,
                  "decode_errors": 0}
        self.assertEqual({key: result["totals"][key] for key in wanted}, wanted)
        finding, line = result["findings"][0], result["lines"][0]
        self.assertEqual((finding["name"], finding["verdict"], finding["lines"]),
                         ("tally", "false-sharing", [line["address"]]))
        self.assertIsInstance(finding["advice"], str)
        wanted = {"kind": "global", "name": "tally", "type": "struct tally", "allocated_at": None}
        self.assertEqual({key: line["objects"][0][key] for key in wanted}, wanted)
        wanted = {"offset": 8, "size": 8, "field": "tally.sent", "loads": 400, "stores": 400,
                  "pids": [1000], "tids": [1002], "cpus": [2], "nodes": [1], "mean_latency": 300,
                  "binary": "server", "function": "on_send", "source": "server.c:19"}
        self.assertEqual({key: line["accesses"][1][key] for key in wanted}, wanted)
        self.assertRegex(line["accesses"][1]["ip"], "^0x[0-9a-f]+$")

    def test_every_key_is_documented(self):
        documented = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "json.md").read_text()))
        self.assertEqual(keys_of(report(self.server)) - documented, set())

    def test_top_keeps_the_lines_of_its_findings(self):
        result = report(self.server, "--top", "2")
        self.assertEqual(result["totals"]["findings"], 3)
        self.assertEqual([line["finding"] for line in result["lines"]],
                         [finding["id"] for finding in result["findings"]])

    def test_filters(self):
        def samples(*options):
            return report(self.server, *options)["totals"]["samples"]
        self.assertEqual(samples("--tid", "1001"), 1200)
        self.assertEqual(samples("-C", "1-2"), 1600)
        self.assertEqual(samples("--pid", "7"), 0)
        # After 20 ms only tally is in use: two threads, a load and a store each 0.1 ms.
        for time in "1.01995,", "+0.01995,", "50%,100%", "50%-100%", "50%/2":
            self.assertEqual(samples("--time", time), 800, time)
        self.assertEqual(samples("--time", ",1.01995"), 2000)


class Html(Planted):
    def test_page_is_whole_and_self_contained(self):
        path = self.folder / "page.html"
        self.assertEqual(auxc2c("report", "-i", self.server, "--html", path).stdout, "")
        page = Page(path.read_text(encoding="utf-8"))
        for wanted in ("1. False sharing in tally", "tally.sent", "1002 sender", "Over time",
                       "Trace Event Information", "Conflicts by NUMA node"):
            self.assertIn(wanted, page.text)
        self.assertIn(("title", "tally.sent: bytes 8 to 15"), page.attributes)
        self.assertIn("svg", page.tags)
        links = [value for name, value in page.attributes if name in ("href", "src")]
        self.assertEqual(links, ["#finding-1", "#finding-2", "#finding-3"])

    def test_never_overwrites_a_recording(self):
        before = self.server.read_bytes()
        done = auxc2c("report", "-i", self.server, "--html", self.server, status=2)
        self.assertIn("would replace the input", done.stderr)
        self.assertEqual(self.server.read_bytes(), before)


class Output(Planted):
    FORMATS = (["--stdio"], ["--json"], ["--html", "-"])

    def test_outside_names_stay_plain_text(self):
        recording = scenes.nasty(self.folder)
        outputs = [auxc2c("report", "-i", recording, *words, env=UTF8, text=False)
                   for words in self.FORMATS]
        for done in outputs:
            self.assertNotRegex((done.stdout + done.stderr).decode(), "[\0-\t\v-\x1f\x7f]")
        plain, document, markup = (done.stdout.decode() for done in outputs)
        access = json.loads(document)["lines"][0]["accesses"][0]
        self.assertEqual((access["binary"], access["function"], access["field"]),
                         (scenes.NASTY_SHOWN, '\\x1b[2J<hr>\\xff"', "<u>\\x1bc.received"))
        page = Page(markup)
        self.assertEqual(page.tags & {"img", "hr", "u"}, set())
        for shown in plain, page.text:
            self.assertIn(scenes.NASTY_SHOWN, shown)
            self.assertIn("False sharing in <u>\\x1bc", shown)

    def run_into(self, output, words):
        return subprocess.run([AUXC2C, "report", "-i", self.server, *words], stdout=output,
                              stderr=subprocess.PIPE, text=True, check=False)

    def test_closed_pipe_is_no_failure(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        for words in self.FORMATS:
            done = self.run_into(writer, words)
            self.assertEqual((done.returncode, done.stderr), (0, ""))

    def test_full_disk_is(self):
        with open("/dev/full", "wb") as full:
            for words in self.FORMATS:
                done = self.run_into(full, words)
                self.assertEqual(done.returncode, 2)
                self.assertEqual(done.stderr.count("No space left"), 1)


@needs_shared
class RealRecordings(harness.Case):
    def test_coffee_lake(self):
        path = SHARED / "traces" / "pebs" / "c2c-coffeelake.data"
        done = auxc2c("report", "--stdio", "-i", path)
        found = statistics(done.stdout)
        self.assertEqual([found[label] for label in ("Total records", "Load Operations",
                                                     "Store Operations", "Load Local HITM")],
                         ["5075", "1186", "3889", "124"])
        table = done.stdout.split("Line Table")[1].splitlines()
        self.assertRegex(table[3], r"1 +0x61c72f4ad380 .* 50\.00% +62 ")
        self.assertIn("was not found", done.stderr)
        self.assertTrue(any("was not found" in warning for warning in report(path)["warnings"]))

    def test_call_graph_formats(self):
        path = SHARED / "traces" / "pebs" / "c2c-coffeelake.data"
        self.assertRegex(text(path, "-g"), r"\n +from \S+ 0x")
        self.assertRegex(text(path, "-gcaller"), r"\n +calls \S+ 0x")
        self.assertNotRegex(text(path, "-gnone"), r"\n +\d+%  \S+ 0x")


if __name__ == "__main__":
    harness.main()
