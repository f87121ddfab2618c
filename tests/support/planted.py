"""Recordings with planted answers, written by tests/traces/tools/plant.c."""
import itertools

import harness

LINE = 0x7F0000001000
SECOND = 1_000_000_000
THREADS = "process\nthread tid=1001\nthread tid=1002\nthread tid=1003\n"
MEMORY = "map start=0x7f0000000000 length=0x10000000\n"
# Cold, private accesses: enough for a recording to be conclusive.
BACKGROUND = ("load tid=1000 cpu=0 addr=0x7f0001000000 stride=64 count=150 latency=30\n"
              "store tid=1001 cpu=1 addr=0x7f0002000000 stride=64 count=150 latency=30\n")


def side(thread, address, more="", count=100):
    """A thread on its own CPU that reads and writes one address."""
    who = f"tid={1000 + thread} addr={address:#x} count={count} {more}"
    if "cpu=" not in more:
        who += f" cpu={thread}"
    return f"load {who} from=hitm\nstore {who}\n"


class PlantedCase(harness.Case):
    numbers = itertools.count()

    @classmethod
    def plant(cls, scenario, source="pebs", machine="", start=THREADS + MEMORY):
        path = cls.folder / f"{next(cls.numbers)}.data"
        harness.tool("plant", source, path, input=f"machine {machine}\n{start}{scenario}")
        return path

    def analyse(self, scenario, *options, **how):
        return harness.report(self.plant(scenario, **how), *options)

    def verdicts(self, scenario, *options, **how):
        return [line["verdict"] for line in self.analyse(scenario, *options, **how)["lines"]]

    @classmethod
    def layouts(cls):
        """The scenario line that maps tests/programs/layouts.c, and its symbols' addresses."""
        program = cls.compile("layouts.c", "-no-pie")
        rows = (line.split() for line in harness.run("nm", program).stdout.splitlines())
        return f"elf path={program}\n", {row[2]: int(row[0], 16) for row in rows if len(row) == 3}
