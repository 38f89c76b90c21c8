"""Checks that each relative link in the Markdown pages reaches a file, and a heading in it."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = ["bench", "docs", "examples", "tests", "tools"]


def prose(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


@cache
def anchors(page: Path) -> set[str]:
    """As GitHub names them."""
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.MULTILINE)
    names = Counter(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)
    return set(names) | {f"{name}-{n}" for name, count in names.items() for n in range(1, count)}


def links(page: Path) -> Iterator[str]:
    for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        if not re.match(r"[a-z]+:", target):
            yield target


def resolves(page: Path, link: str) -> bool:
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or target.is_file() and anchor in anchors(target))


def main() -> None:
    pages = [
        *ROOT.glob("*.md"),
        *(page for name in FOLDERS for page in ROOT.glob(f"{name}/**/*.md")),
    ]
    found = [(page, link) for page in pages for link in links(page)]
    broken = [
        f"{page.relative_to(ROOT)}: {link}" for page, link in found if not resolves(page, link)
    ]
    if broken or not found:
        sys.exit("\n".join(broken) or "found no links")
    print(f"{len(found)} links on {len(pages)} pages resolve")


if __name__ == "__main__":
    main()
