"""The innermost loops of a kernel's PTX, and their costly instructions."""

import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

KINDS = {
    "float64": r"(add|sub|mul|fma|min|max|neg|abs|setp|cvt)\..*f64",
    "float64 div/sqrt": r"(div|rcp|sqrt|rsqrt)\..*f64",
    "int64 mul": r"(mul|mad)\.(lo|hi)\.[su]64",
    "int64 div/rem": r"(div|rem)\.[su]64",
    "local memory": r"(ld|st)\.local",
}


class Loop(NamedTuple):
    """Counts are of the loop as compiled, which may hold several unrolled turns."""

    lines: set[tuple[str, int]]  # of the source: file name and number
    instructions: int
    kinds: Counter[str]


def innermost_loops(ptx: str) -> list[Loop]:
    """Those that hold no other loop."""
    blocks, successors = _blocks(ptx)
    bodies = _natural_loops(successors)
    loops = []
    for header, body in bodies.items():
        if body & bodies.keys() == {header}:
            held = [instruction for block in body for instruction in blocks[block]]
            kinds = (k for name, _ in held for k, form in KINDS.items() if re.match(form, name))
            loops.append(Loop({line for _, line in held if line[1]}, len(held), Counter(kinds)))
    return loops


def _blocks(ptx: str) -> tuple[list[list], list[list[int]]]:
    """Each basic block's instructions with their source lines, and where it may go next."""
    files = {n: Path(name).name for n, name in re.findall(r'\.file\s+(\d+) "(.*?)"', ptx)}
    blocks, jumps, labels, line = [[]], defaultdict(list), {}, ("", 0)
    dead_ends = set()
    for text in map(str.strip, ptx.partition(".section")[0].splitlines()):
        if found := re.match(r"\.loc\s+(\d+) (\d+)", text):
            line = files[found[1]], int(found[2])
        elif found := re.match(r"(\$\w+):", text):
            labels[found[1]] = len(blocks)
            blocks.append([])
        elif found := re.match(r"(@\S+\s+)?([a-z][\w.]*)\s*(.*);", text):
            condition, name, operands = found.groups()
            blocks[-1].append((name, line))
            if name.startswith(("bra", "ret")):
                jumps[len(blocks) - 1] += [operands] if operands else []
                dead_ends |= set() if condition else {len(blocks) - 1}
                blocks.append([])
    dead_ends.add(len(blocks) - 1)
    return blocks, [
        [labels[label] for label in jumps[block]] + [block + 1] * (block not in dead_ends)
        for block in range(len(blocks))
    ]


def _natural_loops(successors: list[list[int]]) -> dict[int, set[int]]:
    """By header, the blocks from which a jump back to it can be reached without passing it."""
    import igraph

    edges = [(block, after) for block, afters in enumerate(successors) for after in afters]
    graph = igraph.Graph(len(successors), edges, directed=True)
    dominator, bodies = graph.dominator(0), defaultdict(set)
    for block, header in edges:
        above = block
        while above >= 0 and above != header:  # NaN for a block that is never reached
            above = dominator[above]
        if above == header:
            bodies[header].add(header)
            pending = [block]
            while pending:
                if (member := pending.pop()) not in bodies[header]:
                    bodies[header].add(member)
                    pending += graph.predecessors(member)
    return bodies
