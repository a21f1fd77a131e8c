"""Compare LoRAs that divkv merges with the same adapters in PEFT, where they stay apart.

record  writes random adapters for the tiny checkpoints to testdata/lora, and what PEFT computes
        with each, so that `go test` needs no Python.
check   does the same for a real model, and compares `divkv generate --lora` with it.
"""

import importlib
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from parity import Commands
from parity_models import FIXTURES, PROMPT, TESTDATA, TOLERANCE, load, write_json

peft: Any = importlib.import_module("peft")

TOKENS = 40
ALL = {"target_modules": "all-linear"}

# Name: the checkpoint, and what sets the adapter apart.
ADAPTERS: dict[str, tuple[str, dict[str, Any]]] = {
    "patterns": (
        "llama3",
        ALL
        | {
            "rank_pattern": {"k_proj": 1, r"layers\.1\.mlp\.up_proj": 3},
            "alpha_pattern": {r"0\.self_attn\.q_proj": 1, "q_proj": 7, "proj": 100},
            "use_rslora": True,
        },
    ),
    "dora": ("llama3", {"target_modules": ["q_proj", "up_proj", "down_proj"], "use_dora": True}),
    "whole": (
        "llama3",
        {"target_modules": ["k_proj"], "bias": "all", "modules_to_save": ["input_layernorm"]},
    ),
    "embedding": ("llama", {"target_modules": ["embed_tokens"]}),
    "head": ("llama", {"target_modules": ["lm_head"]}),
    "tied": ("llama", {"target_modules": ["embed_tokens"], "ensure_weight_tying": True}),
    "conv1d": ("gpt2", ALL | {"fan_in_fan_out": True}),
    "fused": ("granite4", ALL),
    "qkv": ("phi3", ALL),
    "gains": ("gemma3", {"target_modules": ["v_proj"], "modules_to_save": ["q_norm"]}),
}


def adapt(base: str | Path, settings: dict[str, Any], folder: Path, deviation: float) -> Any:
    """Write an adapter that is far from doing nothing, and return it as PEFT loads it again."""
    torch.manual_seed(0)
    config = peft.LoraConfig(task_type="CAUSAL_LM", **{"r": 2, "lora_alpha": 3} | settings)
    model = peft.get_peft_model(load(base), config)
    for parameter in model.parameters():
        if parameter.requires_grad:
            parameter.add_(torch.randn_like(parameter), alpha=deviation)
    shutil.rmtree(folder, ignore_errors=True)
    model.save_pretrained(folder, save_embedding_layers=False)
    return peft.PeftModel.from_pretrained(load(base), folder).eval()


def logprobs(model: Any, ids: list[int]) -> list[float]:
    rows = model(torch.tensor([ids])).logits[0, :-1].double().log_softmax(-1)
    return [round(p, 6) for p in rows[range(len(ids) - 1), ids[1:]].tolist()]


def record() -> None:
    for name, (base, settings) in ADAPTERS.items():
        folder = TESTDATA / "lora" / name
        model = adapt(FIXTURES / base, settings, folder, 0.1)
        (folder / "README.md").unlink()
        config = json.loads((folder / "adapter_config.json").read_text(encoding="utf-8"))
        config["target_modules"].sort()
        write_json(folder / "adapter_config.json", config | {"base_model_name_or_path": None})
        recorded = json.loads((FIXTURES / base / "expected.json").read_text(encoding="utf-8"))
        ids = recorded["prompt_tokens"][:TOKENS]
        expected = {"prompt_tokens": ids, "prompt_logprobs": logprobs(model, ids)}
        write_json(folder / "expected.json", expected)


def check(divkv: str, name: str) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "adapter"
        model = adapt(name, ALL | {"r": 16, "lora_alpha": 32}, folder, 0.01)
        flags = ["--weights", "f32", "--kv", "f32", "-n", "0", "--logprobs", "--json"]
        command = [divkv, "generate", "--lora", str(folder), *flags, PROMPT]
        got = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    def distance() -> float:
        want = logprobs(model, got["prompt_tokens"])
        return float(max(abs(a - b) for a, b in zip(got["prompt_logprobs"], want, strict=True)))

    merged = distance()
    with model.disable_adapter():
        print(f"{name}: {merged:.1e} from PEFT, and {distance():.1e} from the model alone")
    return merged < TOLERANCE


def main() -> None:
    commands = Commands(__doc__)
    commands.check_program(["HuggingFaceTB/SmolLM2-135M-Instruct"])
    arguments = commands.parse()
    with torch.no_grad():
        if arguments.command == "record":
            record()
        elif sum(not check(arguments.divkv, name) for name in arguments.models):
            sys.exit(1)


if __name__ == "__main__":
    main()
