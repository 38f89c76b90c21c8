"""English that comes with the checkout and its pinned requirements, so that figures repeat."""

import re
from importlib.resources import files
from pathlib import Path


def licence() -> str:
    return " ".join((Path(__file__).resolve().parents[2] / "LICENSE").read_text().split())


def prose() -> str:
    """The plain paragraphs in scikit-learn's descriptions of its data sets."""
    pages = sorted(files("sklearn.datasets.descr").iterdir(), key=lambda page: page.name)
    text = "\n\n".join(page.read_text("utf-8") for page in pages if page.name.endswith(".rst"))
    plain = re.sub(r":\w+:`|[`*]|-{3,}", "", text)
    paragraphs = (" ".join(paragraph.split()) for paragraph in re.split(r"\n\s*\n", plain))
    return " ".join(each for each in paragraphs if re.fullmatch(r"[A-Z][^=|<>/]{60,}", each))
