"""SmolLM2-135M-Instruct from Hugging Face, as a GGUF file that llama.cpp can run too."""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import safetensors
from gguf import GGMLQuantizationType
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
CACHE = Path(__file__).resolve().parents[2] / ".deps/models/smollm2"
TYPES = ["q4_0", "q5_0", "q8_0", "bf16"]


def read_json(name: str) -> Any:
    return json.loads(Path(hf_hub_download(REPOSITORY, name)).read_bytes())


def tokenizer() -> Any:
    return Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))


def describe(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    pieces = read_json("tokenizer.json")["model"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(pieces["vocab"], key=pieces["vocab"].get))
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in pieces["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def pair_neighbours(weights: np.ndarray, head_size: int) -> np.ndarray:
    """Hugging Face turns a head's two halves against each other, and GGUF turns neighbours."""
    halves = weights.reshape(-1, 2, head_size // 2, weights.shape[1])
    return halves.swapaxes(1, 2).reshape(weights.shape)


def convert(path: Path, layer_type: GGMLQuantizationType) -> None:
    config = read_json("config.json")
    stored = Path(hf_hub_download(REPOSITORY, "model.safetensors")).read_bytes()
    print(f"converting {REPOSITORY} to {layer_type.name}", file=sys.stderr)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    writer = gguf.GGUFWriter(path, "llama")
    describe(writer, config)
    for source, tensor in sorted(safetensors.deserialize(stored), key=lambda pair: pair[0]):
        name = names.get_name(source, try_suffixes=[".weight"]) or source
        raw = np.frombuffer(tensor["data"], np.uint8)
        values = gguf.dequantize(raw, GGMLQuantizationType[tensor["dtype"]]).reshape(
            tensor["shape"]
        )
        if name.endswith(("attn_q.weight", "attn_k.weight")):
            values = pair_neighbours(values, config["hidden_size"] // config["num_attention_heads"])
        kind = GGMLQuantizationType.F32 if values.ndim == 1 else layer_type
        # It is also the output layer, where fewer bits cost the most.
        if name == "token_embd.weight" and kind != GGMLQuantizationType.BF16:
            kind = GGMLQuantizationType.Q8_0
        writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def model_file(type_name: str) -> Path:
    """Converts it the first time."""
    path = CACHE / f"{type_name}.gguf"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(".partial")
        convert(draft, GGMLQuantizationType[type_name.upper()])
        draft.rename(path)
    return path
