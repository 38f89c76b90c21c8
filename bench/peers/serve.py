"""Runs a peer that comes as a Python package, on behalf of qk-bench: serve.py NAME

Messages on standard input and output are a size_t and that many bytes, with tabs between words.
The server first sends its version, and then answers:

    prepare JSON, then five tensors    the names of the peer's configurations
    time NAME CALLS                    seconds per call
    output NAME                        the uint8 codes, or the floats, of the last call
"""

import gc
import importlib
import os
import struct
import sys
import time
from collections.abc import Callable

from problem import Contender, parse_problem, smallest_problem

SIZE = struct.Struct("N")


def receive() -> bytes:
    header = sys.stdin.buffer.read(SIZE.size)
    return sys.stdin.buffer.read(*SIZE.unpack(header)) if header else b""


def seconds_per_call(call: Callable[[], object], calls: int) -> float:
    call()
    start = time.perf_counter()
    for _ in range(calls):
        call()
    return (time.perf_counter() - start) / calls


def main() -> None:
    # Whatever a runtime prints must stay out of the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def send(message: bytes) -> None:
        replies.write(SIZE.pack(len(message)) + message)
        replies.flush()

    peer = importlib.import_module(f"{sys.argv[1]}_peer")
    overhead = next(iter(peer.configurations(smallest_problem()).values()))
    contenders: dict[str, Contender] = {}
    gc.disable()
    send(peer.VERSION.encode())
    while request := receive():
        match request.decode().split("\t"):
            case ["prepare", description]:
                problem = parse_problem(description, [receive() for _ in range(5)])
                contenders = peer.configurations(problem)
                gc.collect()
                send("\t".join(contenders).encode())
            case ["time", name, calls]:
                contender = overhead if name == "overhead" else contenders[name]
                send(repr(seconds_per_call(contender.call, int(calls))).encode())
            case ["output", name]:
                send(contenders[name].output().tobytes())
            case words:
                sys.exit(f"serve.py: unknown request {words[0]}")


if __name__ == "__main__":
    main()
