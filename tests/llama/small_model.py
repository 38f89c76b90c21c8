"""A small Llama with random weights of every type, the same bytes on every machine.

As a program, it writes a far smaller one to the given path, as a seed for fuzzing.
"""

import itertools
import random
import struct
import sys
from pathlib import Path

F32, F16, BF16 = 0, 1, 30
# A record's elements and bytes, where its float16 values lie, and a scale that suits its codes.
BLOCK_TYPES = {
    2: (32, 18, [0], 2**-6),
    3: (32, 20, [0, 2], 2**-6),
    6: (32, 22, [0], 2**-7),
    7: (32, 24, [0, 2], 2**-7),
    8: (32, 34, [0], 2**-10),
    12: (256, 144, [0, 2], 2**-12),
    13: (256, 176, [0, 2], 2**-13),
    14: (256, 210, [208], 2**-15),
    20: (32, 18, [0], 2**-10),
    39: (32, 17, [], 0),
}


def random_record(draw, kind):
    _, size, halves, scale = BLOCK_TYPES[kind]
    record = bytearray(draw.randbytes(size))
    value = scale * draw.randrange(32, 64) / 64 * draw.choice([1, -1])
    # The second value centres the codes.
    centre = {3: -7.5, 7: -15.5, 12: 7.5, 13: 15.5}.get(kind)
    for index, at in enumerate(halves):
        struct.pack_into("<e", record, at, value * centre if index else value)
    if not halves:
        record[0] = draw.randrange(120, 123)
    return record


def random_tensor(draw, kind, rows, columns, mean=0):
    if kind in BLOCK_TYPES:
        records = rows * columns // BLOCK_TYPES[kind][0]
        return kind, rows, columns, b"".join(random_record(draw, kind) for _ in range(records))
    values = [mean + (byte - 128) / 1024 for byte in draw.randbytes(rows * columns)]
    data = struct.pack(f"<{len(values)}{'e' if kind == F16 else 'f'}", *values)
    if kind == BF16:
        data = b"".join(data[at + 2 : at + 4] for at in range(0, len(data), 4))
    return kind, rows, columns, data


def small_model(tied=False, width=256, layers=2):
    """Its keys, and for each tensor the type, rows, columns and bytes."""
    draw = random.Random(1)
    keys = {
        "general.architecture": "llama",
        "tokenizer.ggml.tokens": ["a", "b"],
        "llama.block_count": layers,
        "llama.context_length": 64,
        "llama.embedding_length": width,
        "llama.feed_forward_length": width,
        "llama.attention.head_count": 4,
        "llama.attention.head_count_kv": 2,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "llama.rope.freq_base": 500.0,
    }
    fitting = [kind for kind, (length, *_) in BLOCK_TYPES.items() if width % length == 0]
    kinds = itertools.cycle([F16, *fitting, F32, BF16] if tied else [*fitting, F32, F16, BF16])
    matrices = {"token_embd": 50} | ({} if tied else {"output": 50})
    vectors = {"output_norm.weight": width, "rope_freqs.weight": width // 8}
    for layer in range(layers):
        names = ["attn_q", "attn_output", "ffn_gate", "ffn_up", "ffn_down"]
        matrices |= {f"blk.{layer}.{name}": width for name in names}
        matrices |= {f"blk.{layer}.attn_{name}": width // 2 for name in "kv"}
        vectors |= {f"blk.{layer}.{name}_norm.weight": width for name in ("attn", "ffn")}
    tensors = {name: random_tensor(draw, F32, 1, size, mean=1) for name, size in vectors.items()}
    tensors["blk.0.attn_q.bias"] = random_tensor(draw, F32, 1, width)
    for name, rows in matrices.items():
        tensors[f"{name}.weight"] = random_tensor(draw, next(kinds), rows, width)
    return keys, tensors


def encode_text(text):
    return struct.pack("<Q", len(text)) + text.encode()


def encode_value(value):
    if isinstance(value, list):
        return struct.pack("<IIQ", 9, 8, len(value)) + b"".join(map(encode_text, value))
    if isinstance(value, str):
        return struct.pack("<I", 8) + encode_text(value)
    return (
        struct.pack("<If", 6, value) if isinstance(value, float) else struct.pack("<II", 4, value)
    )


def encode(keys, tensors, version=3, moved=None):
    """`moved` gives some tensors a wrong offset."""
    alignment = keys.get("general.alignment") or 32
    header = b"GGUF" + struct.pack("<IQQ", version, len(tensors), len(keys))
    header += b"".join(encode_text(key) + encode_value(value) for key, value in keys.items())
    body = bytearray()
    for name, (kind, rows, columns, data) in tensors.items():
        body += bytes(-len(body) % alignment)
        shape = [columns] if rows == 1 else [columns, rows]
        offset = (moved or {}).get(name, len(body))
        header += encode_text(name)
        header += struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, kind, offset)
        body += data
    return header + bytes(-len(header) % alignment) + body


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(encode(*small_model(width=32, layers=1)))
