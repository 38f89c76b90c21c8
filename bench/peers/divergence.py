"""Prints the mean KL divergence of the second file's logits from the first's."""

import sys

import numpy as np


def log_probabilities(path: str) -> np.ndarray:
    logits = np.load(path).astype(np.float64)
    logits -= logits.max(-1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(-1, keepdims=True))


if __name__ == "__main__":
    exact, found = map(log_probabilities, sys.argv[1:])
    print((np.exp(exact) * (exact - found)).sum(-1).mean())
