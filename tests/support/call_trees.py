"""Traces with known calls, and the call tree as `script --perfetto` writes it."""
import collections
import functools
import json
import tempfile
from pathlib import Path

from harness import PROGRAMS, auxc2c, run
from pt_traces import TIMED
from traced_addresses import step_into_pt

Call = collections.namedtuple("Call", "depth name category start end")
SCRATCH = tempfile.TemporaryDirectory(prefix="auxc2c-calls-")
LEAVES = 2500  # the loop at the end of call_shapes.cpp


@functools.lru_cache(maxsize=None)
def stepped(source, *arguments, **scenarios):
    program = Path(SCRATCH.name) / Path(source).stem
    run("c++" if source.endswith("pp") else "cc", "-g", "-O2", "-pthread", "-Wl,-z,now",
        "-fno-toplevel-reorder", PROGRAMS / source, "-o", program)
    paths = {name: program.with_name(f"{program.name}-{name}.data") for name in scenarios}
    step_into_pt({paths[name]: text for name, text in scenarios.items()}, [program, *arguments])
    return {"program": program, **paths}


def shapes():
    return stepped("call_shapes.cpp", timed=TIMED, untimed="branch",
                   moving=TIMED + "cpus=2 migrate_period=3000 interrupt_period=700",
                   kernel=TIMED + "kernel=1 interrupt_period=700",
                   lossy=TIMED + "overflow_period=9000 loss_period=20000")


def sharing():
    return stepped("pt_sharing.c", "globals", two_cpus=TIMED + "cpus=2", one_cpu=TIMED + "cpus=1",
                   untimed="branch")


def read_calls(text):
    """The calls of each thread, in order. Every one must end, later and under its own name."""
    threads, stacks, times = collections.defaultdict(list), collections.defaultdict(list), {}
    for event in json.loads(text)["traceEvents"]:
        if event["ph"] == "M":
            continue
        calls, stack, time = threads[event["tid"]], stacks[event["tid"]], round(1000 * event["ts"])
        assert time > times.get(event["tid"], -1), event
        times[event["tid"]] = time
        if event["ph"] == "B":
            calls.append(Call(len(stack), event["name"], event["cat"], time, None))
            stack.append(len(calls) - 1)
        else:
            assert calls[stack[-1]].name == event["name"], event
            calls[stack[-1]] = calls[stack[-1]]._replace(end=time)
            stack.pop()
    assert not any(stacks.values())
    return dict(threads)


def calls_of(path, *words):
    return read_calls(auxc2c("script", "-i", path, "--perfetto", "-", *words).stdout)


def outline(calls):
    """A line for each call, with a dot for each level."""
    return ["." * call.depth + call.name + {"tail-call": " >", "begun-earlier": " <"}.get(
        call.category, "") for call in calls]
