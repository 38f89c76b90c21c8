"""qk-llama as a process: llama_test.py CASES [EMULATOR...] PROGRAM"""

import hashlib
import os
import struct
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from small_model import encode, small_model

PROGRAM = sys.argv[2:]
IDS = [(7 * i + 3) % 50 for i in range(21)]
ISAS = [
    "portable",
    "avx2",
    "avx_vnni",
    "avx512",
    "avx512_vnni",
    "amx",
    "neon",
    "neon_dot",
    "neon_i8mm",
]
# Of the logits. against_gguf.py holds the same models to a run in float64.
DIGESTS = {False: "0be1d0bf9af04ff2", True: "37a885e7f838dfa4"}
# The header of a cache of version 2, with its checksum.
LATER_CACHE = b"\x89QKCACHE" + struct.pack("<II40xQ", 2, 1, 0xBADB62E47C6B3361)


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.model, self.logits = self.folder / "model.gguf", self.folder / "logits.npy"

    def run_llama(self, *arguments, ids=IDS, **options):
        command = [*PROGRAM, self.model, "--ids", ",".join(map(str, ids)), *map(str, arguments)]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        return subprocess.run(command, text=True, errors="replace", **options)

    def logits_of(self, *arguments, ids=IDS):
        result = self.run_llama("--logits", self.logits, *arguments, ids=ids)
        self.assertEqual(result.returncode, 0, result.stderr)
        return self.logits.read_bytes()[128:]


class SameBytes(Case):
    def check(self, tied, *arguments):
        digest = hashlib.sha256(self.logits_of(*arguments)).hexdigest()[:16]
        self.assertEqual(digest, DIGESTS[tied], arguments)

    def test_paths(self):
        self.model.write_bytes(encode(*small_model()))
        for isa in ISAS:
            self.check(False, "--isa", isa, "--batch", 10)

    def test_threads_and_batches(self):
        for tied in (False, True):
            self.model.write_bytes(encode(*small_model(tied)))
            for threads, batch in [(1, 1), (2, 2), (3, 8), (2, 100)]:
                self.check(tied, "--threads", threads, "--batch", batch)


class Command(Case):
    def setUp(self):
        super().setUp()
        self.keys, self.tensors = small_model(width=32, layers=1)
        self.model.write_bytes(encode(self.keys, self.tensors))

    def refused(self, words, *arguments, status=1, **options):
        before = sorted(self.folder.iterdir())
        result = self.run_llama("--logits", self.logits, *arguments, **options)
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertIn(words, result.stderr)
        self.assertEqual(sorted(self.folder.iterdir()), before)

    def refused_file(self, words, keys=None, tensors=None, **options):
        def changed(old, new):
            return {name: value for name, value in (old | (new or {})).items() if value is not None}

        self.model.write_bytes(
            encode(changed(self.keys, keys), changed(self.tensors, tensors), **options)
        )
        self.refused(words)

    def test_generation_follows_the_logits(self):
        generated = list(map(int, self.run_llama("--generate", 5, "--batch", 8).stdout.split()))
        self.assertEqual(len(generated), 5)
        rows = list(struct.iter_unpack("<50f", self.logits_of(ids=IDS + generated)))[-6:-1]
        self.assertEqual([row.index(max(row)) for row in rows], generated)
        self.assertIn(b"'shape': (26, 50, )", self.logits.read_bytes()[:128])
        stopped = self.run_llama("--generate", 5, "--stop", generated[0])
        self.assertEqual(stopped.stdout, f"{generated[0]}\n")

    def cached(self, note, *arguments):
        """Runs with the cache, which must change no logit. Returns whether it was rewritten."""
        cache = self.folder / "cache"
        before = cache.exists() and cache.stat().st_ino
        result = self.run_llama("--cache", cache, "--logits", self.logits, *arguments)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertIn(note, result.stderr)
        self.assertEqual("note:" in result.stderr, bool(note), result.stderr)
        self.assertEqual(self.logits.read_bytes()[128:], self.expected)
        return cache.stat().st_ino != before

    def test_a_cache_is_written_once_and_serves_every_path(self):
        self.expected = self.logits_of()
        (self.folder / "cache").symlink_to("elsewhere")
        self.assertTrue(self.cached(""))
        self.assertTrue((self.folder / "cache").is_symlink())
        os.chmod(self.folder / "cache", 0o444)
        self.assertFalse(self.cached("", "--isa", "portable"))
        os.utime(self.model, (1, 1))
        self.assertFalse(self.cached(""))

    def test_a_flawed_cache_is_rebuilt(self):
        self.expected = self.logits_of()
        self.cached("")
        cache = self.folder / "cache"
        whole = cache.read_bytes()
        for length in (0, 5, 63, 64, len(whole) // 2, len(whole) - 1):
            cache.write_bytes(whole[:length])
            self.assertTrue(self.cached("cut short"))
        # The version, a key, an entry's header and its weights, and the last byte.
        for at in (8, 64, 200, 500, len(whole) - 1):
            cache.write_bytes(whole[:at] + bytes([whole[at] ^ 2]) + whole[at + 1 :])
            self.assertTrue(self.cached("damaged"))
        self.assertEqual(cache.read_bytes()[64:], whole[64:])
        self.assertFalse(self.cached(""))

    def test_other_weights_of_the_same_size_and_time_are_noticed(self):
        time.sleep(0.05)  # So that the cache may trust the model's times.
        self.expected = self.logits_of()
        self.cached("")
        before = self.model.stat()
        kind, rows, columns, data = self.tensors["token_embd.weight"]
        changed = (kind, rows, columns, data[len(data) // 2 :] + data[: len(data) // 2])
        self.model.write_bytes(encode(self.keys, self.tensors | {"token_embd.weight": changed}))
        os.utime(self.model, ns=(before.st_atime_ns, before.st_mtime_ns))
        self.assertEqual(self.model.stat().st_size, before.st_size)
        self.assertNotEqual(self.logits_of(), self.expected)
        self.expected = self.logits_of()
        self.assertTrue(self.cached("other weights"))

    def test_processes_may_write_one_cache_at_once(self):
        self.expected = self.logits_of()
        command = [*PROGRAM, self.model, "--ids", "1", "--cache", self.folder / "cache"]
        children = [subprocess.Popen(command, stderr=subprocess.PIPE) for _ in range(4)]
        for child in children:
            self.assertNotIn(b"note:", child.communicate()[1])
            self.assertEqual(child.returncode, 0)
        self.assertFalse(self.cached(""))
        self.assertEqual(len(list(self.folder.iterdir())), 3)

    def test_what_is_no_cache_is_left_alone(self):
        model, other = self.model.read_bytes(), self.folder / "other"
        self.refused("no cache", "--cache", self.model)
        self.assertEqual(self.model.read_bytes(), model)
        self.refused("a folder", "--cache", self.folder)
        self.refused("a device", "--cache", "/dev/null")
        self.refused("clashes", "--cache", self.logits)
        self.refused("not a folder", "--cache", self.model / "cache")
        self.refused("outside the vocabulary", "--cache", other, ids=[50])
        self.refused("--cache needs a file", "--cache", status=2)
        for content, words in [(b"x", "no cache"), (LATER_CACHE, "format 2.1"), (b"", "read-only")]:
            other.unlink(missing_ok=True)
            other.write_bytes(content)
            other.chmod(0o444)
            self.refused(words, "--cache", other)
            self.assertEqual(other.read_bytes(), content)

    def test_other_forms_of_a_file(self):
        expected = self.logits_of()
        backwards = dict(reversed(self.tensors.items()))
        self.model.write_bytes(encode(self.keys | {"general.alignment": 256}, backwards, version=2))
        self.assertEqual(self.logits_of(), expected)

    def test_bad_command_lines(self):
        self.refused("--ids: 'x'", ids=[1, "x"], status=2)
        self.refused("--ids: '-1'", ids=[-1], status=2)
        self.refused("--ids: ''", ids=[], status=2)
        self.refused("--batch: '0'", "--batch=0", status=2)
        self.refused("--threads: ''", "--threads", status=2)
        self.refused("--isa sse9", "--isa", "sse9", status=2)
        self.refused("unknown option --fast", "--fast", status=2)
        self.refused("two models", "other.gguf", status=2)

    def test_bad_inputs(self):
        self.refused("token 50 is outside the vocabulary of 50", ids=[50])
        self.refused("context of 64", "--generate", 45)
        self.refused("is the input", "--logits", self.model)
        self.refused("is a folder", "--logits", self.folder)
        self.refused("not a folder", "--logits", self.model / "logits.npy")
        self.refused("No space left", "--logits", "/dev/full")
        with open("/dev/full", "w") as full:
            self.refused("standard output", "--generate", 1, stdout=full)
        self.logits.write_text("kept")
        os.chmod(self.logits, 0o444)
        self.refused("read-only")
        self.model = self.folder / "absent.gguf"
        self.refused("No such file", "--logits", self.folder / "new.npy")

    def test_other_models(self):
        kind, rows, columns, data = self.tensors["output.weight"]
        self.refused_file("architecture is 'qwen2'", {"general.architecture": "qwen2"})
        self.refused_file("experts", {"llama.expert_count": 8})
        self.refused_file("'yarn'", {"llama.rope.scaling.type": "yarn"})
        self.refused_file("attn_factor", {"llama.rope.scaling.attn_factor": 2.0})
        self.refused_file("token_embd.bias", tensors={"token_embd.bias": (0, 1, 50, bytes(200))})
        self.refused_file("split", {"split.count": 2})
        self.refused_file("type Q2_K", tensors={"output.weight": (10, rows, columns, data)})
        self.refused_file("extra.weight", tensors={"extra.weight": (kind, rows, columns, data)})
        self.refused_file("version 1", version=1)
        self.refused_file("big-endian", version=3 << 24)

    def test_damaged_files(self):
        kind, rows, columns, data = self.tensors["token_embd.weight"]
        name = "token_embd.weight"
        self.refused_file("llama.block_count is missing", {"llama.block_count": None})
        self.refused_file("head_count is 0", {"llama.attention.head_count": 0})
        self.refused_file("no multiple", {"llama.attention.head_count_kv": 3})
        self.refused_file("must be a number", {"llama.embedding_length": "wide"})
        self.refused_file("blk.1.attn_norm.weight is missing", {"llama.block_count": 1 << 24})
        self.refused_file("is 32 by 32, and must be 64 by 32", {"llama.feed_forward_length": 64})
        self.refused_file("sides from 1", tensors={name: (kind, 1 << 60, columns, data)})
        self.refused_file("no multiple", tensors={name: (kind, rows, 31, data)})
        self.refused_file("NaN", tensors={name: (kind, rows, columns, b"\xff" * len(data))})
        self.refused_file("NaN", tensors={"output_norm.weight": (1, 1, 32, b"\x7c" * 64)})
        self.refused_file("overlaps", moved={name: 0})
        self.refused_file("cut short", moved={name: 2**64 - 8})
        whole = encode(self.keys, self.tensors)
        for length in (6, 30, 500, len(whole) - 1):
            self.model.write_bytes(whole[:length])
            self.refused("cut short")
        for text in ("", "version https://git-lfs.github.com/spec/v1\n"):
            self.model.write_text(text)
            self.refused("not a GGUF file")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:2])
