"""Compare divkv's forward passes with those of transformers.

record  writes the tiny random checkpoints in testdata/models, GGUF files made of them by llama.cpp,
        and what transformers computes for each, so that `go test` needs no Python.
types   writes what llama.cpp's gguf-py makes of each number type to kernels/testdata.
check   runs `divkv generate` on those and on real models, and compares it with transformers.
"""

import base64
import copy
import hashlib
import importlib
import json
import runpy
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from huggingface_hub import hf_hub_download
from parity import Commands
from parity_recipes import EXACT_GGUF, GGUF, LLAMA3_ROPE, PRE_TOKENIZERS, TINY, VARIANTS, WIDE, Tiny
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer

# The auto classes return whichever model a config names, which their annotations cannot express.
transformers: Any = importlib.import_module("transformers")

TESTDATA = Path(__file__).resolve().parent.parent / "testdata"
FIXTURES = TESTDATA / "models"
REAL = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]
TOLERANCE = 2e-3
GREEDY = 64
SEEDS = 200  # that are tried for each checkpoint
PROMPT = (
    "The keeper of the lighthouse wrote the weather in her book every morning. In 1987 there were "
    "12 storms, and the gulls knew of each before the radio did. Die Wärterin schließt die Tür. "
    "On the last day of that year the wind turned, a boat came in with no one at the helm, and she"
)
ENDINGS = [" told the whole story in ten long chapters.\n\nChapter 1\n\n", "", " made a list:\n1."]


@dataclass
class Result:
    """What a model makes of the prompt, with the names of `divkv generate --json`."""

    prompt: str
    prompt_tokens: list[int]
    prompt_logprobs: list[float]
    tokens: list[int]
    margin: float  # the least by which a greedy token's logit won
    tensors: dict[str, str] = field(
        default_factory=dict
    )  # of a GGUF file: type, and digest as float32


def load(model: str | Path) -> Any:
    return transformers.AutoModelForCausalLM.from_pretrained(
        model, dtype=torch.float32, attn_implementation="eager"
    ).eval()


def run(model: Any, tokenizer: str | Path, prompt: str = PROMPT) -> Result:
    ids = Tokenizer.from_file(str(tokenizer)).encode(prompt).ids
    out = model(torch.tensor([ids]), use_cache=True)
    logprobs = out.logits[0, :-1].double().log_softmax(-1)[range(len(ids) - 1), ids[1:]]
    result = Result(prompt, ids, [round(p, 6) for p in logprobs.tolist()], [], float("inf"))
    for _ in range(GREEDY):
        top = out.logits[0, -1].topk(2)
        result.tokens.append(int(top.indices[0]))
        result.margin = min(result.margin, round(float(top.values[0] - top.values[1]), 6))
        out = model(top.indices[None, :1], past_key_values=out.past_key_values, use_cache=True)
    return result


def plain_text(result: Result, tokenizer: str | Path) -> bool:
    """Whether no greedy token could stop a run."""
    t = Tokenizer.from_file(str(tokenizer))
    plain = set(range(t.get_vocab_size())) - set(t.get_added_tokens_decoder())
    return plain.issuperset(result.tokens)


def run_published(name: str) -> Result:
    """Run a published model on the first of some prompts that it goes on with for long enough."""
    model, tokenizer = load(name), hf_hub_download(name, "tokenizer.json")
    for ending in ENDINGS:
        result = run(model, tokenizer, PROMPT + ending)
        if plain_text(result, tokenizer):
            return result
    sys.exit(f"{name} ends every prompt within {GREEDY} tokens")


def telling(result: Result, tokenizer: Path) -> bool:
    """Whether the greedy tokens are varied, clear of ties, and all plain text."""
    varied = len(set(result.tokens)) >= 16
    return result.margin > TOLERANCE and varied and plain_text(result, tokenizer)


def write_json(path: Path, value: dict[str, Any]) -> None:
    lines = (
        f"{json.dumps(k)}: {json.dumps(v, ensure_ascii=False)}" for k, v in value.items() if v != {}
    )
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def write_checkpoint(tiny: Tiny, folder: Path, seed: int) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    source = TESTDATA / "tokenizer" / tiny.tokenizer
    names = json.loads((source / "tokenizer_config.json").read_text(encoding="utf-8"))
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    ids = {
        f"{key}_id": names[key] and tokenizer.token_to_id(names[key])
        for key in ("bos_token", "eos_token")
    }
    model = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(**copy.deepcopy(tiny.config), **ids, pad_token_id=None)
    )

    # At transformers' own scale attention is nearly uniform, and a wrong position or mask hardly shows.
    torch.manual_seed(seed)
    gemma = "gemma3" in tiny.config["model_type"]
    for name, p in model.named_parameters():
        if name.endswith(".bias"):
            p.normal_(0, 0.2)
        elif gemma and name.endswith("model.norm.weight"):
            p.normal_(-1, 1)  # gains of both signs, or its scaled embedding makes each token repeat
        elif p.ndim == 1:
            p.normal_(0 if gemma else 1, 0.2)
        else:
            p.normal_(0, 1.5 / p.shape[0 if ".c_" in name else 1] ** 0.5)
    model.to(tiny.dtype).save_pretrained(folder, max_shard_size=tiny.shard)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(source / name, folder)
    if tiny.head:
        embedding = model.get_input_embeddings().weight
        add_head(folder, embedding.clone() if tiny.head == "copy" else embedding.roll(1, 1))
    config = json.loads((folder / "config.json").read_text()) | tiny.published
    if tiny.old_rope:
        rope = config.pop("rope_parameters")
        config |= {
            "rope_theta": rope.pop("rope_theta"),
            "rope_scaling": None if rope["rope_type"] == "default" else rope,
        }
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")


def add_head(folder: Path, head: torch.Tensor) -> None:
    last = max(folder.glob("*.safetensors"))
    tensors = {name: t.clone() for name, t in load_file(last).items()}
    save_file(tensors | {"lm_head.weight": head}, last, {"format": "pt"})
    for path in folder.glob("*.index.json"):
        index = json.loads(path.read_text())
        index["weight_map"]["lm_head.weight"] = last.name
        path.write_text(json.dumps(index, indent=2) + "\n")


def convert(folder: Path, tiny: Tiny, outtype: str, path: Path, llama_cpp: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(shutil.copytree(folder, Path(scratch) / folder.name))
        for model in (TESTDATA / "tokenizer" / tiny.tokenizer).glob("tokenizer.model"):
            shutil.copy(model, source)
        arguments = ["convert", str(source), "--outtype", outtype, "--outfile", str(path)]
        # The converter recognises a pre-tokenizer by the ids that a published vocabulary gives.
        with (
            mock.patch(
                "conversion.base.TextModel.get_vocab_base_pre",
                return_value=PRE_TOKENIZERS.get(tiny.tokenizer),
            ),
            mock.patch("sys.argv", arguments),
        ):
            runpy.run_path(str(llama_cpp / "convert_hf_to_gguf.py"), run_name="__main__")


def write_gguf(name: str, folder: Path, tiny: Tiny, llama_cpp: Path, quantize: Path) -> Result:
    _, outtype, base, exceptions = GGUF[name]
    path = FIXTURES / "gguf" / f"{name}.gguf"
    converted = path.with_suffix(".tmp") if base else path
    convert(folder, tiny, outtype, converted, llama_cpp)
    if base:
        flags = [word for item in exceptions.items() for word in ("--tensor-type", "=".join(item))]
        subprocess.run(
            [quantize, *flags, converted, path, base, "1"], check=True, capture_output=True
        )
        converted.unlink()

    gguf = importlib.import_module("gguf")
    stored = {t.name: t for t in gguf.GGUFReader(path).tensors}
    values = {k: torch.tensor(gguf.dequantize(t.data, t.tensor_type)) for k, t in stored.items()}
    model = load(folder)
    family = model.config.model_type
    names = gguf.get_tensor_name_map(
        gguf.MODEL_ARCH[family.upper()], model.config.num_hidden_layers
    )
    if "output.weight" in values:
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    for key, p in model.named_parameters():
        value = values[names.get_name(key, try_suffixes=(".weight", ".bias"))]
        if family == "llama" and (".q_proj." in key or ".k_proj." in key):
            permute = importlib.import_module("conversion.llama").LlamaModel.permute
            value = value[
                permute(
                    torch.arange(len(value)), len(value) // model.config.head_dim, None
                ).argsort()
            ]
        p.copy_(value.T if ".c_" in key and p.ndim == 2 else value)
    result = run(model, folder / "tokenizer.json")
    for key, value in values.items():
        digest = hashlib.sha256(
            (value + 0.0).numpy().tobytes()
        ).hexdigest()  # adding 0 clears the sign of -0
        result.tensors[key] = f"{stored[key].tensor_type.name} {digest[:8]}"
    return result


def record_rope() -> None:
    """Store the last row of the rotary table at published models' sizes, where rounding counts most."""
    embedding = importlib.import_module(
        "transformers.models.llama.modeling_llama"
    ).LlamaRotaryEmbedding
    rows = {}
    for shape, size, window, rope in [
        ("smollm2-135m", 64, 8192, {"rope_theta": 1e5}),
        ("smollm2-1.7b", 64, 8192, {"rope_theta": 13e4}),
        ("qwen2.5-0.5b", 64, 32768, {"rope_theta": 1e6}),
        ("qwen3-0.6b", 128, 40960, {"rope_theta": 1e6}),
        (
            "llama-3.2-1b",
            64,
            131072,
            LLAMA3_ROPE | {"rope_theta": 5e5, "original_max_position_embeddings": 8192},
        ),
    ]:
        config = transformers.LlamaConfig(
            head_dim=size, max_position_embeddings=window, rope_parameters=rope
        )
        cos, sin = embedding(config)(torch.zeros(1), torch.tensor([[window - 1]]))
        rows[shape] = [round(v, 7) for part in (cos, sin) for v in part[0, 0, : size // 2].tolist()]
    write_json(FIXTURES / "rope.json", rows)


def record_variants() -> None:
    """Store what transformers makes of the tiny checkpoints' weights under other settings."""
    rows = {}
    for name, (base, changes) in VARIANTS.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(shutil.copytree(FIXTURES / base, Path(scratch) / base))
            config = json.loads((folder / "config.json").read_text()) | changes
            for key in (key for key, value in changes.items() if value is None):
                del config[key]
            (folder / "config.json").write_text(json.dumps(config))
            logprobs = run(load(folder), folder / "tokenizer.json").prompt_logprobs
        rows[name] = {
            "model": base,
            "changes": changes,
            "logprobs": [round(p, 4) for p in logprobs],
        }
    write_json(FIXTURES / "variants.json", rows)


def record(names: list[str], llama_cpp: Path, quantize: Path) -> None:
    sys.path[:0] = [str(llama_cpp), str(llama_cpp / "gguf-py")]
    (FIXTURES / "gguf").mkdir(parents=True, exist_ok=True)
    record_rope()
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            tiny = TINY.get(name, WIDE)
            folder = (FIXTURES if name in TINY else Path(scratch)) / name
            for seed in range(SEEDS):
                write_checkpoint(tiny, folder, seed)
                results = {folder / "expected.json": run(load(folder), folder / "tokenizer.json")}
                if not telling(results[folder / "expected.json"], folder / "tokenizer.json"):
                    continue
                for file in (file for file, recipe in GGUF.items() if recipe[0] == name):
                    results[FIXTURES / "gguf" / f"{file}.json"] = write_gguf(
                        file, folder, tiny, llama_cpp, quantize
                    )
                if all(telling(result, folder / "tokenizer.json") for result in results.values()):
                    break
            else:
                sys.exit(f"no seed gives {name} greedy tokens that are varied and clear of ties")
            for path, result in results.items():
                write_json(path, asdict(result))
            if name in EXACT_GGUF:
                convert(folder, tiny, "bf16", FIXTURES / "gguf" / f"{name}-BF16.gguf", llama_cpp)
            print(f"{name}: seed {seed}")
    record_variants()


def record_types(llama_cpp: Path) -> None:
    """Store each type's bytes and their values. Those of the types that gguf-py cannot encode are noise."""
    sys.path[:0] = [str(llama_cpp / "gguf-py")]
    gguf = importlib.import_module("gguf")
    torch.manual_seed(0)
    blocks = torch.randn(8, 32) * torch.tensor([0, 1e-6, 0.02, 1, 1, 1, 1, 9e3])[:, None]
    blocks[0] = 0  # of -0, gguf-py keeps a sign that llama.cpp drops
    blocks[4] = torch.cat([torch.tensor([127.0]), torch.arange(31) - 15.5])  # halves, to be rounded
    blocks[5] = torch.cat([torch.tensor([-8.0, 8.0]), torch.arange(30) / 2 - 7.5])  # two extremes
    blocks[6] = 1 + torch.arange(32) * 2.0**-11  # ties of the float types
    source = blocks.view(1, 256).numpy()
    rows = {"source": base64.b64encode(source.tobytes()).decode()}
    encoded = ["F32", "F16", "BF16", "Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1"]
    # The high byte of each of a block's half-precision scales.
    noisy = {
        "Q4_K": [1, 3, -1],
        "Q5_K": [1, 3, -1],
        "Q6_K": [1, 3, -1],
        "Q2_K": [81, 83],
        "Q3_K": [109],
        "IQ4_NL": [1],
    }
    for name in [*encoded, *noisy]:
        kind = gguf.GGMLQuantizationType[name]
        if name in noisy:
            numbers, size = gguf.GGML_QUANT_SIZES[kind]
            noise = torch.randint(256, (256 // numbers, size), dtype=torch.uint8)
            noise[:, noisy[name]] &= 0xBF  # so that they are finite
            data = noise.view(1, -1).numpy()
        else:
            data = gguf.quantize(source, kind)
        values = gguf.dequantize(data, kind) + 0.0
        rows[name] = base64.b64encode(data.tobytes()).decode()
        rows[f"{name} digest"] = base64.b64encode(
            hashlib.sha256(values.tobytes()).digest()
        ).decode()
    write_json(TESTDATA.parent / "kernels" / "testdata" / "dtypes.json", rows)


def agrees(divkv: str, model: str | Path, want: Result, *more: str) -> bool:
    flags = ["--weights", "f32", "--kv", "f32", "-n", str(GREEDY), "--logprobs", "--json", *more]
    flags += ["--repetition-penalty", "1"]
    done = subprocess.run(
        [divkv, "generate", "-m", model, *flags, want.prompt],
        capture_output=True,
        check=False,
        encoding="utf-8",
    )
    name = model.name if isinstance(model, Path) else model
    if done.returncode != 0:
        print(f"FAIL {name}: {done.stderr.strip()}")
        return False
    got = json.loads(done.stdout)
    if got["prompt_tokens"] != want.prompt_tokens:
        print(f"FAIL {name}: the prompt's ids differ")
        return False
    differences = [
        abs(a - b) for a, b in zip(got["prompt_logprobs"], want.prompt_logprobs, strict=True)
    ]
    equal = sum(a == b for a, b in zip(got["tokens"], want.tokens, strict=False))
    ok = all(d <= TOLERANCE for d in differences) and got["tokens"] == want.tokens
    print(
        f"{'ok  ' if ok else 'FAIL'} {name:38} largest difference {max(differences):.1e}, {equal}/{GREEDY} greedy tokens equal"
    )
    return ok


def check(divkv: str, real: list[str]) -> bool:
    passed = [
        agrees(
            divkv, FIXTURES / name, run(load(FIXTURES / name), FIXTURES / name / "tokenizer.json")
        )
        for name in TINY
    ]
    for name in GGUF:
        recorded = json.loads((FIXTURES / "gguf" / f"{name}.json").read_text(encoding="utf-8"))
        passed.append(agrees(divkv, FIXTURES / "gguf" / f"{name}.gguf", Result(**recorded)))
    # Past its original window, transformers turns to LongRoPE's long factors.
    phi3 = FIXTURES / "phi3"
    long = run(load(phi3), phi3 / "tokenizer.json", " ".join([PROMPT] * 20))
    passed.append(agrees(divkv, phi3, long, "--l1", "8K"))
    passed += [agrees(divkv, name, run_published(name)) for name in real]
    return all(passed)


def main() -> int:
    commands = Commands(__doc__)
    commands.check_program(REAL)
    for command in commands.record, commands.add("types"):
        command.add_argument(
            "--llama-cpp", type=Path, required=True, help="llama.cpp's source folder"
        )
    commands.record.add_argument(
        "--quantize", type=Path, required=True, help="its llama-quantize program"
    )
    commands.record.add_argument(
        "names", nargs="*", default=[*TINY, "wide", "low"], help="checkpoints (default: all)"
    )
    args = commands.parse()

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with torch.no_grad():
        if args.command == "check":
            return 0 if check(args.divkv, args.models) else 1
        if args.command == "types":
            record_types(args.llama_cpp)
        else:
            record(args.names, args.llama_cpp, args.quantize)
    return 0


if __name__ == "__main__":
    sys.exit(main())
