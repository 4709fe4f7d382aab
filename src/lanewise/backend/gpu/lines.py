"""Line tables, which profilers and the work counters read. They change no instruction."""

from __future__ import annotations

import re
from collections.abc import Iterator

from lanewise.backend.llvm.writer import Function
from lanewise.errors import Location

_MARK = "; at "
_LABEL = re.compile(r"\w+:")


class Lines:
    """Marks the text as it is written, and turns the marks into metadata at the end."""

    def __init__(self, f: Function, numbers: Iterator[int]) -> None:
        self._f, self._numbers = f, numbers
        self._nodes: dict[str, str] = {}

    def move_to(self, location: Location) -> None:
        scope = self._scope(location.file)
        node = self._node(f"!DILocation(line: {location.line}, scope: {scope})")
        self._f.do(f"{_MARK}{node}")

    def attached(self, text: str) -> str:
        """The module's text, with each instruction at its line."""
        lines, node = text.split("\n"), None
        for number, line in enumerate(lines):
            if line.startswith("define "):
                lines[number] = f"{line[:-1]}!dbg {self._function} {{"
            elif line.startswith(_MARK) or line == "}":
                node = line[len(_MARK) :]
            elif node and not _LABEL.fullmatch(line):
                lines[number] = f"{line}, !dbg {node}"
        version = self._node('!{i32 2, !"Debug Info Version", i32 3}')
        lines += [f"!llvm.dbg.cu = !{{{self._unit}}}", f"!llvm.module.flags = !{{{version}}}"]
        return "\n".join([*lines, *(f"{name} = {node}" for node, name in self._nodes.items()), ""])

    def _node(self, text: str) -> str:
        if text not in self._nodes:
            self._nodes[text] = f"!{next(self._numbers)}"
        return self._nodes[text]

    def _file(self, name: str) -> str:
        escaped = "\\" + name.encode(errors="replace").hex("\\")
        return self._node(f'!DIFile(filename: "{escaped}", directory: "")')

    @property
    def _unit(self) -> str:
        fields = f"language: DW_LANG_C, file: {self._file('kernel')}"
        return self._node(f"distinct !DICompileUnit({fields}, emissionKind: DebugDirectivesOnly)")

    @property
    def _function(self) -> str:
        type = self._node("!DISubroutineType(types: !{})")
        fields = f'name: "kernel", type: {type}, spFlags: DISPFlagDefinition, unit: {self._unit}'
        return self._node(f"distinct !DISubprogram({fields})")

    def _scope(self, file: str) -> str:
        fields = f"scope: {self._function}, file: {self._file(file)}, discriminator: 0"
        return self._node(f"!DILexicalBlockFile({fields})")
