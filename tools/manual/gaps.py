"""What the headers must say before the manual is made from them."""

import re
from collections.abc import Iterator

from manual.api import Api, Declaration, Entry, Example


def uses(examples: list[Example], pattern: str) -> bool:
    return any(re.search(pattern, re.sub("//.*", "", each.code)) for each in examples)


def is_named(method: Declaration, owner: Entry) -> bool:
    return method.name != owner.name and not method.name.startswith("operator")


def gaps_of(entry: Entry, api: Api) -> Iterator[str]:
    for each in entry.declarations + entry.aliases + entry.methods:
        if not each.text:
            yield f"{each.name} has no description"
        for name in re.findall(r"\bqk::(\w+)", each.text):
            if name not in api.named:
                yield f"{each.name} speaks of qk::{name}, which does not exist"
    if entry.is_c:
        return
    for each in entry.declarations:
        if entry.kind == "function" and not uses(each.examples, rf"\bqk::{entry.name}\b"):
            yield f"{entry.name} has no @snippet that uses it"
    for method in entry.methods:
        if is_named(method, entry) and not uses(entry.examples, rf"(\.|->){method.name}\("):
            yield f"{entry.name} has no @snippet that calls its {method.name}"
    for example in entry.examples:
        if not uses([example], r"\bassert\("):
            yield f"the example of {entry.name} asserts nothing"


def find_gaps(api: Api) -> list[str]:
    gaps = [f"{header}: has no @file comment" for header, text in api.headers.items() if not text]
    return gaps + [f"{entry.header}: {gap}" for entry in api.entries for gap in gaps_of(entry, api)]
