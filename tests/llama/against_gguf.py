"""Holds qk's decoding, and qk-llama, to the gguf package: against_gguf.py BIN_FOLDER"""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import gguf
import numpy as np
from small_model import BLOCK_TYPES, encode, small_model

sys.path.append(str(Path(__file__).parents[2] / "tools"))
from llama.float_run import float_logits

PROGRAMS = Path(sys.argv[1])


class AgainstGguf(unittest.TestCase):
    def test_each_type_decodes_bit_for_bit(self):
        rows, columns = 37, 2048
        for kind, (length, size, halves, _) in BLOCK_TYPES.items():
            shape = (rows * columns // length, size)
            records = np.random.default_rng(kind).integers(0, 256, shape, np.uint8)
            for at in halves:  # Any float16 but NaN and infinity.
                records[records[:, at + 1] & 0x7C == 0x7C, at + 1] &= 0x80
            with np.errstate(over="ignore"):
                expected = gguf.dequantize(records, gguf.GGMLQuantizationType(kind))
            command = [PROGRAMS / "decode_gguf", str(kind), str(rows), str(columns)]
            found = subprocess.run(
                command, input=records.tobytes(), stdout=subprocess.PIPE, check=True
            )
            self.assertTrue(
                found.stdout == expected.tobytes(), gguf.GGMLQuantizationType(kind).name
            )

    def test_logits_are_close_to_float64(self):
        ids = [(7 * i + 3) % 50 for i in range(21)]
        for tied, changes in [(False, {}), (True, {}), (False, {"llama.rope.scaling.factor": 4.0})]:
            keys, tensors = small_model(tied)
            with tempfile.TemporaryDirectory() as folder:
                model, logits = Path(folder, "model.gguf"), Path(folder, "logits.npy")
                model.write_bytes(encode(keys | changes, tensors))
                command = [PROGRAMS / "qk-llama", model, "--ids", ",".join(map(str, ids))]
                subprocess.run([*command, "--logits", logits], check=True, capture_output=True)
                expected = float_logits(model, ids)
                error = np.linalg.norm(np.load(logits) - expected) / np.linalg.norm(expected)
            print(f"relative error: {error:.4f}")
            self.assertLess(error, 0.03)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
