"""Makes docs/reference from the headers' comments and the examples that they name."""

import argparse
import sys
from pathlib import Path

from manual.doxygen import read_api
from manual.gaps import find_gaps
from manual.pages import Manual


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev manual", description=__doc__, allow_abbrev=False)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if stale")
    parser.add_argument(
        "--root", type=Path, default=Path(__file__).resolve().parents[1], help=argparse.SUPPRESS
    )
    arguments = parser.parse_args()
    try:
        api = read_api(arguments.root)
    except (OSError, ValueError) as error:
        sys.exit(str(error))
    if gaps := find_gaps(api):
        sys.exit("\n".join(gaps))

    folder = arguments.root / "docs/reference"
    pages = Manual(api).pages()
    present = {path.name: path.read_text() for path in folder.glob("*.md")}
    stale = sorted(name for name in pages | present if pages.get(name) != present.get(name))
    if arguments.check and stale:
        sys.exit(f"stale in docs/reference: {', '.join(stale)}; run ./dev manual")
    for name in stale:
        if name in pages:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(pages[name])
        else:
            (folder / name).unlink()
    functions = sum(entry.kind == "function" for entry in api.entries)
    print(f"{functions} functions on {len(pages)} pages; {len(stale)} pages changed")


if __name__ == "__main__":
    main()
