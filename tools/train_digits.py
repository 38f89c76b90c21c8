"""Trains and quantizes the demo's model, and writes it with the held-out images."""

import argparse
from pathlib import Path

import numpy as np
import onnx
from zoo.digits import split_digits, trained_net
from zoo.export import export, quantize_static
from zoo.oracle import literal_session


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).resolve().parents[1] / "examples/digits"
    parser.add_argument("--out", type=Path, default=default, metavar="DIR")
    out = parser.parse_args().out

    training, held_out = split_digits()
    real = export(trained_net(training, epochs=30), training.images[:1], any_batch=True)
    quantized = quantize_static(real, [{"image": training.images}])
    for name, model in {"float": real, "quantized": quantized}.items():
        (logits,) = literal_session(model).run(None, {"image": held_out.images})
        right = np.sum(logits.argmax(axis=1) == held_out.labels)
        print(f"{name}: {right} of {len(logits)} held-out images right")

    out.mkdir(parents=True, exist_ok=True)
    onnx.save(quantized, out / "model.onnx")
    np.save(out / "images.npy", held_out.images)
    np.save(out / "labels.npy", held_out.labels)


if __name__ == "__main__":
    main()
