"""Installs qk, and calls its shared library through ctypes.

usage: ctypes_test.py BUILD [TEST]...
"""

import ctypes
import re
import subprocess
import sys
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

import counterparts
import released_digest
from binding import OUT, Calls, Library, QkError
from header import Variable

ROOT = Path(__file__).resolve().parents[2]
INVALID_ARGUMENT, UNSUPPORTED = 1, 2
WORD = ctypes.sizeof(ctypes.c_size_t)


def setUpModule():
    global LIBRARY, HEADER, FOLDER, POOLS
    build = Path(sys.argv[1]).resolve()
    temporary = tempfile.TemporaryDirectory()
    unittest.addModuleCleanup(temporary.cleanup)
    FOLDER = Path(temporary.name)
    install = "cmake", "--install", build, "--prefix", FOLDER / "qk"
    subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
    LIBRARY = Library(FOLDER / "qk/include/qk/qk.h", next(FOLDER.rglob("libqk.so")))
    HEADER = LIBRARY.header
    subprocess.run([build / "bin/c_counterparts"], check=True, cwd=FOLDER)
    POOLS = counterparts.read_pools(FOLDER)


class ReleasedDigest(unittest.TestCase):
    def test_on_each_instruction_set_and_on_threads(self):
        source = (ROOT / "tests/released/digest_test.cpp").read_text()
        digests = dict(re.findall(r"expect_digest\((\w+), (0x\w+)\)", source))
        self.assertEqual(list(digests), [each.__name__ for each in released_digest.FAMILIES])
        with Calls(LIBRARY) as qk:
            parallel = qk.thread_pool_parallel_for(qk.thread_pool_create(3, OUT), OUT)
            self.assertEqual(parallel.concurrency, 3)
            settings = [(isa, None) for isa in range(qk.isa_count()) if qk.isa_available(isa)]
            settings.append((settings[-1][0], (parallel,)))
            for family in released_digest.FAMILIES:
                results = set()
                for isa, context in settings:
                    qk.set_max_isa(isa)
                    self.assertEqual(qk.active_isa(), isa)
                    run = released_digest.Run(qk, context)
                    family(run)
                    results.add(bytes(run.outputs))
                found = [f"0x{released_digest.fnv1a(each):016X}" for each in results]
                self.assertEqual(found, [digests[family.__name__]], family.__name__)


class Names(unittest.TestCase):
    def test_instruction_sets(self):
        with Calls(LIBRARY) as qk:
            self.assertEqual(qk.isa_count(), len(HEADER.enums["qk_isa"]))
            for constant, isa in HEADER.enums["qk_isa"].items():
                name = constant.removeprefix("QK_ISA_").lower().encode()
                self.assertEqual((qk.isa_name(isa), qk.parse_isa(name, OUT)), (name, isa))
                if qk.isa_available(isa):
                    qk.set_max_isa(isa)
                    weights = qk.pack_dense(POOLS[1](4), "int8", (2, 2), None, OUT)
                    self.assertEqual(qk.packed_weights_isa(weights), isa)
            for isa in (-1, qk.isa_count()):
                self.assertEqual((qk.isa_name(isa), qk.isa_available(isa)), (b"unknown", 0))
                self.assertRaisesRegex(QkError, f"cap: .* {isa}", qk.set_max_isa, isa)
            self.assertRaisesRegex(QkError, "name: not one of", qk.parse_isa, b"avx3", OUT)
            self.assertRaisesRegex(QkError, "name: is NULL", qk.parse_isa, None, OUT)
            self.assertRaisesRegex(QkError, "isa: is NULL", qk.parse_isa, b"avx2", None)


@dataclass(frozen=True)
class Site:
    """One conversion of an argument or a field, in one group of calls."""

    group: object
    index: int
    function: str
    owner: str
    declared: Variable
    value: object

    def __str__(self):
        return f"{self.function}: {self.owner}.{self.declared.name}"


class Stop(Exception):
    pass


class Altered(Calls):
    """Runs a group. At `target`, `alter` gives what to pass, and that call's error is kept."""

    def __init__(self, group, target=None, alter=None, stop=False):
        super().__init__(LIBRARY)
        self.group, self.target, self.alter, self.stop = group, target, alter, stop
        self.sites, self.error, self.before, self.function = [], None, None, ""
        self.refused = set()  # The sites of calls that failed.
        self.run = counterparts.Run(self, POOLS)
        try:
            with self:
                group(self.run)
            self.result = self.run.result()
        except Stop:
            self.result = None
        except QkError as error:
            if target is None:
                raise
            self.result = error.message

    def written(self):
        return [each.tobytes() for each in self.run.outputs + self.run.memories]

    def call(self, name, *given):
        self.function, self.before, first = name, None, len(self.sites)
        try:
            result = super().call(name, *given)
        except QkError as error:
            self.refused.update(range(first, len(self.sites)))
            if self.before is not None:
                assert self.written() == self.before, f"{name} failed, and wrote something"
                self.error = error
                if self.stop:
                    raise Stop from error
            raise
        if self.stop and self.before is not None:
            raise Stop
        return result

    def convert(self, owner, declared, value):
        site = Site(self.group, len(self.sites), self.function, owner, declared, value)
        self.sites.append(site)
        if self.target is not None and site.index == self.target.index:
            self.before = self.written()
            value = self.alter(self, site)
        return super().convert(owner, declared, value)


def altered(site, alter):
    return Altered(site.group, site, alter).result


def error_of(site, alter):
    return Altered(site.group, site, alter, stop=True).error


def resized(size, tail=b"", kept=None):
    """The struct, claiming `size(sizeof)` bytes: its first `kept` bytes, and then `tail`."""

    def alter(calls, site):
        struct = calls.build(site.declared.base, site.value or {})
        struct.struct_size = size(ctypes.sizeof(struct))
        return calls.address(ctypes.create_string_buffer(bytes(struct)[:kept] + tail))

    return alter


class AgainstCpp(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        Calls(LIBRARY).set_max_isa("portable")
        runs = [Altered(group) for group in counterparts.GROUPS]
        cls.results = {run.group: run.result for run in runs}
        cls.sites = [site for run in runs for site in run.sites]
        cls.accepted = [site for run in runs for site in run.sites if site.index not in run.refused]

    def each(self, wanted, key=str):
        """One site for each key, and one that has a value if any has."""
        sites = sorted(filter(wanted, self.accepted), key=lambda site: site.value is not None)
        self.assertTrue(sites)
        return {key(site): site for site in sites}.values()

    def expect_error(self, site, alter, code, pattern):
        error = error_of(site, alter)
        self.assertIsNotNone(error, str(site))
        self.assertEqual(error.code, code, f"{site}: {error.message}")
        self.assertRegex(error.message, pattern, str(site))

    def test_same_bytes(self):
        for group, result in self.results.items():
            with self.subTest(group.__name__):
                expected = (FOLDER / group.__name__).read_bytes()
                pairs = enumerate(zip(result, expected, strict=False))
                self.assertEqual(next((at for at, (a, b) in pairs if a != b), None), None)
                self.assertEqual(len(result), len(expected))

    def test_every_operator_is_compared(self):
        compared = {site.function for site in self.sites}
        others = r"isa|version|destroy|thread_pool|qk_(sigmoid|tanh|hard_swish|gelu)"
        missing = HEADER.functions.keys() - compared
        self.assertEqual([name for name in missing if not re.search(others, name)], [])

    def test_every_field_changes_those_bytes(self):
        """Otherwise they could be the same though a field reached nothing."""
        left = {(name, each.name) for name, fields in HEADER.structs.items() for each in fields}
        left = {key for key in left if key[0] != "qk_error" and key[1] != "struct_size"}
        for site in self.sites:
            key = site.owner, site.declared.name
            if key in left and altered(site, lambda *_: None) != self.results[site.group]:
                left.remove(key)
        self.assertEqual(left, set())

    def test_null_arguments(self):
        def is_pointer(site):
            kind = site.declared
            is_address = kind.pointers or kind.base in HEADER.callbacks
            return site.owner == site.function and is_address and site.value is not None

        for site in self.each(is_pointer):
            if site.declared.optional:
                error = error_of(site, lambda *_: None)
                self.assertNotRegex(error.message if error else "", "(?i)null", str(site))
            else:
                self.expect_error(site, lambda *_: None, INVALID_ARGUMENT, "(?i)null")

    def test_null_data(self):
        def is_data(site):
            is_read = not site.function.endswith("_size") and site.owner != "qk_memory"
            return is_read and site.declared.name in ("data", "values", "shape")

        for site in self.each(is_data, key=lambda site: (site.function, site.owner, site.declared)):
            self.expect_error(site, lambda *_: None, INVALID_ARGUMENT, "(?i)null|values")

    def test_unknown_enumerators(self):
        def is_enum(site):
            return site.declared.base in HEADER.enums and not site.declared.pointers

        for site in self.each(is_enum):
            values = HEADER.enums[site.declared.base].values()
            # GGUF has more types than qk does.
            code = UNSUPPORTED if site.declared.base == "qk_gguf_type" else INVALID_ARGUMENT
            for value in (min(values) - 1, max(values) + 1):
                self.expect_error(site, lambda *_, v=value: v, code, rf" {value}\b")

    def sized(self, key=str):
        return self.each(lambda site: HEADER.is_sized(site.declared.base), key)

    def test_impossible_sizes(self):
        for site in self.sized():
            for size in (0, WORD, 2 * WORD + 1, 1 << 20):
                alter = resized(lambda _, size=size: size)
                self.expect_error(site, alter, INVALID_ARGUMENT, f"struct_size is {size},")

    def test_newer_callers(self):
        for site in self.sized():
            unset = resized(lambda size: size + WORD, bytes(WORD))
            self.assertTrue(altered(site, unset) == self.results[site.group], str(site))
            is_set = resized(lambda size: size + WORD, bytes(WORD - 1) + b"\1")
            self.expect_error(site, is_set, UNSUPPORTED, "knows only")

    def test_older_callers(self):
        """What lies past a shorter struct is not read, and the fields that it lacks are zero."""
        for site in self.sized(lambda site: (site.owner == site.function, site.declared.base)):
            full = ctypes.sizeof(LIBRARY.types.named[site.declared.base])
            for kept in range(2 * WORD, full, WORD):
                shorter = resized(lambda _, kept=kept: kept, b"\xff" * full, kept)
                zeroed = resized(lambda size: size, bytes(full), kept)
                self.assertTrue(altered(site, shorter) == altered(site, zeroed), f"{site} {kept}")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[2:])
