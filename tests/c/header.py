"""Reads the declarations of qk.h, as a generator of bindings would."""

import re
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Variable:
    """A field, an argument or a result."""

    name: str
    base: str
    pointers: int
    length: int  # Of an array, or 0.
    optional: bool
    spelling: str  # Of its type.


@dataclass(frozen=True)
class Signature:
    result: Variable
    arguments: list[Variable]


@dataclass
class Header:
    constants: dict[str, int] = field(default_factory=dict)
    enums: dict[str, dict[str, int]] = field(default_factory=dict)
    handles: list[str] = field(default_factory=list)
    structs: dict[str, list[Variable]] = field(default_factory=dict)
    callbacks: dict[str, Signature] = field(default_factory=dict)
    functions: dict[str, Signature] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)

    def is_sized(self, name: str) -> bool:
        return name in self.structs and self.structs[name][0].name == "struct_size"


def variable(text: str) -> Variable:
    match = re.fullmatch(r"(QK_OPTIONAL )?((?:const )?(\w+).*?) (\w+)(\[(\d+)\])?", text.strip())
    if not match:
        raise ValueError(f"cannot read the declaration '{text}'")
    optional, kind, base, name, brackets, length = match.groups()
    spelling = kind + (brackets or "")
    return Variable(name, base, kind.count("*"), int(length or 0), bool(optional), spelling)


def signature(result: str, arguments: str) -> Signature:
    listed = [] if arguments == "void" else arguments.split(",")
    return Signature(variable(f"{result} result"), [variable(each) for each in listed])


def read_header(path: Path) -> Header:
    text = path.read_text().split('extern "C" {\n#endif')[1].split("#ifdef __cplusplus")[0]
    # A comment's punctuation must not end a declaration.
    text = re.sub(r"//.*", lambda comment: re.sub("[;{}]", " ", comment[0]), text)
    header = Header()
    integer = ""  # The typedef that the next enum belongs to.
    for piece in re.findall(r"[^;{]*(?:\{[^}]*\})?[^;]*;", text):
        code = " ".join(re.sub(r"//.*", "", piece).split()).replace("( ", "(")
        if match := re.fullmatch(r"enum \{(.*)\};", code):
            values = {name: int(value) for name, value in re.findall(r"(\w+) = (\d+)", match[1])}
            header.constants |= values
            if integer:
                header.enums[integer] = values
            integer = ""
            continue
        integer = ""
        if match := re.fullmatch(r"typedef int32_t (?P<name>\w+);", code):
            integer = match["name"]
        elif match := re.fullmatch(r"typedef struct (?P<name>\w+) \1;", code):
            header.handles.append(match["name"])
        elif match := re.fullmatch(r"typedef struct (?P<name>\w+) \{(.*); \} \1;", code):
            header.structs[match["name"]] = [variable(each) for each in match[2].split(";")]
        elif match := re.fullmatch(r"typedef (.*) \(\*(?P<name>\w+)\)\((.*)\);", code):
            header.callbacks[match["name"]] = signature(match[1], match[3])
        elif match := re.fullmatch(r"QK_API (.*?) (?P<name>\w+)\((.*)\);", code):
            header.functions[match["name"]] = signature(match[1], match[3])
        else:
            raise ValueError(f"cannot read the declaration '{code}'")
        header.comments[match["name"]] = " ".join(re.findall(r"//.*", piece))
    return header
