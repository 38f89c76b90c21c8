"""From a declaration in Doxygen's XML to code, in the headers' style."""

import re
from xml.etree.ElementTree import Element

COLUMNS = 100


def text_of(owner: Element, tag: str) -> str:
    element = owner.find(tag)
    return "" if element is None else " ".join("".join(element.itertext()).split())


def restyled(code: str) -> str:
    code = code.replace("< ", "<").replace(" >", ">")
    code = re.sub(r"(?<=[\w>]) ([&*]+) ?", r"\1 ", code)
    code = re.sub(r" (?=[,)])", "", re.sub(r"(?<=\w)\((?=[&*])", " (", code))
    return re.sub(r" ?= ?", " = ", code).replace("(* ", "(*").strip()


def template_line(owner: Element) -> str:
    """Without the parameters that only restrict overloads."""
    named = [
        f"{text_of(each, 'type')} {text_of(each, 'declname')}".strip()
        for each in owner.findall("templateparamlist/param")
        if each.find("defval") is None
    ]
    return f"template <{', '.join(named)}>\n" if named else ""


def filled(start: str, indent: int, parameters: list[str]) -> list[str]:
    lines = [start + parameters[0]]
    for parameter in parameters[1:]:
        if len(lines[-1]) + 1 + len(parameter) <= COLUMNS:
            lines[-1] += " " + parameter
        else:
            lines.append(" " * indent + parameter)
    return lines


def signature(function: Element) -> str:
    explicit = "explicit " if function.get("explicit") == "yes" else ""
    result, name = restyled(text_of(function, "type")), text_of(function, "name")
    start = f"{explicit}{result} {restyled(name)}(".replace("  ", " ").lstrip()
    arguments = restyled(text_of(function, "argsstring"))[1:] + ";"
    parameters = re.split(r"(?<=,) ", arguments)
    lines = filled(start, len(start), parameters)
    if max(map(len, lines)) > COLUMNS:
        lines = [start, *filled("    ", 4, parameters)]
    return template_line(function) + "\n".join(lines)


def type_of(member: Element) -> str:
    """Doxygen keeps an array's bounds, and a function pointer's parameters, apart."""
    return restyled(text_of(member, "type") + text_of(member, "argsstring"))


def initial_value(member: Element) -> str:
    return text_of(member, "initializer").removeprefix("= ")


def definition(member: Element, is_c: bool) -> str:
    """Of anything in a namespace."""
    kind, name = member.get("kind"), text_of(member, "name")
    if kind == "function":
        return signature(member)
    if kind == "define":
        return f"#define {name}"
    if kind == "enum":
        return f"enum {'class ' if member.get('strong') == 'yes' else ''}{name};"
    if kind == "typedef" and not is_c:
        return f"using {name} = {type_of(member)};"
    declarator = restyled(f"{text_of(member, 'type')} {name}{text_of(member, 'argsstring')}")
    if kind == "typedef":
        return f"typedef {declarator};"
    value = initial_value(member)
    is_told = value and "detail::" not in value and len(value) < COLUMNS // 2
    declarator = declarator.removeprefix("constexpr ") + (f" = {value}" if is_told else "")
    return f"{template_line(member)}constexpr {declarator};"
