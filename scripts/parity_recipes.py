"""What the tiny checkpoints in testdata/models are made of."""

from dataclasses import dataclass, field
from typing import Any

import torch

LLAMA3_ROPE = {
    "rope_type": "llama3",
    "factor": 32.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
}


@dataclass
class Tiny:
    """A checkpoint to write."""

    tokenizer: str
    dtype: torch.dtype
    config: dict[str, Any]
    shard: str = "1GB"
    head: str = (
        ""  # a tied model's file has an lm_head too: a "copy" of the embedding, or its "own"
    )
    old_rope: bool = False  # config.json has rope_theta and rope_scaling, as before transformers 5
    # Settings that are spelt in config.json as the published models have them.
    published: dict[str, Any] = field(default_factory=dict)


def rotary(
    family: str, layers: int, dim: int, ffn: int, heads: int, kv: int, size: int, **more: Any
) -> dict[str, Any]:
    return {
        "model_type": family,
        "num_hidden_layers": layers,
        "hidden_size": dim,
        "intermediate_size": ffn,
        "num_attention_heads": heads,
        "num_key_value_heads": kv,
        "head_dim": size,
        "vocab_size": 512,
        "max_position_embeddings": 8192,
        "rms_norm_eps": 1e-5,
        "tie_word_embeddings": True,
        "rope_parameters": {"rope_type": "default", "rope_theta": 1e5},
    } | more


def small(family: str, layers: int = 2, size: int = 16, **more: Any) -> dict[str, Any]:
    """The least that shows a family: its queries are wider than its keys and its residual stream."""
    return rotary(family, layers, 32, 32, 4, 2, size) | more


def rope(kind: str, base: float, **more: Any) -> dict[str, Any]:
    return {"rope_type": kind, "rope_theta": base} | more


def headless(config: dict[str, Any]) -> dict[str, Any]:
    """Leave the head size to follow from the hidden size, as the converter does for some families."""
    return {key: value for key, value in config.items() if key != "head_dim"}


MULTIPLIERS: dict[str, Any] = {
    "embedding_multiplier": 1.5,
    "attention_multiplier": 0.45,
    "residual_multiplier": 0.8,
    "logits_scaling": 1.25,
}
YARN = rope("yarn", 1e4, factor=16.0, original_max_position_embeddings=512)
LONG_FACTORS = [1.1, 1.9, 3.0, 7.5, 12.0, 20.0]
LONGROPE = rope(
    "longrope",
    1e4,
    partial_rotary_factor=0.75,
    short_factor=[1.0, 1.05, 1.1, 1.3, 1.6, 2.0],
    long_factor=LONG_FACTORS,
)
GEMMA_ROPE = {
    "full_attention": rope("linear", 1e5, factor=8.0),
    "sliding_attention": rope("default", 1e3),
}

TINY = {
    "llama": Tiny("smollm", torch.bfloat16, rotary("llama", 3, 64, 96, 4, 2, 32)),
    "llama3": Tiny(
        "llama3",
        torch.float16,
        rotary("llama", 2, 64, 96, 4, 2, 16, attention_bias=True, mlp_bias=True)
        | {
            "rope_parameters": LLAMA3_ROPE
            | {"rope_theta": 5e3, "original_max_position_embeddings": 128}
        },
        shard="100KB",
        head="copy",
        old_rope=True,
    ),
    "qwen2": Tiny(
        "qwen",
        torch.float32,
        rotary(
            "qwen2",
            2,
            48,
            72,
            6,
            2,
            8,
            vocab_size=520,
            tie_word_embeddings=False,
            rms_norm_eps=1e-3,
        ),
        shard="200KB",
        old_rope=True,
    ),
    "qwen3": Tiny(
        "qwen", torch.bfloat16, rotary("qwen3", 2, 64, 96, 2, 1, 64, rms_norm_eps=1e-6), head="own"
    ),
    "gpt2": Tiny(
        "gpt2",
        torch.float32,
        {
            "model_type": "gpt2",
            "n_layer": 2,
            "n_embd": 32,
            "n_head": 2,
            "n_positions": 1024,
            "n_ctx": 1024,
            "vocab_size": 512,
        },
    ),
    "llama2": Tiny(
        "llama2",
        torch.bfloat16,
        small("llama", tie_word_embeddings=False, rope_parameters=rope("linear", 1e4, factor=2.0)),
        old_rope=True,
    ),
    "mistral": Tiny("mistral", torch.bfloat16, small("mistral", sliding_window=70)),
    "granite": Tiny(
        "smollm",
        torch.bfloat16,
        headless(small("granite", attention_bias=True, mlp_bias=True, **MULTIPLIERS)),
    ),
    "granite4": Tiny(
        "granite",
        torch.bfloat16,
        headless(small("granitemoehybrid", **MULTIPLIERS))
        | {
            "shared_intermediate_size": 64,
            "num_local_experts": 0,
            "num_experts_per_tok": 0,
            "layer_types": ["attention"] * 2,
            "position_embedding_type": "rope",
            "mamba_n_heads": 4,
        },
        old_rope=True,
        published={"layer_types": ["attention"] * 2},
    ),
    "smollm3": Tiny("llama3", torch.bfloat16, small("smollm3", 4, rope_parameters=YARN)),
    "olmo2": Tiny("granite", torch.bfloat16, small("olmo2", tie_word_embeddings=False)),
    "phi3": Tiny(
        "phi3",
        torch.bfloat16,
        headless(small("phi3", num_attention_heads=2, num_key_value_heads=1))
        | {
            "rope_parameters": LONGROPE,
            "original_max_position_embeddings": 2048,
            "sliding_window": 100,
        },
    ),
    "gemma3": Tiny(
        "gemma",
        torch.bfloat16,
        small("gemma3_text", 6, num_attention_heads=2, num_key_value_heads=1)
        | {"sliding_window": 48, "query_pre_attn_scalar": 16, "rope_parameters": GEMMA_ROPE},
    ),
    # Its window is shorter than a tiered reader, which so loses sight of all data in one layer.
    "gemma3-vision": Tiny(
        "gemma",
        torch.bfloat16,
        {
            "model_type": "gemma3",
            "mm_tokens_per_image": 4,
            "vision_config": {
                "hidden_size": 8,
                "intermediate_size": 8,
                "num_hidden_layers": 1,
                "num_attention_heads": 1,
                "image_size": 4,
                "patch_size": 2,
            },
            "text_config": small("gemma3_text", sliding_window=12, query_pre_attn_scalar=11)
            | {
                "layer_types": ["sliding_attention", "full_attention"],
                "rope_parameters": GEMMA_ROPE,
            },
        },
    ),
}

# Name: a checkpoint, and changes to its config.json. None drops a key.
SLIDES = {"use_sliding_window": True, "sliding_window": 20, "layer_types": None}
VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    "qwen2 with its last layer sliding": ("qwen2", SLIDES | {"max_window_layers": 1}),
    "qwen2 with no layer sliding": ("qwen2", SLIDES | {"max_window_layers": 28}),
    "qwen3 with listed layers sliding": (
        "qwen3",
        SLIDES | {"layer_types": ["sliding_attention", "full_attention"]},
    ),
    "yarn as Qwen's instructions add it": (
        "qwen2",
        {"rope_scaling": {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 8192}},
    ),
    "yarn with its own blend": (
        "smollm3",
        {"rope_parameters": YARN | {"beta_fast": 12, "beta_slow": 2, "truncate": False}},
    ),
    "yarn with mscale": (
        "smollm3",
        {"rope_parameters": YARN | {"mscale": 1.0, "mscale_all_dim": 0.5}},
    ),
    "yarn with its own magnitude": (
        "smollm3",
        {"rope_parameters": YARN | {"attention_factor": 0.9}},
    ),
    "smollm3 sliding where it does not rotate": (
        "smollm3",
        SLIDES | {"no_rope_layers": None, "no_rope_layer_interval": 2},
    ),
    "granite4 with no rotation": ("granite4", {"position_embedding_type": "nope"}),
    "mistral with no window": ("mistral", {"sliding_window": 8192}),
    "ministral": (
        "mistral",
        {"model_type": "ministral", "layer_types": ["full_attention", "sliding_attention"]},
    ),
    "gemma3 as it was published": (
        "gemma3",
        {
            "layer_types": None,
            "rope_parameters": None,
            "sliding_window_pattern": 3,
            "rope_local_base_freq": 500.0,
            "rope_theta": 2e4,
            "rope_scaling": {"rope_type": "linear", "factor": 4.0},
        },
    ),
    "phi3 with plain partial RoPE": (
        "phi3",
        {"rope_parameters": rope("default", 1e4, partial_rotary_factor=0.5)},
    ),
    "phi3 with its long factors": (
        "phi3",
        {"rope_parameters": LONGROPE | {"short_factor": LONG_FACTORS}},
    ),
}

# The K types need rows of 256. This one is kept only as GGUF.
WIDE = Tiny("smollm", torch.bfloat16, rotary("llama", 1, 256, 256, 4, 1, 64))
PRE_TOKENIZERS = {
    "smollm": "smollm",
    "llama3": "llama-bpe",
    "qwen": "qwen2",
    "gpt2": "gpt-2",
    "granite": "dbrx",
}

# Name: the checkpoint, the converter's type, and the quantiser's type with its exceptions.
GGUF: dict[str, tuple[str, str, str, dict[str, str]]] = {
    "llama-mixed": (
        "llama",
        "f16",
        "Q4_0",
        {"attn_q": "q5_0", "attn_k": "q5_1", "attn_v": "q8_0", "ffn_up": "q5_0"},
    ),
    "llama-k": ("wide", "f16", "Q4_K_M", {"attn_q": "q5_k", "attn_k": "q6_k", "ffn_gate": "q5_k"}),
    "llama-k-low": (
        "low",
        "f16",
        "Q3_K_S",
        {"attn_q": "q2_k", "attn_k": "q4_1", "attn_v": "iq4_nl", "ffn_up": "q2_k"},
    ),
    "llama3-F16": ("llama3", "f16", "", {}),
    "qwen2-BF16": ("qwen2", "bf16", "", {}),
    "qwen3-Q8_0": ("qwen3", "q8_0", "", {}),
    "gpt2-Q8_0": ("gpt2", "q8_0", "", {}),
}
# These are converted to BF16, which loses nothing, and so must give their checkpoints' results.
EXACT_GGUF = ["llama2", "mistral", "granite", "granite4", "smollm3", "olmo2", "phi3", "gemma3"]
