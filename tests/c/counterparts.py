"""The calls of counterparts.cpp, through the C interface. Between them they set every field."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from binding import OUT, QkError
from released_digest import NONE, RELU, RELU6, channels, f32, s8, s32, u8

QA, QB, QC = (0.05, 100), (0.03, -7), (0.07, 121)
CLAMP = "clamp", -1.0, 1.5
WINDOW = (3, 2), (2, 3), (3, 2), (1, 2, 4, 3)
FIXED = 1500000000, -1
FOR_ADD = (1100000000, -1), (1300000000, 0), (1700000000, -19)
MULTIPLIERS = (
    np.array([1100000000, 2000000000, 1500000000, 1800000000], s32),
    np.array([-7, -9, -8, -10], s32),
)
GATE = "silu", "multiply", CLAMP


class Pool:
    """Inputs are parts of one long array, so an altered call that reads on stays inside it."""

    def __init__(self, path: Path, kind: Any) -> None:
        self.values = np.fromfile(path, kind)

    def __call__(self, *shape: int, at: int = 0) -> np.ndarray:
        return self.values[at : at + math.prod(shape)].reshape(shape)


def aligned_zeros(size: int) -> np.ndarray:
    spare = np.zeros(size + 64, u8)
    return spare[-spare.ctypes.data % 64 :][:size]


class Run:
    def __init__(self, qk: Any, pools: list[Pool]) -> None:
        self.qk = qk
        self.u, self.s, self.f, self.p, self.i = pools
        self.outputs: list[np.ndarray] = []
        self.memories: list[np.ndarray] = []

    def fresh(self, kind: Any, *shape: int) -> np.ndarray:
        size = math.prod(shape) * np.dtype(kind).itemsize
        self.outputs.append(aligned_zeros(-(-size // 64) * 64))
        return self.outputs[-1][:size].view(kind).reshape(shape)

    def note(self, *numbers: int) -> None:
        for number in numbers:
            self.fresh(np.uint64, 1)[0] = number

    def note_status(self, function: Callable[..., Any], *arguments: Any) -> None:
        try:
            function(*arguments)
            self.note(0)
        except QkError as error:
            self.note(error.code)

    def memory(self, size: int) -> np.ndarray:
        self.note(size)
        self.memories.append(aligned_zeros(size))
        return self.memories[-1]

    def note_use(self, memory: np.ndarray) -> None:
        self.note(int(memory.any()))

    def result(self) -> bytes:
        return b"".join(each.tobytes() for each in self.outputs)


def read_pools(folder: Path) -> list[Pool]:
    kinds = ("U", u8), ("U", s8), ("F", f32), ("P", f32), ("I", s32)
    return [Pool(folder / name, kind) for name, kind in kinds]


def conversions(r: Run) -> None:
    qk, q = r.qk, (r.p(4), r.i(4))
    with_ties = channels([0.03125, 0.05, 0.03125, 0.04], r.i(4)), CLAMP, "tflite"
    qk.quantize(r.f(3, 4, 5), r.fresh(s8, 4, 5, 3).transpose(2, 0, 1), 1, with_ties)
    qk.dequantize(r.s(3, 4, 4).T, r.fresh(f32, 4, 4, 3), 0, (q, RELU6))
    qk.requantize(r.s(4, 4, 3), r.fresh(u8, 4, 4, 3), 0, (q, (r.p(4, at=9), r.i(4, at=9)), CLAMP))
    qk.requantize(r.u(9, 4), r.fresh(s8, 9, 4), -1, ((), (), NONE, "tvm_upward", MULTIPLIERS))
    chosen = qk.quantize_dynamic(r.f(50), r.fresh(u8, 50), OUT)
    r.fresh(u8, 8)[:] = list(bytes(chosen))
    scales, zeros = r.fresh(f32, 3), r.fresh(s32, 3)
    qk.quantize_dynamic_rows(r.f(3, 40)[:, :32], r.fresh(u8, 3, 35)[:, :32], scales, zeros)
    for symmetric in (False, True):
        scales, zeros = r.fresh(f32, 3), r.fresh(s32, 3)
        qk.quantize_rows(r.f(3, 32), r.fresh(u8, 3, 32), (scales, zeros, symmetric, 16))
    scales = r.fresh(f32, 32)
    qk.quantize_weights(r.f(32, 32), r.fresh(s8, 32, 32), scales, (1, 16))
    qk.rotate_rows(r.f(3, 32), r.fresh(f32, 3, 32), 32)


def table_of(r: Run, x_type: str, y_type: str, params: Any, name: str = "hard_swish") -> Any:
    function = r.qk.address_of(name)
    return r.qk.lookup_table_fill(x_type, y_type, params, function, None, OUT)


def elementwise(r: Run) -> None:
    qk, a, b = r.qk, r.u(5, 9), r.s(9, at=99)
    for run in (qk.qadd, qk.qsub, qk.qmul):
        run(a, b, r.fresh(u8, 5, 9), (QA, QB, QC, CLAMP))
    qk.qadd(a, b, r.fresh(u8, 5, 9), (QA, QB, QC, NONE, "tflite", FOR_ADD))
    for name in ("sigmoid", "tanh", "hard_swish", "gelu", "gelu_tanh"):
        table = table_of(r, "uint8", "int8", (QA, (0.004, -9)), name)
        r.fresh(u8, 256)[:] = table.bytes

    def line(x: float, host: int | None) -> float:
        return x * (host or 0) + 0.25

    table = qk.lookup_table_fill("int8", "uint8", (QB, QA, CLAMP), line, 3, OUT)
    qk.qlookup(r.s(70), table, r.fresh(u8, 70))
    for name in ("identity", "gelu", "gelu_tanh", "silu", "sigmoid", "tanh", "exp", "erf"):
        qk.float_step(r.f(20), None, r.fresh(f32, 20), (name,))
    qk.float_step(r.f(5, 9), r.f(9, at=99), r.fresh(f32, 5, 9), GATE)
    qk.copy(r.i(6, 4).T, r.fresh(s32, 2, 4, 6))
    columns = np.array([2, -1, 0, 0, 3], s32)
    qk.remap(r.f(3, 4), r.fresh(f32, 3, 5), ([None, columns], r.f(1, at=99)))


def pools(r: Run) -> None:
    qk, x = r.qk, r.u(2, 10, 12, 4)[:, :9, :11, :3]
    for params in (
        (WINDOW, QA, QC, CLAMP, True, True),
        (((2, 4), (), (), (), "same_lower"), QA, QC, NONE, False, False, "tvm_upward", FIXED),
    ):
        size = qk.pool_output_size(params, 9, 11, OUT)
        r.note(size.height, size.width)
        for run in (qk.max_pool, qk.average_pool):
            run(x, r.fresh(u8, 2, size.height + 2, size.width + 1, 5)[:, :-2, :-1, :3], params)
    qk.global_average_pool(x, r.fresh(u8, 2, 1, 1, 3), (QA, QC, NONE, "tflite", FIXED))


def note_weights(r: Run, weights: int) -> None:
    for name in ("output_channels", "size_bytes", "in_place"):
        r.note(getattr(r.qk, f"packed_weights_{name}")(weights))
    algorithm = r.qk.packed_weights_algorithm(weights)
    r.fresh(u8, 64)[: len(algorithm)] = list(algorithm)


def packing(r: Run) -> None:
    qk, dense, conv = r.qk, (64, 96), (32, 32, ((3, 3), (), (), (1, 1, 1, 1)))
    hints = None, {"compact": True}, {"typical_input": (1, 2)}, {"typical_rows": 1}
    for options in hints:
        r.note(qk.packed_dense_size(dense, options, OUT))
        r.note(qk.packed_conv_size(conv, options, OUT))
        r.note(qk.packed_conv_transpose_size(conv, options, OUT))
    note_weights(r, qk.pack_conv(r.s(1), "int8", conv, hints[2], OUT))
    place = r.memory(qk.packed_dense_size(dense, None, OUT))
    note_weights(r, qk.pack_dense(r.s(1), "int8", dense, (place,), OUT))
    r.note_use(place)


def dense_layers(r: Run) -> None:
    qk, x, residual = r.qk, r.u(9, 24, at=200), {"residual": r.s(9, 4, at=500)}
    weights = qk.pack_dense(r.s(96), "int8", (4, 24, (r.p(4), r.i(4)), "kn"), None, OUT)
    common: dict[str, Any] = {"type": "uint8", "input": channels(0.002, 120), "output": QC}
    desc = common | {
        "bias": r.f(4, at=8),
        "activation": CLAMP,
        "gain": r.f(4),
        "shift": r.f(4, at=4),
        "slope": r.p(4, at=4),
        "table": table_of(r, "uint8", "uint8", (QC, QA)),
        "residual": (QB, QC, RELU),
    }
    desc["memory"] = place = r.memory(qk.output_stage_size(weights, desc, OUT))
    stage = qk.output_stage_create(weights, desc, OUT)
    r.note_use(place)
    workspace = r.memory(qk.dense_workspace_size(weights, 9, 2, OUT))
    qk.qdense(x, weights, stage, r.fresh(u8, 9, 4), residual, {"workspace": workspace})
    r.note_use(workspace)

    desc = common | {
        "bias": r.i(4),
        "rounding": "tflite",
        "multipliers": MULTIPLIERS,
        "residual": (QB, QC, NONE, True, FOR_ADD),
    }
    r.note(qk.output_stage_size(weights, desc, OUT))
    qk.qdense(x, weights, qk.output_stage_create(weights, desc, OUT), r.fresh(u8, 9, 4), residual)

    desc = {"type": "float32", "float_step": GATE, "dynamic": True}
    stage = qk.output_stage_create(weights, desc, OUT)
    qk.qdense(x, weights, stage, r.fresh(f32, 9, 4), ((r.p(9), r.i(9)), r.f(9, 4)))
    r.note_status(qk.qdense, x, weights, stage, r.fresh(f32, 9, 4), (None, r.f(9, 4)))


def convolutions(r: Run) -> None:
    qk, desc = r.qk, (6, 4, WINDOW, (r.p(6), r.i(6)), 2, "ohwi")
    for pack, run, whole in (
        (qk.pack_conv, qk.qconv, desc),
        (qk.pack_conv_transpose, qk.qconv_transpose, (*desc, (1, 2))),
    ):
        weights = pack(r.s(72), "int8", whole, None, OUT)
        fused = {"type": "uint8", "output": QC, "residual": (QB, QC)}
        stage = qk.output_stage_create(weights, fused, OUT)
        size = qk.conv_output_size(weights, 9, 5, OUT)
        r.note(qk.conv_workspace_size(weights, 2, 9, 5, 3, OUT))
        y = r.fresh(u8, 2, size.height, size.width, 6)
        run(r.u(2, 9, 5, 4), weights, stage, y, (channels(0.002, 120), r.s(*y.shape)))


def products(r: Run) -> None:
    qk, b = r.qk, r.s(7, 4, at=99)
    r.note(qk.matmul_workspace_size(3, [2, 5, 700], 2, [700, 4], 3, OUT))
    params: dict[str, Any] = {"a": (r.p(10), r.i(10)), "b": (r.p(4, at=20), r.i(4, at=20))}
    params |= {"y": QC, "activation": ("clamp", -3.0, 4.0), "a_per_matrix": True}
    qk.qmatmul(r.u(2, 5, 7), b, r.fresh(u8, 2, 5, 4), 0.03, params)
    params = {"a": channels(*QA), "b": (r.p(8),), "b_per_matrix": True}
    qk.qmatmul(r.u(5, 7), r.s(2, 7, 4, at=99), r.fresh(f32, 2, 5, 4), 1.0, params)
    given = channels(*QA), channels(*QB), QB, NONE, "tflite", MULTIPLIERS
    qk.qmatmul(r.u(5, 7), b, r.fresh(s8, 5, 4), 1.0, given)
    r.note(qk.float_matmul_workspace_size(3, OUT))
    qk.float_matmul(r.f(5, 7), r.f(7, 4, at=99), r.fresh(f32, 5, 4), 0.3, (r.p(4), CLAMP))
    r.note(qk.float_conv_workspace_size(2, OUT))
    y = r.fresh(f32, 1, 4, 3, 6)
    qk.float_conv(r.f(1, 9, 5, 4), r.f(72, at=300), y, (WINDOW, 2, r.p(6), CLAMP))


def threads(r: Run) -> None:
    calls = r.fresh(u8, 1)
    task_type = r.qk.types.function(r.qk.header.callbacks["qk_task"])

    def backwards(host: int | None, count: int, task: int, state: int) -> None:
        calls[0] += host == calls.ctypes.data
        for index in reversed(range(count)):
            task_type(task)(state, index, index % 3)

    context = ((3, backwards, calls),)
    r.qk.float_matmul(r.f(64, 900), r.f(900, 64, at=99), r.fresh(f32, 64, 64), 1.0, None, context)


def note_blocks(r: Run, weights: int) -> None:
    for name in ("output_channels", "input_channels", "activation_block", "size_bytes", "in_place"):
        r.note(getattr(r.qk, f"block_weights_{name}")(weights))
    r.qk.read_block_rows(weights, 1, r.fresh(f32, 2, r.qk.block_weights_input_channels(weights)))


def blocks(r: Run) -> None:
    qk = r.qk
    gguf = "q5_0", 5, 64, r.i(55), qk.gguf_size(("q5_0", 5, 64), OUT)
    place = r.memory(qk.packed_gguf_size(gguf, OUT))
    note_blocks(r, qk.pack_gguf(gguf, place, OUT))
    r.note_use(place)

    common = 5, 48, 16, (r.u(120), 120, "uint4"), (r.p(15), 60, "float32", 1, 5)
    note_blocks(r, qk.pack_blocks((*common, None, 5), None, OUT))
    desc = *common, (r.u(10, at=200), 10, "uint4"), 0, True
    place = r.memory(qk.packed_blocks_size(desc, OUT))
    weights = qk.pack_blocks(desc, place, OUT)
    r.note_use(place)
    r.note(qk.block_dense_workspace_size(weights, 3, 2, OUT))
    x, bias = r.f(3, 48), r.f(5, at=200)
    for keep_floats in (False, True):
        qk.block_dense(x, weights, r.fresh(f32, 3, 5), (bias, GATE, r.f(3, 5, at=300), keep_floats))
    scales, codes = r.fresh(f32, 6), r.fresh(s8, 3, 48)
    qk.quantize_blocks(x, codes, scales, 32)
    qk.block_dense_from_codes(codes, scales, 32, weights, r.fresh(f32, 3, 5), (bias,))


def rows(r: Run) -> None:
    qk, params = r.qk, (r.f(32, at=200), r.f(32, at=300), QA, QC, QB)
    qk.layer_norm(r.u(3, 32), r.fresh(u8, 3, 32), 0.25, params, (r.s(3, 32, at=99),))
    each = r.fresh(f32, 3), None, True
    extras = r.f(3, 32, at=99), r.fresh(f32, 3, 32), r.fresh(f32, 3, 32), each
    qk.rms_norm(r.f(3, 32), r.fresh(s8, 3, 32), 0.5, None, extras)
    qk.group_norm(r.u(2, 3, 32), r.fresh(u8, 2, 3, 32), 4, -1, 0.25, params)
    codes = r.fresh(s8, 5, 8)
    qk.qsoftmax(r.u(5, 8), codes, 0, (QA, (0.004, -128)))
    r.note_status(qk.qsoftmax, r.u(5, 8), codes, 0, (QA, QB, "tflite"))
    qk.masked_softmax(r.f(4, 16), r.fresh(f32, 4, 16), 0.7, (True, r.i(4), r.f(16, at=99)))
    qk.masked_softmax(r.f(4, 16), r.fresh(f32, 4, 16), 0.7, (True,))

    qk.rotary_frequencies(500.0, r.fresh(f32, 4), 4)
    for frequencies in (None, (500.0,), {"each": r.p(4)}):
        cosines, sines = r.fresh(f32, 16, 4), r.fresh(f32, 16, 4)
        qk.rotary_tables(cosines, sines, frequencies)
    turn = cosines, sines, "neighbours", 5
    qk.rotary_embedding(r.f(3, 2, 8), r.fresh(f32, 3, 2, 8), 0, turn)
    qk.rotary_embedding(r.f(3, 2, 8), r.fresh(f32, 3, 2, 8), 0, (*turn, r.i(3, 1)))


def attentions(r: Run) -> None:
    qk, y = r.qk, (4, 3, 5)
    q, k, v = r.f(4, 3, 8), r.f(2, 6, 8, at=100), r.f(2, 6, 5, at=200)
    params = True, np.array([5], s32), r.f(3, 6, at=500)
    r.note(qk.attention_workspace_size(3, [2, 600, 8], [2, 600, 80], 3, OUT))
    qk.attention(q, k, v, r.fresh(f32, *y), 0.3, params)

    r.note(qk.qattention_workspace_size(3, [2, 600, 8], [2, 600, 80], 3, OUT))
    codes = r.u(*q.shape), r.s(*k.shape, at=100), r.u(*v.shape, at=200)
    steps: dict[str, Any] = {"q": QA, "k": QB, "v": QC, "y": (0.04, 3), "attention": params}
    qk.qattention(*codes, r.fresh(s8, *y), 0.3, 1.0, steps)
    steps |= {
        "attention": {"mask": r.s(3, 6, at=500)},
        "probabilities": ("int8", (0.005, -128)),
        "scores": ("int8", QB),
        "table": table_of(r, "int8", "uint8", (QB, QA)),
        "mask": (0.01, 5),
        "masked_scores": ("uint8", QC),
        "integer_softmax": True,
    }
    reals = r.fresh(f32, *y)
    qk.qattention(*codes, reals, 1.0, 0.1, steps)
    r.note_status(qk.qattention, *codes, reals, 0.5, 0.1, steps)

    desc = 2, 8, 5, 7
    place = r.memory(qk.kv_cache_size(desc, OUT))
    cache = qk.kv_cache_create(desc, place, OUT)
    qk.kv_append(cache, k, v)
    qk.kv_roll_back(cache, 1)
    qk.kv_append(cache, r.f(2, 5, 8, at=300), r.f(2, 5, 5, at=400))
    r.note_use(place)
    for name in ("length", "heads", "key_size", "value_size", "capacity"):
        r.note(getattr(qk, f"kv_cache_{name}")(cache))
    r.note(qk.cached_attention_workspace_size(desc, 3, OUT))
    qk.cached_attention(q, cache, r.fresh(f32, *y), 0.3, params)


def store_and_open(r: Run, weights: int, kind: str, describe: Callable[[Run, int], None]) -> None:
    qk, open_them = r.qk, getattr(r.qk, f"open_{kind}")
    size = getattr(qk, f"stored_{kind}_size")(weights, OUT)
    data = r.fresh(u8, size)
    getattr(qk, f"store_{kind}")(weights, data)
    r.note(*qk.stored_info(data, size + 64, OUT, OUT, OUT))
    describe(r, open_them(data, size, None, OUT))
    place = r.memory(qk.opened_size(data, size, (True, True), OUT))
    describe(r, open_them(data, size, (True, True, place), OUT))
    r.note_use(place)
    data[-1] ^= 1
    r.note_status(open_them, data, size, (True,), OUT)


def stored(r: Run) -> None:
    qk = r.qk
    r.note(qk.stored_version(), qk.stored_checksum(r.u(100), 100, 1 << 40, OUT))
    store_and_open(r, qk.pack_dense(r.s(96), "int8", (4, 24), None, OUT), "weights", note_weights)
    weights = qk.pack_gguf(("q8_0", 3, 32, r.i(26), 102), None, OUT)
    store_and_open(r, weights, "block_weights", note_blocks)


GROUPS: list[Callable[[Run], None]] = [
    conversions,
    elementwise,
    pools,
    packing,
    dense_layers,
    convolutions,
    products,
    threads,
    blocks,
    rows,
    attentions,
    stored,
]
