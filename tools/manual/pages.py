"""The Markdown of docs/reference: an index, a page for each header, and one of shared types."""

import re
from pathlib import PurePosixPath

from manual.api import Api, Declaration, Entry, Example

NOTICE = "<!-- ./dev manual makes this page from the headers. Edit those. -->"
SHARED = "types.md"
INTRODUCTION = """\
Every public function, with its signature, its shapes and an example. [API](../api.md) has the rules
that they share: strides, overlap, memory, threads and errors. C++ names are in namespace `qk`.

Each example is compiled and run as a test. It is the body of a function, and needs the header of
its page, `<qk/qk.hpp>`, `<cassert>`, `<cmath>`, `<cstring>` and `<vector>` at most."""
SHARED_INTRODUCTION = "Each comes with the header of any function that takes it."


def anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def fenced(code: str, is_c: bool = False) -> str:
    return f"```{'c' if is_c else 'cpp'}\n{code}\n```" if code else ""


def table(titles: list[str], rows: list[list[str]]) -> str:
    """Without the columns that no row fills."""
    kept = [index for index in range(len(titles)) if any(row[index] for row in rows)]
    lines = [titles, ["---"] * len(titles), *rows]
    cells = (
        [line[index].replace("\n\n", " ").replace("|", "\\|") for index in kept] for line in lines
    )
    return "\n".join(f"| {' | '.join(line)} |" for line in cells) if rows else ""


def page_text(title: str, blocks: list[str]) -> str:
    return "\n\n".join(filter(None, [NOTICE, f"# {title}", *blocks])) + "\n"


class Manual:
    def __init__(self, api: Api) -> None:
        self.api = api
        self.named = api.named

    def page_of(self, header: str) -> str:
        if header not in self.api.headers:
            return SHARED
        return "c.md" if header.endswith(".h") else f"{PurePosixPath(header).stem}.md"

    def entries_on(self, page: str) -> list[Entry]:
        found = [entry for entry in self.api.entries if self.page_of(entry.header) == page]
        if page == SHARED:
            return sorted(found, key=lambda entry: entry.name.lower())
        return sorted(found, key=lambda entry: entry.kind != "function" and not entry.is_c)

    def link(self, label: str, entry: Entry, page: str) -> str:
        target = self.page_of(entry.header)
        return f"[`{label}`]({'' if target == page else target}#{anchor(entry.name)})"

    def linked(self, text: str, page: str, own: Entry | None = None) -> str:
        """Links each name that is in backticks, or starts with qk, to its entry."""

        def replace(match: re.Match[str]) -> str:
            label = match[0].strip("`")
            name = re.fullmatch(r"(?:qk::)?(\w+)(?:::\w+)?", label)
            entry = self.named.get(name[1]) if name else None
            return self.link(label, entry, page) if entry and entry is not own else match[0]

        return re.sub(r"```[\s\S]*?```|`[^`]*`|\bqk(?:_\w+|(?:::\w+)+)", replace, text)

    def types_in(self, code: str, own: Entry) -> list[str]:
        words = dict.fromkeys(re.findall(r"\w+", code))
        entries = {word: self.named[word] for word in words if word in self.named}
        return [
            word
            for word, each in entries.items()
            if each.kind not in ("function", "define") and each is not own
        ]

    def field_table(self, entry: Entry, page: str) -> str:
        rows = []
        for field in entry.fields:
            names = self.types_in(field.type, entry)
            kind = f"`{field.type}`" if field.type else ""
            if names:
                kind = self.link(field.type, self.named[names[0]], page)
            default = f"`{field.default}`" if field.default not in ("", "{}") else ""
            rows.append([f"`{field.name}`", kind, default, self.linked(field.text, page, entry)])
        if entry.kind in ("enum", "typedef"):
            return table(["value", "", "number", "meaning"], rows)
        return table(["field", "type", "default", "meaning"], rows)

    def member_table(self, entry: Entry, title: str, members: list[Declaration], page: str) -> str:
        rows = [
            [f"`{' '.join(each.code.split()).rstrip(';')}`", self.linked(each.text, page, entry)]
            for each in members
        ]
        return table([title, "meaning"], rows)

    def section(self, entry: Entry, page: str, shown_at: dict[Example, Entry]) -> list[str]:
        blocks = [f"{'###' if entry.group else '##'} {entry.name}"]
        for each in entry.declarations:
            blocks += [fenced(each.code, entry.is_c), self.linked(each.text, page, entry)]
        blocks.append(self.member_table(entry, "alias", entry.aliases, page))
        blocks.append(self.field_table(entry, page))
        blocks.append(self.member_table(entry, "member", entry.methods, page))
        names = self.types_in(" ".join(each.code for each in entry.declarations), entry)
        if names and entry.kind == "function":
            links = (self.link(name, self.named[name], page) for name in names)
            blocks.append(f"Types: {', '.join(links)}.")
        for example in entry.examples:
            if (owner := shown_at[example]) is entry:
                blocks += ["Example:", fenced(example.code)]
            else:
                blocks.append(f"Example: see {self.link(owner.name, owner, page)}.")
        return blocks

    def page(self, page: str, title: str, introduction: str) -> str:
        entries = self.entries_on(page)
        # An example that several entries share stands once, with the last function that it uses.
        shown_at: dict[Example, Entry] = {}
        for entry in sorted(entries, key=lambda each: each.kind == "function"):
            shown_at |= dict.fromkeys(entry.examples, entry)
        groups = dict.fromkeys(entry.group for entry in entries)
        links = [self.link(entry.name, entry, page) for entry in entries if not entry.group]
        links += [f"[{group.title}](#{anchor(group.title)})" for group in groups if group]
        blocks = [self.linked(introduction, page), f"[Reference](README.md): {', '.join(links)}"]
        for group in groups:
            if group:
                blocks += [f"## {group.title}", self.linked(group.text, page)]
            for entry in entries:
                if entry.group == group:
                    blocks += self.section(entry, page, shown_at)
        return page_text(title, blocks)

    def index(self) -> str:
        rows = []
        for header, text in self.api.headers.items():
            page = self.page_of(header)
            entries = self.entries_on(page)
            listed = [each for each in entries if each.kind == "function" and not each.is_c]
            links = ", ".join(self.link(each.name, each, "") for each in listed)
            title = f"[`{header}`]({page})" if entries else f"`{header}`"
            rows.append([title, text.split("\n\n")[0], links])
        shared = ", ".join(self.link(each.name, each, "") for each in self.entries_on(SHARED))
        headers = table(["header", "for", "functions"], rows)
        return page_text("Reference", [INTRODUCTION, headers, "## Shared types", shared])

    def pages(self) -> dict[str, str]:
        pages = {"README.md": self.index()}
        pages[SHARED] = self.page(SHARED, "Shared types", SHARED_INTRODUCTION)
        for header, text in self.api.headers.items():
            if self.entries_on(page := self.page_of(header)):
                pages[page] = self.page(page, header, text)
        return pages
