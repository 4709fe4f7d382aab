"""Nests a control-flow graph as `if` and `loop`, with flags, so that no block is ever copied.

A block is placed once all the edges into it have been, in the innermost construct that holds them
all. So lanes that split meet again at the first block that they both reach. Where lanes may be on
their way to other blocks too, it stands under a test of its flag.

The graph does not say whether the code on the way out of a loop is still within it. That matters
only to operations with no mask, so only code that has one is taken into the loop: see `_body`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from lanewise.frontend.ptx.graph import Block, Graph
from lanewise.frontend.ptx.syntax import Instruction

# A long run of early exits would otherwise nest once for each.
MAX_DEPTH = 16


class Goto(NamedTuple):
    """Sets the block's flag."""

    target: Block


class Arm(NamedTuple):
    nodes: list[Node]
    targets: tuple[Block, ...]
    """Where its lanes go next."""


class If(NamedTuple):
    test: Instruction | Block
    """A branch's guard, or a block's flag."""
    then: Arm
    otherwise: Arm


class Break(NamedTuple):
    """Lanes that have the block's flag leave the loop."""

    target: Block


class Loop(NamedTuple):
    header: Block
    blocks: set[Block]
    nodes: list[Node]
    exits: tuple[Block, ...]
    """The loop's own comes first."""


Node = Block | Goto | If | Break | Loop
_Edges = Counter[Block]
"""How many edges into each block have been placed, while the block itself has not."""


class _Within(NamedTuple):
    header: Block | None
    blocks: set[Block]
    exits: _Edges


def structure(graph: Graph, is_mask_free: Callable[[Instruction], bool]) -> list[Node]:
    nodes: list[Node] = []
    function = _Within(None, set(graph.order) - {graph.exit}, Counter())
    _Nester(graph, is_mask_free).sequence(nodes, Counter({graph.entry: 0}), function, 0)
    return nodes


class _Nester:
    def __init__(self, graph: Graph, is_mask_free: Callable[[Instruction], bool]) -> None:
        self.graph, self.is_mask_free = graph, is_mask_free
        self.rank = {block: rank for rank, block in enumerate(graph.order)}

    def is_ready(self, block: Block, edges: _Edges, within: _Within) -> bool:
        inside = block in within.blocks and block is not within.header
        return inside and edges[block] == len(self.graph.predecessors[block])

    def sequence(self, nodes: list[Node], edges: _Edges, within: _Within, depth: int) -> None:
        """Places all that `edges` alone lead to. Depth 0 is directly in the loop or function."""
        while True:
            if depth == 0 and within.header:
                for target in [block for block in edges if block not in within.blocks]:
                    nodes.append(Break(target))
                    within.exits[target] += edges.pop(target)
            ready = [block for block in edges if self.is_ready(block, edges, within)]
            if not ready or depth > MAX_DEPTH:
                return
            block = min(ready, key=self.rank.__getitem__)
            del edges[block]
            if not edges:
                edges.update(self.place(nodes, block, within, depth))
                continue
            guarded: list[Node] = []
            onward = self.place(guarded, block, within, depth + 1)
            self.sequence(guarded, onward, within, depth + 1)
            nodes.append(If(block, Arm(guarded, tuple(onward)), Arm([], tuple(edges))))
            edges.update(onward)

    def place(self, nodes: list[Node], block: Block, within: _Within, depth: int) -> _Edges:
        if block in self.graph.loops and block is not within.header:
            return self.loop(nodes, block, within)
        nodes.append(block)
        if block.branch is None:
            nodes += map(Goto, block.successors)
            return Counter(block.successors)
        # Where one arm never comes back, the other goes on after the `if`, and not within it.
        ends = [
            not x.successors and self.is_ready(x, Counter([x]), within) for x in block.successors
        ]
        breaks = depth == 0 and within.header and not within.blocks.issuperset(block.successors)
        arms, edges = [], Counter[Block]()
        for target, is_end in zip(block.successors, ends, strict=True):
            arm: list[Node] = [Goto(target)]
            onward = Counter([target])
            if is_end or not (breaks or any(ends)):
                self.sequence(arm, onward, within, depth + 1)
            arms.append(Arm(arm, tuple(onward)))
            edges.update(onward)
        nodes.append(If(block.branch, *arms))
        return edges

    def loop(self, nodes: list[Node], header: Block, outer: _Within) -> _Edges:
        own_exit = self._own_exit(header)
        within = _Within(header, self._body(header, own_exit, outer), Counter())
        body: list[Node] = []
        self.sequence(body, self.place(body, header, within, 0), within, 0)
        exits = sorted(within.exits, key=lambda block: block is not own_exit)
        nodes.append(Loop(header, within.blocks, body, tuple(exits)))
        return within.exits

    def _ways_out(self, sources: list[Block] | set[Block], header: Block) -> list[Block]:
        cycle = self.graph.loops[header]
        return [x for block in sources for x in block.successors if x not in cycle]

    def _own_exit(self, header: Block) -> Block | None:
        """Where the loop's own test leads, as opposed to a `break`, `return` or `goto`.

        That test is at the bottom, or else the source's order puts its target after the others.
        """
        for sources in self.graph.latches[header], self.graph.loops[header]:
            ways = [
                x for x in self._ways_out(sources, header) if x.successors or x is self.graph.exit
            ]
            if ways:
                return max(ways, key=lambda block: (block.position, self.rank[block]))
        return None

    def _body(self, header: Block, own_exit: Block | None, outer: _Within) -> set[Block]:
        """The cycle, and what only its other exits lead to, if it matters who runs that."""
        cycle = self.graph.loops[header]
        edges, tail = Counter[Block](), set[Block]()
        pending = self._ways_out(cycle, header)
        while pending:
            edges[block := pending.pop()] += 1
            if block is not own_exit and self.is_ready(block, edges, outer):
                tail.add(block)
                pending += [x for x in block.successors if self.rank[x] > self.rank[block]]
        if any(self.is_mask_free(x) for block in tail for x in block.instructions):
            return cycle | tail
        traps = (block for block in tail if not block.successors)
        return cycle.union(x for x in traps if cycle.issuperset(self.graph.predecessors[x]))
