"""Runs Doxygen over the headers, and keeps what is public."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, parse

from manual.api import Api, Declaration, Entry, Field, Group
from manual.comments import comment, markdown
from manual.signatures import definition, initial_value, template_line, text_of, type_of

DOXYFILE = Path(__file__).resolve().with_name("Doxyfile")


def run_doxygen(root: Path) -> list[Element]:
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"QK_DOXYGEN_OUTPUT": folder}
        run = subprocess.run(
            ["doxygen", DOXYFILE], cwd=root, env=environment, capture_output=True, text=True
        )
        if run.returncode != 0 or run.stderr:
            raise ValueError(f"Doxygen complains:\n{run.stderr}")
        files = sorted(Path(folder).glob("xml/*.xml"))
        return [compound for file in files for compound in parse(file).iter("compounddef")]


def place(element: Element) -> tuple[str, int]:
    location = element.findall("location")[0].attrib
    return location["file"], int(location.get("line", 0))


def is_public_header(path: str) -> bool:
    return path.count("/") == 1


def is_for_users(member: Element) -> bool:
    """Neither qk's own, nor what any class has for copying, moving and destroying."""
    name, arguments = text_of(member, "name"), text_of(member, "argsstring")
    return not (
        member.get("prot") != "public"
        or name.startswith(("detail_", "~", "operator="))
        or "detail::" in text_of(member, "type") + arguments
        or re.search(r"= ?(default|delete)$", arguments)
        or arguments.startswith(f"(const {name} &")
    )


def members(compound: Element, *kinds: str) -> list[Element]:
    found = (each for each in compound.iter("memberdef") if each.get("kind") in kinds)
    return sorted(filter(is_for_users, found), key=place)


def declaration(member: Element) -> Declaration:
    code = definition(member, is_c=place(member)[0].endswith(".h"))
    return Declaration(text_of(member, "name"), code, *comment(member))


def field(member: Element) -> Field:
    return Field(
        text_of(member, "name"), type_of(member), initial_value(member), comment(member)[0]
    )


def class_entry(compound: Element) -> Entry:
    kind, name = compound.attrib["kind"], text_of(compound, "compoundname").split("::")[-1]
    whole = Declaration(name, f"{template_line(compound)}{kind} {name};", *comment(compound))
    fields = [field(each) for each in members(compound, "variable")]
    methods = [declaration(each) for each in members(compound, "function")]
    return Entry(name, kind, *place(compound), [whole], fields, methods)


def entries_of(compound: Element) -> Iterator[Entry]:
    kind, name = compound.get("kind"), text_of(compound, "compoundname")
    if kind in ("struct", "class") and compound.get("prot") == "public":
        yield class_entry(compound)
    is_header = kind == "file" and is_public_header(place(compound)[0])
    if not is_header and not (kind == "namespace" and name.split("::")[0] == "qk"):
        return
    for section in compound.findall("sectiondef"):
        text = "".join(markdown(each, []) for each in section.findall("description"))
        group = Group(title, text) if (title := text_of(section, "header")) else None
        for member in members(section, "function", "enum", "typedef", "variable", "define"):
            own = declaration(member)
            # A macro is public only if it says what it is for.
            if member.get("kind") != "define" or own.text:
                values = [field(each) for each in member.findall("enumvalue")]
                kind = member.attrib["kind"]
                yield Entry(own.name, kind, *place(member), [own], values, group=group)


def with_enums_named(entries: list[Entry]) -> Iterator[Entry]:
    """In C, an enum without a name gives the values of the typedef before it, or is constants."""
    ordered = sorted(entries, key=lambda each: (each.header, each.line))
    for before, entry in zip(ordered[:1] + ordered, ordered, strict=False):
        (own,) = entry.declarations
        if not entry.name.startswith("@"):
            yield entry
        elif before.kind == "typedef" and not own.text:
            before.fields = entry.fields
        else:
            entry.name = own.name = entry.fields[0].name
            own.code = ""
            yield entry


def merged(entries: list[Entry]) -> list[Entry]:
    """Overloads share an entry, and an alias shares that of its type."""
    by_name: dict[str, Entry] = {}
    for entry in sorted(entries, key=lambda each: (each.kind == "typedef", each.header, each.line)):
        (own,) = entry.declarations
        target = re.match(r"using \w+ = (\w+)", own.code)
        if target and target[1] in by_name:
            by_name[target[1]].aliases.append(own)
        elif entry.name not in by_name:
            by_name[entry.name] = entry
        elif entry.kind == "function":
            by_name[entry.name].declarations.append(own)
        elif entry.kind == "typedef":  # C repeats a struct's name in one.
            whole = by_name[entry.name]
            whole.group = entry.group
            whole.declarations[0].text = whole.declarations[0].text or own.text
        else:
            raise ValueError(f"{entry.header}: {entry.name} names two things")
    return sorted(by_name.values(), key=lambda each: (each.header, each.line))


def read_api(root: Path) -> Api:
    compounds = run_doxygen(root)
    headers = {
        place(each)[0]: comment(each)[0]
        for each in compounds
        if each.get("kind") == "file" and is_public_header(place(each)[0])
    }
    # Doxygen may list a member of an inline namespace twice.
    entries = {
        (entry.header, entry.line, entry.kind, entry.name): entry
        for each in compounds
        for entry in entries_of(each)
    }
    return Api(
        dict(sorted(headers.items())), merged(list(with_enums_named(list(entries.values()))))
    )
