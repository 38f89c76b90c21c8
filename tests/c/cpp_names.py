"""Finds what the C++ headers declare in public."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Public:
    functions: Counter[str] = field(default_factory=Counter)  # With how many overloads.
    fields: dict[str, list[str]] = field(default_factory=dict)  # Of each struct.
    methods: dict[str, list[str]] = field(default_factory=dict)  # Of each class.
    enums: dict[str, dict[str, int]] = field(default_factory=dict)


def declarations(code: str) -> Iterator[tuple[str, str | None]]:
    """The text before each semicolon or body, and that body."""
    depth, start, opening = 0, 0, 0
    for mark in re.finditer(r"[;{}()]", code):
        if mark[0] in "{(":
            opening = opening if depth else mark.start()
            depth += 1
        elif mark[0] in "})":
            depth -= 1
        if depth == 0 and mark[0] == ";":
            yield code[start : mark.start()].strip(), None
            start = mark.end()
        elif depth == 0 and mark[0] == "}":
            yield code[start:opening].strip(), code[opening + 1 : mark.start()]
            start = mark.end()


def add_members(name: str, body: str, public: Public) -> None:
    for head, _ in declarations(body.split("private:")[0]):
        head = re.sub(r"template <.*?>\s+(?=QK_|\[\[|static )", "", head, flags=re.S)
        head = re.sub(r"\(\*(\w+)\)\(.*?\)", r"\1", head, flags=re.S)  # A pointer to a function.
        if function := re.fullmatch(r"[^=]*?(\w+)\(.*", head, re.S):
            if function[1] != name and "operator" not in head:
                public.methods.setdefault(name, []).append(function[1])
        elif member := re.fullmatch(r"[^(=]*?(\w+)(\[\w+\])?(\s+=.*)?", head, re.S):
            public.fields.setdefault(name, []).append(member[1])


def add_scope(code: str, public: Public) -> None:
    for head, body in declarations(code):
        if body is None:
            continue
        if space := re.search(r"namespace ([\w:]+)$", head):
            if space[1] == "qk" or space[0] != head and "inline" in head:
                add_scope(body, public)
        elif enum := re.match(r"enum class (\w+)", head):
            values, number = public.enums.setdefault(enum[1], {}), -1
            for name, given in re.findall(r"(\w+)(?: = (\d+))?", body):
                values[name] = number = int(given) if given else number + 1
        elif kind := re.search(r"^(?:struct|class) (?:\[\[\w+\]\] )?(\w+)[^(]*$", head, re.M):
            add_members(kind[1], body, public)
        elif function := re.search(r"(\w+)\(", head):
            public.functions[function[1]] += 1


def read_public(folder: Path) -> Public:
    public = Public()
    for path in sorted(folder.rglob("*.hpp")):
        code = re.sub(r"""//.*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", "", path.read_text())
        code = re.sub(r"^\s*#(?:.*\\\n)*.*", "", code, flags=re.M)
        code = code.replace("QK_BEGIN_SEPARABLE", "namespace qk::detail {")
        code = code.replace("QK_END_SEPARABLE", "}")
        for head, body in declarations(code):
            if head.endswith("namespace qk") and body:
                add_scope(body, public)
    return public
