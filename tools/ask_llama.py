"""Asks SmolLM2-135M-Instruct a question through qk-llama, and streams the answer."""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from typing import IO

from llama import smollm

SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
CHAT = "<|im_start|>system\n{}<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"


def ids_from(stream: IO[str]) -> Iterator[int]:
    digits = ""
    while letter := stream.read(1):
        if letter.isspace():
            yield int(digits)
        digits = digits + letter if letter.isdigit() else ""


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev llama", description=__doc__, allow_abbrev=False)
    parser.add_argument("question")
    parser.add_argument("--program", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--type", choices=smollm.TYPES, default="q4_0", help="of the weights")
    parser.add_argument(
        "--generate", default="256", metavar="N", help="the most tokens to answer in"
    )
    parser.add_argument("--threads", default="1", metavar="N")
    arguments = parser.parse_args()
    try:
        model, tokenizer = smollm.model_file(arguments.type), smollm.tokenizer()
        stop = smollm.read_json("config.json")["eos_token_id"]
    except OSError as error:
        sys.exit(f"cannot get {smollm.REPOSITORY}: {error}")
    prompt = tokenizer.encode(CHAT.format(SYSTEM, arguments.question)).ids
    command = [arguments.program, model, "--ids", ",".join(map(str, prompt)), "--stop", str(stop)]
    command += ["--generate", arguments.generate, "--threads", arguments.threads]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True) as child:
        assert child.stdout and child.stderr
        answer, shown = [], 0
        for token in ids_from(child.stdout):
            answer.append(token)
            # A character may take several tokens.
            text = tokenizer.decode(answer).rstrip("\N{REPLACEMENT CHARACTER}")
            print(text[shown:], end="", flush=True)
            shown = len(text)
        print(flush=True)
        sys.stderr.write(child.stderr.read())
    return child.returncode


if __name__ == "__main__":
    sys.exit(main())
