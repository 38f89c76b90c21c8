"""What a script may count on from the qk-run of commit b242f6e. This file never changes.

usage: command_line.py QK_RUN DIGITS_FOLDER

Later versions may add options, lines, files and JSON keys, and choose other algorithms.
"""

import ast
import json
import os
import re
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

RUNNER, DIGITS = (Path(argument).resolve() for argument in sys.argv[1:3])
KINDS = ["integer", "float", "convert", "layout"]
FLOAT, INT8 = 1, 3  # ONNX's numbers for them.
PACKING = {"f4": "f", "f8": "d", "i1": "b", "u1": "B", "i4": "i", "i8": "q"}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Protobuf's encoding of (field number, value) pairs."""
    result = b""
    for number, value in fields:
        if isinstance(value, int):
            result += varint(number << 3) + varint(value)
        else:
            data = value.encode() if isinstance(value, str) else value
            result += varint(number << 3 | 2) + varint(len(data)) + data
    return result


def tensor(name, kind, shape, values):
    data = struct.pack(f"<{len(values)}{'f' if kind == FLOAT else 'b'}", *values)
    return message(*((1, length) for length in shape), (2, kind), (8, name), (9, data))


def node(op, inputs, output):
    return message(*((1, name) for name in inputs), (2, output), (3, f"{output}_node"), (4, op))


def declared(name, kind, shape):
    dims = message(*((1, message((1 if isinstance(d, int) else 2, d))) for d in shape))
    return message((1, name), (2, message((1, message((1, kind), (2, dims))))))


def model(nodes, inputs, outputs, constants=()):
    graph = message(
        *((1, each) for each in nodes),
        *((5, each) for each in constants),
        *((11, each) for each in inputs),
        *((12, message((1, name))) for name in outputs),
    )
    return message((1, 8), (7, graph), (8, message((2, 17))))


def npy(shape, values, descr="<f4", fortran=False, version=1):
    header = repr({"descr": descr, "fortran_order": fortran, "shape": shape}).encode() + b"\n"
    length = struct.pack("<H" if version == 1 else "<I", len(header))
    data = struct.pack(f"{descr[0].replace('|', '<')}{len(values)}{PACKING[descr[1:]]}", *values)
    return b"\x93NUMPY" + bytes([version, 0]) + length + header + data


def load(path):
    """The type, shape and values of a .npy file."""
    data = Path(path).read_bytes()
    assert data[:8] == b"\x93NUMPY\1\0"
    start = 10 + int.from_bytes(data[8:10], "little")
    header = ast.literal_eval(data[10:start].decode())
    assert not header["fortran_order"]
    values = [each for (each,) in struct.iter_unpack(PACKING[header["descr"][1:]], data[start:])]
    return header["descr"], header["shape"], values


# y = 2 x on an integer kernel, in steps of 0.5, and z = sqrt(x) in float.
DOUBLE = model(
    [
        node("QuantizeLinear", ["x", "one", "zero"], "xq"),
        node("DequantizeLinear", ["xq", "one", "zero"], "xd"),
        node("DequantizeLinear", ["w", "one", "zero"], "wd"),
        node("MatMul", ["xd", "wd"], "product"),
        node("QuantizeLinear", ["product", "half", "zero"], "yq"),
        node("DequantizeLinear", ["yq", "half", "zero"], "y"),
        node("Sqrt", ["x"], "z"),
    ],
    [declared("x", FLOAT, ["batch", 2, 2])],
    ["y", "z"],
    [
        tensor("one", FLOAT, [], [1]),
        tensor("half", FLOAT, [], [0.5]),
        tensor("zero", INT8, [], [0]),
        tensor("w", INT8, [2, 2], [2, 0, 0, 2]),
    ],
)
SQUARES, DOUBLED = [1, 4, 9, 16], [2, 8, 18, 32]

# x / 4 by a layer and by a requantization, which each rounding treats in its own way.
QUARTER = model(
    [
        node("DequantizeLinear", ["x", "quarter", "zero"], "xd"),
        node("DequantizeLinear", ["w", "one", "zero"], "wd"),
        node("MatMul", ["xd", "wd"], "product"),
        node("QuantizeLinear", ["product", "one", "zero"], "layer"),
        node("QuantizeLinear", ["xd", "one", "zero"], "requantized"),
    ],
    [declared("x", INT8, [1, 1])],
    ["layer", "requantized"],
    [
        tensor("one", FLOAT, [], [1]),
        tensor("quarter", FLOAT, [], [0.25]),
        tensor("zero", INT8, [], [0]),
        tensor("w", INT8, [1, 1], [1]),
    ],
)

SUBTRACT = model([node("Sub", ["a", "b"], "c")], [declared(n, FLOAT, [1]) for n in "ab"], ["c"])


class CommandLine(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder.name)
        Path("double.onnx").write_bytes(DOUBLE)
        Path("x.npy").write_bytes(npy((1, 2, 2), SQUARES))

    def call(self, *arguments, status=0, **variables):
        environment = {k: v for k, v in os.environ.items() if k != "QK_MAX_ISA"} | variables
        done = subprocess.run(
            [RUNNER, *arguments], capture_output=True, text=True, env=environment, check=False
        )
        self.assertEqual(done.returncode, status, f"{arguments}: {done.stderr}")
        self.out, self.errors = done.stdout, done.stderr

    def line(self, pattern):
        found = re.search(f"^{pattern}$", self.out, re.MULTILINE)
        self.assertTrue(found, f"no line {pattern} in\n{self.out}")
        return found

    def refuse(self, arguments, *words):
        before = sorted(os.listdir())
        self.call(*arguments, "--out", "out", "--dump", "dump", "--report", "r.json", status=1)
        for word in ("qk-run: ", *words):
            self.assertIn(word, self.errors)
        self.assertEqual(sorted(os.listdir()), before)

    def test_the_lines_of_every_run(self):
        self.call("double.onnx", "x.npy")
        starts = [
            self.line(pattern).start()
            for pattern in (
                r"input: x float32\[1, 2, 2\]",
                r"output: y float32\[1, 2, 2\]",
                r"output: z float32\[1, 2, 2\]",
                r"steps: 1 integer, 1 float, 2 convert, 0 layout",
                r"memory: arena \d+ bytes, workspace \d+ bytes",
                r"isa: \w+",
                r"load: \d+\.\d ms",
                r"time: best \d+\.\d{3} ms, median \d+\.\d{3} ms, 1 runs",
            )
        ]
        self.assertEqual(starts, sorted(starts))
        self.assertEqual(sorted(os.listdir()), ["double.onnx", "x.npy"])

    def test_out_makes_its_folder_and_replaces_earlier_results(self):
        self.call("double.onnx", "--out", "a/b")
        self.call("double.onnx", "x.npy", "--out=a/b")
        self.assertEqual(load("a/b/output_0.npy"), ("<f4", (1, 2, 2), DOUBLED))
        self.assertEqual(load("a/b/output_1.npy"), ("<f4", (1, 2, 2), [1, 2, 3, 4]))

    def test_report_and_dump_may_share_the_folder_of_out(self):
        self.call("double.onnx", "x.npy", "--out", "o", "--dump", "o", "--report", "o/r.json")
        report = json.loads(Path("o/r.json").read_text())
        self.assertEqual(report["isa"], self.line(r"isa: (\w+)")[1])
        steps = [(s["op"], s["kind"], s["name"], s["type"]) for s in report["steps"]]
        expected = {
            ("quantize", "convert", "xq_node", "int8"): SQUARES,
            ("qdense", "integer", "product_node", "int8"): [4, 16, 36, 64],
            ("dequantize", "convert", "y_node", "float32"): DOUBLED,
            ("Sqrt", "float", "z_node", "float32"): [1, 2, 3, 4],
        }
        self.assertCountEqual(steps, expected)
        for index, step in enumerate(steps):
            self.assertEqual(load(f"o/{index:04}_{step[0]}.npy")[1:], ((1, 2, 2), expected[step]))

    @unittest.skipUnless(os.path.exists("/dev/stdout"), "there is no /dev/stdout")
    def test_report_into_a_pipe(self):
        self.call("double.onnx", "--report", "/dev/stdout")
        report, _ = json.JSONDecoder().raw_decode(self.out, self.out.index("{"))
        self.assertEqual(len(report["steps"]), 4)

    def test_explain(self):
        self.call("double.onnx", "--explain")
        self.line(r" *integer +qdense\(xq\) -> yq int8\[1, 2, 2\].*")
        self.line(r" *float +Sqrt\(x\) -> z float32\[1, 2, 2\].*; float because .+")

    def test_profile_and_repeat(self):
        self.call("double.onnx", "--profile", "--repeat", "3")
        self.line(r"time: best [\d.]+ ms, median [\d.]+ ms, 3 runs")
        self.line(r" *[\d.]+ ms +[\d.]+% +integer +qdense +\[1, 2, 2\] +product_node")
        self.line(r" *[\d.]+ ms +[\d.]+% +float +Sqrt +\[1, 2, 2\] +z_node")

    def test_expect_takes_the_outputs_in_order_and_leaves_the_status_alone(self):
        Path("y.npy").write_bytes(npy((1, 2, 2), [2, 8, 18, 33]))
        Path("z.pb").write_bytes(tensor("", FLOAT, [2, 2], [1, 2, 3, 4.5]))
        self.call("double.onnx", "x.npy", "--expect", "y.npy", "--expect", "z.pb")
        self.line(r"expect 0: largest difference 2\.00 steps, 3 of 4 equal, cosine 0\.9999\d\d")
        self.line(r"expect 1: largest difference 0\.5 \(not quantized\), 3 of 4 equal, cosine .+")

    def test_labels(self):
        Path("labels.npy").write_bytes(npy((2,), [1, 0], "<i8"))
        self.call("double.onnx", "x.npy", "--labels", "labels.npy")
        self.line(r"accuracy: 50\.00% \(1 of 2\)")

    def test_random_inputs_are_seeded_and_take_a_shape(self):
        self.call("double.onnx")
        self.line(r"input: x float32\[1, 2, 2\]")
        self.line(r"note: .*random.*")
        self.call("double.onnx", "--shape", "x=5x2x2", "--out", "a")
        self.call("--shape=x=5x2x2", "--out", "b", "double.onnx")
        _, shape, values = load("a/output_0.npy")
        self.assertEqual((shape, set(values)), ((5, 2, 2), {-2, 0, 2}))
        self.assertEqual(load("b/output_0.npy")[2], values)

    def test_inputs_by_name_or_in_order(self):
        Path("subtract.onnx").write_bytes(SUBTRACT)
        Path("5.npy").write_bytes(npy((1,), [5]))
        Path("2.npy").write_bytes(npy((1,), [2]))
        for inputs, difference in (
            (["5.npy", "2.npy"], 3),
            (["b=5.npy", "a=2.npy"], -3),
            (["5.npy", "a=2.npy"], -3),
        ):
            self.call("subtract.onnx", *inputs, "--out", ".")
            self.assertEqual(load("output_0.npy")[2], [difference])

    def test_input_files(self):
        for data, note in (
            (npy((1, 2, 2), SQUARES, version=2), None),
            (npy((1, 2, 2), SQUARES, ">f4", version=3), None),
            (npy((1, 2, 2), [1, 9, 4, 16], fortran=True), None),
            (tensor("x", FLOAT, [1, 2, 2], SQUARES), None),
            (npy((1, 2, 2), SQUARES, "<f8"), "float64"),
            (npy((1, 2, 2), SQUARES, "<i8"), "int64"),
            (npy((1, 2, 2), SQUARES, "<i4"), "int32"),
            (npy((2, 2), SQUARES), "batch"),
        ):
            Path("input").write_bytes(data)
            self.call("double.onnx", "input", "--out", ".")
            self.assertEqual(load("output_0.npy"), ("<f4", (1, 2, 2), DOUBLED))
            if note:
                self.line(f"note: .*{note}.*")

    def test_rounding(self):
        Path("quarter.onnx").write_bytes(QUARTER)
        Path("x.npy").write_bytes(npy((1, 1), [-10], "|i1"))
        for option, expected in (
            ([], [-2, -2]),
            (["--rounding", "ort"], [-2, -2]),
            (["--rounding", "tflite"], [-3, -3]),
            (["--rounding", "tflite_single"], [-3, -2]),
            (["--rounding", "tvm_upward"], [-2, -2]),
            (["--rounding", "tvm_nearest"], [-3, -3]),
        ):
            self.call("quarter.onnx", "x.npy", "--out", ".", *option)
            self.assertEqual([load(f"output_{i}.npy")[2][0] for i in (0, 1)], expected, option)

    def test_notes_on_a_constant_input_and_on_a_rounding_that_stays(self):
        nodes = [
            node("DequantizeLinear", ["x", "scale", "zero"], "xd"),
            node("Softmax", ["xd"], "soft"),
            node("QuantizeLinear", ["soft", "scale", "zero"], "y"),
        ]
        inputs = [declared("x", INT8, [1, 2]), declared("scale", FLOAT, [])]
        Path("soft.onnx").write_bytes(model(nodes, inputs, ["y"], [tensor("zero", INT8, [], [0])]))
        Path("x.npy").write_bytes(npy((1, 2), [7, 7], "|i1"))
        Path("scale.npy").write_bytes(npy((), [0.125]))
        self.call("soft.onnx", "x.npy", "scale.npy", "--rounding", "tflite", "--out", ".")
        self.line(r"note: input 'scale' .*constant.*")
        self.line(r"note: ort's rounding stays in 1 of .*")
        self.assertEqual(load("output_0.npy"), ("|i1", (1, 2), [4, 4]))

    def test_digits_do_not_depend_on_threads_isa_or_compact(self):
        files = [DIGITS / "model.onnx", DIGITS / "images.npy", "--labels", DIGITS / "labels.npy"]
        self.call(*files, "--out", "first")
        self.line(r"accuracy: 99\.72% \(359 of 360\)")
        best = self.line(r"isa: (\w+)")[1]
        for options, variables, isa in (
            (["--threads", "3", "--isa", best], {}, best),
            (["--compact"], {}, best),
            (["--isa", "portable"], {}, "portable"),
            ([], {"QK_MAX_ISA": "portable"}, "portable"),
        ):
            self.call(*files, "--out", "next", *options, **variables)
            self.line(f"isa: {isa}")
            self.assertEqual(load("next/output_0.npy"), load("first/output_0.npy"))

    def test_isa_knows_every_name(self):
        for name in (
            *("portable", "avx2", "avx_vnni", "avx512", "avx512_vnni", "amx"),
            *("neon", "neon_dot", "neon_i8mm"),
        ):
            self.call("--isa", name, "--help")

    def test_help(self):
        for option in ("--help", "-h"):
            self.call(option)
            self.line("usage: qk-run .*")
        for name in (
            *("out", "explain", "profile", "expect", "labels", "dump", "shape", "report"),
            *("repeat", "threads", "isa", "rounding", "compact"),
        ):
            self.line(f" *--{name} .*")

    def test_a_bad_command_line_is_status_2(self):
        self.call(status=2)
        for arguments in (
            ["--no-such-option"],
            ["--out"],
            ["--repeat", "0"],
            ["--threads", "many"],
            ["--isa", "no_such_set"],
            ["--rounding", "no_such_rounding"],
            ["--shape", "1x2x2"],
        ):
            self.call("double.onnx", *arguments, status=2)
            self.assertIn("qk-run: ", self.errors)

    def test_a_bad_model_or_input_is_status_1_and_writes_no_file(self):
        Path("cut.onnx").write_bytes(DOUBLE[:50])
        Path("odd.onnx").write_bytes(
            model([node("NoSuchOperator", ["x"], "y")], [declared("x", FLOAT, [1])], ["y"])
        )
        Path("long.npy").write_bytes(npy((5,), [0] * 5))
        Path("bytes.npy").write_bytes(npy((1, 2, 2), SQUARES, "|u1"))
        self.refuse(["absent.onnx"], "absent.onnx")
        self.refuse(["cut.onnx"], "cut.onnx")
        self.refuse(["odd.onnx"], "NoSuchOperator", "y_node")
        self.refuse(["double.onnx", "absent.npy"], "absent.npy")
        self.refuse(["double.onnx", "long.npy"], "long.npy", "[5]")
        self.refuse(["double.onnx", "bytes.npy"], "bytes.npy", "uint8")
        self.refuse(["double.onnx", "--expect", "long.npy"], "long.npy")
        self.refuse(["double.onnx", "--labels", "long.npy"], "long.npy")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
