"""qk.h against the C++ headers, its released form, its manual and the shared library.

usage: declarations_test.py LIBRARY | --list
With --list it prints today's interface, in the form of tests/released/c_interface.txt.
"""

import ctypes
import re
import subprocess
import sys
import unittest
from pathlib import Path

from cpp_names import read_public
from header import read_header
from layout import Types

ROOT = Path(__file__).resolve().parents[2]
HEADER = read_header(ROOT / "include/qk/qk.h")

# What C has in another form than a function for each overload, and where.
FUNCTIONS_ELSEWHERE = {
    "as_matmul_nbits": (1, "qk_block_desc"),
    "stage_step": (1, "qk_output_stage_desc"),
    "output_stage": (4, "qk_output_stage_create"),
    "float_step": (2, "qk_float_step"),
}
# Means of C++ that C does without.
HELPERS = {"BasicPointer", "Dims", "PerChannel", "Result", "Status", "StageStep", "Task"}
ARGUMENTS = {
    "BlockCodes": "qk_block_dense_from_codes",
    "ChannelGroups": "qk_group_norm",
    "StoredInfo": "qk_stored_info",
}
RENAMED = {
    "Bias.size": "count",
    "ChannelGroups.count": "groups",
    "ConvTransposeDesc.conv": "window",
    "StoredInfo.size": "stored_size",
}


def naming(cpp_name, among):
    """The declarations whose comment points to this name of C++."""
    return [name for name in among if re.search(rf"qk::{cpp_name}\b(?!::)", HEADER.comments[name])]


def listing():
    lines = [f"constant {name}: {value}" for name, value in HEADER.constants.items()]
    for name, fields in HEADER.structs.items():
        lines.append(f"struct {name}: {', '.join(f'{f.spelling} {f.name}' for f in fields)}")
    for kind, signatures in (("callback", HEADER.callbacks), ("function", HEADER.functions)):
        for name, signature in signatures.items():
            arguments = ", ".join(each.spelling for each in signature.arguments)
            lines.append(f"{kind} {name}: {signature.result.spelling} ({arguments})")
    return lines


class Coverage(unittest.TestCase):
    public = read_public(ROOT / "include/qk")

    def test_the_reader_finds_each_kind(self):
        self.assertEqual(self.public.functions["block_dense"], 2)
        self.assertEqual(self.public.functions["lookup_table"], 1)
        self.assertEqual(self.public.fields["RotaryFrequencies"], ["base", "each"])
        self.assertIn("length", self.public.methods["KvCache"])
        self.assertEqual(self.public.enums["GgufType"]["q8_0"], 8)

    def test_functions(self):
        for name, overloads in self.public.functions.items():
            with self.subTest(name):
                if name in FUNCTIONS_ELSEWHERE:
                    covered, place = FUNCTIONS_ELSEWHERE[name]
                    self.assertEqual(naming(name, [place]), [place])
                else:
                    covered = len(naming(name, HEADER.functions))
                self.assertGreaterEqual(covered, overloads, "overloads that qk.h has, and C++")

    def test_methods(self):
        for owner in self.public.methods.keys() - HELPERS:
            for name in self.public.methods[owner]:
                if not name.startswith("detail_"):
                    self.assertTrue(naming(f"{owner}::{name}", HEADER.functions), (owner, name))

    def test_fields(self):
        for owner in self.public.fields.keys() - HELPERS:
            structs = naming(owner.removeprefix("Basic"), HEADER.structs)
            found = {each.name for struct in structs for each in HEADER.structs[struct]}
            for name, function in HEADER.functions.items():
                if name == ARGUMENTS.get(owner) or any(
                    each.base in structs and HEADER.is_sized(each.base)
                    for each in function.arguments
                ):
                    found |= {each.name for each in function.arguments}
            for name in self.public.fields[owner]:
                with self.subTest(f"{owner}.{name}"):
                    self.assertIn(RENAMED.get(f"{owner}.{name}", name), found)

    def test_enumerators(self):
        for name, values in self.public.enums.items():
            with self.subTest(name):
                (kind,) = naming(name, HEADER.enums)
                prefix = "QK_" if name == "StatusCode" else f"{kind.upper()}_"
                first = 1 if name in ("Type", "BlockElement") else 0
                for enumerator, value in values.items():
                    constant = prefix + enumerator.upper()
                    self.assertEqual(HEADER.enums[kind].get(constant), first + value, constant)


class Released(unittest.TestCase):
    def test_nothing_changed_but_for_new_last_fields(self):
        today = dict(line.split(": ") for line in listing())
        types = Types(HEADER).named
        for line in (ROOT / "tests/released/c_interface.txt").read_text().splitlines():
            key, released = line.split(": ")
            name = key.split()[1]
            with self.subTest(name):
                if not HEADER.is_sized(name):
                    self.assertEqual(today.get(key), released)
                    continue
                self.assertTrue(f"{today[key]},".startswith(f"{released},"), today[key])
                # Padding may hold anything. So a new field must not lie in an older caller's, and
                # must bring none that an older library would take for a field that is set.
                fields, count = types[name]._fields_, released.count(",") + 1
                old = type(name, (ctypes.Structure,), {"_fields_": fields[:count]})
                end = ctypes.sizeof(old)
                for member, kind in fields[count:]:
                    self.assertEqual(getattr(types[name], member).offset, end, member)
                    end += ctypes.sizeof(kind)
                self.assertEqual(ctypes.sizeof(types[name]), end)


class Manual(unittest.TestCase):
    def test_its_code_compiles(self):
        blocks = re.findall(r"```c\n(.*?)```", (ROOT / "docs/c.md").read_text(), re.S)
        self.assertTrue(blocks)
        given = """#include <qk/qk.h>
            #include <stdio.h>
            void f(qk_const_tensor a, qk_const_tensor b, qk_tensor y, float a_scale,
                   int32_t a_zero_point, float* column_scales, size_t columns)"""
        command = "cc", "-std=c99", "-Wall", "-Werror", "-fsyntax-only", f"-I{ROOT}/include", "-xc"
        subprocess.run([*command, "-"], input=f"{given} {{{''.join(blocks)}}}".encode(), check=True)


class Library(unittest.TestCase):
    def tool(self, *command):
        return subprocess.run([*command, sys.argv[1]], check=True, text=True, capture_output=True)

    def test_exports_the_functions_and_nothing_else(self):
        symbols = self.tool("nm", "--dynamic", "--defined-only", "--format=just-symbols").stdout
        self.assertEqual(set(symbols.split()), set(HEADER.functions))

    def test_soname(self):
        self.assertRegex(self.tool("readelf", "--dynamic").stdout, r"SONAME.*\[libqk\.so\.1\]")


if __name__ == "__main__":
    if sys.argv[1] == "--list":
        print("\n".join(listing()))
    else:
        unittest.main(argv=sys.argv[:1])
