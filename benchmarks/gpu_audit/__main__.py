"""python -m benchmarks.gpu_audit [WORDS]: what would slow a GPU down, found without one.

It takes the kernel cases and the commands whose names hold all the words, and needs a CUDA extra.
Nothing here is a timing.
"""

import argparse
import io
import tempfile
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

from benchmarks.gpu_audit import loops, threads, warps
from gpuomics.diagnostics.kernel_cases import Case, all_cases
from tests.support import assembly, strict_cupy, workflows

EVENTS = ("upload", "download", "wait", "launch")
MODELS = (3, 9)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu_audit", description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--only", choices=["kernels", "commands"])
    options = parser.parse_args()

    def chosen(part: str, names: dict) -> list[str]:
        wanted = names if options.only in (None, part) else []
        return [name for name in wanted if all(word in name for word in options.words)]

    cases = all_cases()
    names, commands = chosen("kernels", cases), chosen("commands", workflows.COMMANDS)
    if not names and not commands:
        parser.error("no case or command has those words in its name")
    compiled: dict = {}
    rows = [row for name in names for row in audit_case(name, cases[name], compiled)]
    heading = "case | kernel | threads | registers | local bytes | sectors a request | active lanes"
    heading += f" | busiest loop: instructions | {' | '.join(loops.KINDS)}"
    print_table(heading, rows)
    print_table("command | uploads | downloads | other waits | launches", audit_commands(commands))


def audit_case(name: str, case: Case, compiled: dict) -> list[list]:
    size = threads.paper_size(name, case)
    print(f"\n== {name}; threads for {size.models:,} models of {size.samples} x {size.features}")
    launched, rows = threads.paper_threads(case, size), []
    for item, (count, arguments, types) in largest_launches(case).items():
        if item not in compiled:
            compiled[item] = compile_with_lines(item, types)
        ptx, registers, local, _ = compiled[item]
        traffic = warps.trace_warp(item, count, arguments)
        requests = traffic.requests.total()
        sectors, lanes = traffic.sectors.total() / requests, traffic.accesses.total() / requests
        print(
            f"{item.__name__}: {launched.get(item.__name__, 0):,} threads, {registers} registers, "
            f"{local} local bytes; {sectors:.1f} sectors a request, {lanes:.0f} lanes active"
        )
        for line, touched in traffic.sectors.most_common(3):
            print(
                f"  memory at {line[0]}:{line[1]}: {touched / traffic.sectors.total():.0%} of "
                f"sectors, {touched / traffic.requests[line]:.1f} a request"
            )
        busiest = sorted(
            loops.innermost_loops(ptx),
            key=lambda loop: (sum(traffic.requests[n] for n in loop.lines), loop.instructions),
            reverse=True,
        )
        for loop in [*{frozenset(loop.lines): loop for loop in busiest[:4][::-1]}.values()][::-1]:
            line = max(sorted(loop.lines), key=traffic.requests.__getitem__, default=("?", 0))
            kinds = "".join(f", {number} {kind}" for kind, number in loop.kinds.items())
            print(f"  loop at {line[0]}:{line[1]}: {loop.instructions} instructions{kinds}")
        row = [name, item.__name__, f"{launched.get(item.__name__, 0):,}", registers, local]
        row += [f"{sectors:.1f}", f"{lanes:.0f}"]
        loop = busiest[0] if busiest else loops.Loop(set(), 0, Counter())
        rows.append([*row, loop.instructions, *(loop.kinds[kind] for kind in loops.KINDS)])
    return rows


def compile_with_lines(item, types) -> assembly.Compiled:
    try:
        return assembly.compile_for(item, types, [(9, 0)], lineinfo=True)[0]
    except AssertionError:  # with line information, the compiler now and then drops a label
        return assembly.compile_for(item, types, [(9, 0)])[0]


def largest_launches(case: Case) -> dict:
    """Of each work item, with a warp's worth of models."""
    largest = {}

    def launch(item, count, arguments, width):
        if count > largest.get(item, [0])[0]:
            plain = strict_cupy.unwrap(arguments)
            largest[item] = count, warps.snapshot(plain), assembly.types_of(plain)
        strict_cupy.launch_on_cpu(item, count, arguments, width)

    with pytest.MonkeyPatch.context() as patch:
        strict_cupy.install(patch, launch, free_bytes=threads.CARD_BYTES)
        largest.clear()
        case.build(warps.WARP, *case.checked[1:])("cupy", 1)
    return {item: call for item, call in largest.items() if ".backend." not in item.__module__}


def audit_commands(names: list[str]) -> list[list]:
    counted = {name: [] for name in names}
    for models in MODELS if names else ():
        with (
            tempfile.TemporaryDirectory() as folder,
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
        ):
            workflows.write_inputs(Path(folder), models)
            for name in names:
                counted[name].append(workflows.events_on_stand_in(name, Path(folder), models))
    rows = []
    for name, (fewer, more) in counted.items():
        print(f"\n== {name}, with {MODELS[1] // MODELS[0]} times the models")
        for (kind, line), growth in (more - fewer).most_common():
            if kind != "launch" or growth > 20:
                print(f"  {kind} at {line}: {fewer[kind, line]} -> {more[kind, line]}")
        totals = [workflows.by_kind(events) for events in (fewer, more)]
        rows.append([name, *(f"{totals[0][kind]:,} -> {totals[1][kind]:,}" for kind in EVENTS)])
    return rows


def print_table(heading: str, rows: list[list]) -> None:
    if rows:
        print(f"\n| {heading} |\n{'|---' * len(rows[0])}|")
        print(*(f"| {' | '.join(map(str, row))} |" for row in rows), sep="\n")


if __name__ == "__main__":
    main()
