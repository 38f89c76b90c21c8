"""From a comment in Doxygen's XML to Markdown, and the examples that it names."""

import re
import textwrap
from xml.etree.ElementTree import Element

from manual.api import Example


def escaped(text: str | None) -> str:
    return re.sub(r"([*<\[\]])", r"\\\1", re.sub(r"\s+", " ", text or ""))


def listing(element: Element) -> str:
    for space in element.iter("sp"):
        space.text = " "
    lines = ("".join(line.itertext()).rstrip() for line in element.iter("codeline"))
    return textwrap.dedent("\n".join(lines)).strip("\n")


def markdown(element: Element, examples: list[Example]) -> str:
    """Examples are left out of the text, and added to the list."""
    text = escaped(element.text)
    for child in element:
        inner = "".join(child.itertext())
        if child.tag == "para":
            text += f"\n\n{markdown(child, examples)}\n\n"
        elif child.tag == "computeroutput":
            text += f"`{' '.join(inner.split())}`"
        elif child.tag == "programlisting" and not child.get("filename", ".").startswith("."):
            examples.append(Example(child.attrib["filename"], listing(child)))
        elif child.tag in ("programlisting", "verbatim"):
            code = textwrap.dedent(inner).strip("\n ") if len(child) == 0 else listing(child)
            text += f"\n\n```\n{code}\n```\n\n"
        elif child.tag in ("itemizedlist", "orderedlist"):
            text += "\n\n"
            for number, item in enumerate(child, 1):
                mark = "-" if child.tag == "itemizedlist" else f"{number}."
                text += f"{mark} {markdown(item, examples)}\n"
            text += "\n"
        elif child.tag == "parameterlist":
            text += "\n\n"
            for item in child:
                name = item.findtext("parameternamelist/parametername")
                text += f"- `{name}`: {markdown(item[1], examples)}\n"
            text += "\n"
        elif child.tag == "ref":
            text += escaped(inner)
        else:
            raise ValueError(f"the manual has no form for Doxygen's <{child.tag}>: {inner}")
        text += escaped(child.tail)
    return re.sub(r" *\n\s*\n *", "\n\n", text).strip()


def comment(owner: Element) -> tuple[str, list[Example]]:
    examples: list[Example] = []
    parts = owner.findall("briefdescription") + owner.findall("detaileddescription")
    return "\n\n".join(filter(None, (markdown(part, examples) for part in parts))), examples
