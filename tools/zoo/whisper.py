"""A speech model's encoder: 1,500 positions, so attention is most of its work."""

import numpy as np
import transformers

from zoo.export import Built, export_named, quantize_dynamic
from zoo.exports import HiddenStates

REPOSITORY = "openai/whisper-tiny"
RATE, SECONDS = 16000, 30


def sounds() -> dict[str, np.ndarray]:
    time = np.arange(RATE * SECONDS) / RATE
    rng = np.random.default_rng(0)
    pitch = 220 * 2 ** (rng.integers(0, 24, 4 * SECONDS) / 12)[(4 * time).astype(int)]
    notes = sum(np.sin(2 * np.pi * k * pitch * time) / k for k in range(1, 8))
    hiss = rng.standard_normal(time.size)
    return {
        "tune": 0.2 * notes * np.exp(-12 * (time % 0.25)) + 0.003 * hiss,
        "surf": 0.1 * hiss * (1.1 + np.sin(time)),
    }


def build_whisper_encoder() -> Built:
    extract = transformers.WhisperFeatureExtractor()
    samples = {
        name: {
            "input_features": extract(sound, sampling_rate=RATE, return_tensors="np").input_features
        }
        for name, sound in sounds().items()
    }
    encoder = transformers.WhisperModel.from_pretrained(REPOSITORY).encoder
    net = HiddenStates(encoder, ("input_features",))
    model = export_named(net, samples["tune"], {"input_features": {0: "batch"}}, dynamo=False)
    return Built(quantize_dynamic(model), f"`{REPOSITORY}`", samples)
