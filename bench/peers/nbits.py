"""A block_dense problem as a MatMulNBits model, for the formats that it can hold without loss."""

import numpy as np
from onnxruntime_model import CONTRIB, Model
from problem import Problem


def nbits_model(p: Problem) -> Model | None:
    channels, depth = p.y_shape[-1], p.x.shape[-1]
    codes: np.ndarray = p.weights.view(np.uint8)
    scales = p.channel_scales
    if p.format.startswith("nbits"):
        bits, block = map(int, p.format.removeprefix("nbits").split("_"))
    elif p.format in ("q4_0", "q8_0"):
        bits, block = int(p.format[1]), 32
        records = codes.reshape(channels * depth // block, -1)
        scales = records[:, :2].copy().view(np.float16).astype(np.float32)
        codes = records[:, 2:] ^ 0x80
        if bits == 4:
            in_order = np.hstack([records[:, 2:] & 15, records[:, 2:] >> 4])
            codes = in_order[:, ::2] | in_order[:, 1::2] << 4
    else:
        return None
    m = Model(signed=False)
    inputs = [
        m.input(p.x.reshape(1, -1, depth)),
        m.constant(codes.reshape(channels, depth // block, -1)),
    ]
    inputs.append(m.constant(scales.reshape(channels, -1)))
    sizes = {"K": depth, "N": channels, "bits": bits, "block_size": block}
    m.node("MatMulNBits", inputs, domain=CONTRIB, accuracy_level=0 if p.keep_floats else 4, **sizes)
    return m
