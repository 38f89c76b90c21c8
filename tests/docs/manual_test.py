"""What ./dev manual shows and refuses, on a library of one header."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TOOL = Path(__file__).resolve().parents[2] / "tools/make_manual.py"
HEADER = """\
/// @file
/// Doubling.
namespace qk {
/// How to round.
struct Options {
  bool up = false;  ///< Toward infinity.
  int detail_state = 0;
};
namespace detail {
inline int helper() { return 2; }
}
inline namespace QK_BUILD {
/// Doubles x.
/// @snippet twice.cpp twice
QK_INLINE int twice(int x, const Options& /*options*/ = {}) { return 2 * x; }
}
}
"""
EXAMPLE = "// [twice]\nassert(qk::twice(2) == 4);\n// [twice]\n"


class ManualTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.root = Path(folder.name)

    def make(self, *options: str, header: str = HEADER, example: str = EXAMPLE) -> str:
        """Returns the complaint."""
        files = {"include/qk/twice.hpp": header, "tests/docs/examples/twice.cpp": example}
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)
        command = [sys.executable, "-B", str(TOOL), "--root", str(self.root), *options]
        run = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(run.returncode != 0, run.stderr != "")
        return run.stderr

    def test_shows_only_what_is_public(self) -> None:
        self.assertEqual(self.make(), "")
        page = (self.root / "docs/reference/twice.md").read_text()
        self.assertIn("\nint twice(int x, const Options& options = {});\n", page)
        self.assertIn("\nassert(qk::twice(2) == 4);\n", page)
        self.assertIn("| `up` | `bool` | `false` | Toward infinity. |", page)
        self.assertNotRegex(page, "detail|helper|QK_")

    def test_finds_a_stale_page(self) -> None:
        self.assertEqual(self.make() + self.make("--check"), "")
        self.assertIn("twice.md", self.make("--check", header=HEADER.replace("int x", "long x")))
        self.assertIn("twice.md", self.make("--check", example=EXAMPLE.replace("4", "2 + 2")))

    def test_refuses_a_function_without_a_description(self) -> None:
        header = HEADER.replace("/// Doubles x.\n", "")
        self.assertIn("twice has no description", self.make(header=header))

    def test_refuses_a_function_without_an_example(self) -> None:
        header = HEADER.replace("/// @snippet twice.cpp twice\n", "")
        self.assertIn("twice has no @snippet", self.make(header=header))
        self.assertIn("twice has no @snippet", self.make(example=EXAMPLE.replace("qk::twice", "")))
        self.assertIn("asserts nothing", self.make(example=EXAMPLE.replace("assert", "")))

    def test_refuses_a_warning(self) -> None:
        self.assertIn("Doxygen", self.make(header=HEADER.replace("Doubles", "@unknown Doubles")))


if __name__ == "__main__":
    unittest.main()
