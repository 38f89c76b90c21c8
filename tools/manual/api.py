"""The public API, as the manual sees it. All text is Markdown."""

from dataclasses import dataclass, field
from functools import cached_property


@dataclass(frozen=True)
class Example:
    file: str
    code: str


@dataclass(frozen=True)
class Group:
    """A part of a header, under a @name."""

    title: str
    text: str


@dataclass
class Declaration:
    """One overload of a function, or a type, an alias, a constant or a macro."""

    name: str
    code: str
    text: str
    examples: list[Example] = field(default_factory=list)


@dataclass
class Field:
    """Of a struct; or a value of an enum, which has no type."""

    name: str
    type: str
    default: str
    text: str


@dataclass
class Entry:
    """All that goes under one heading."""

    name: str
    kind: str  # Doxygen's: function, struct, class, enum, typedef, variable or define.
    header: str
    line: int
    declarations: list[Declaration]
    fields: list[Field] = field(default_factory=list)
    methods: list[Declaration] = field(default_factory=list)
    aliases: list[Declaration] = field(default_factory=list)
    group: Group | None = None

    @property
    def examples(self) -> list[Example]:
        return list(dict.fromkeys(each for form in self.declarations for each in form.examples))

    @property
    def is_c(self) -> bool:
        return self.header.endswith(".h")


@dataclass
class Api:
    headers: dict[str, str]  # What each public header says of itself.
    entries: list[Entry]

    @cached_property
    def named(self) -> dict[str, Entry]:
        return {
            form.name: entry
            for entry in self.entries
            for form in entry.declarations + entry.aliases
        }
