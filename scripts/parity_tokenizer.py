"""Compare divkv's tokenizer with Hugging Face's.

record  trains the small tokenizers in testdata/tokenizer, and stores what tokenizers and
        transformers make of the cases below, so that `go test` needs no Python.
check   runs `divkv tokenize` with real models on the same cases and on the files given.
"""

import json
import random
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from parity import Commands
from tokenizers import (
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    processors,
    trainers,
)
from tokenizers import pre_tokenizers as pre

FIXTURES = Path(__file__).resolve().parent.parent / "testdata" / "tokenizer"
SIZE = 512
MODELS = [
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "HuggingFaceTB/SmolLM2-360M-Instruct",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "openai-community/gpt2",
    "distilbert/distilgpt2",
]

CORPUS = """\
The keeper of the lighthouse wrote the weather in her book every morning. She didn't trust the
radio, and she'd say that it's the gulls who know when the wind will turn. They're never wrong,
we've learned, and I'm sure you'll agree. What is the name of the boat? The answer is in the
document. The system tells the assistant what the user may ask, and the assistant answers the
user. In 1987 there were 12 storms, in 2012 there were 120, and in 2024 the log held 1200 pages.

Die Wärterin schließt die Tür, während über dem Meer die Möwen größere Kreise ziehen.
灯塔的看守人每天早上记录天气。海上的风很大，看守人的船在灯塔下面。
The café is closed 🙂🙂 and the light is on 🌊🌊!!

func total(pages []int) (n int) {
\tfor _, p := range pages {
\t\tn += p // one at a time...
\t}
\treturn n
}

def total(pages):
    for page in pages:
        if page == "":
            return 0
        print(page)\r\n\r\n
"""

CODE = [
    'func main() {\n\tfor i := 0; i < 100; i++ {\n\t\tfmt.Printf("%d\\n", i)\n\t}\n}\n',
    "def f(x):\r\n    if x>=1e-10:\r\n        return {'a': [1,22,333,4444]}  # it's\r\n",
    '<a href="/x?y=1&amp;z=2">{{ user }}{% endfor %}</a>',
]
EMOJI = [
    "🙂",
    " 👩\u200d👩\u200d👧 🇩🇪🇯🇵 👍🏽 1\ufe0f\u20e3 ❤\ufe0f",
    "a🌊🌊b\U000e0067\U0010ffff",
]
SPACES = [
    " ",
    "a  12",
    "a \n\n b\t\tc \r\n\r\n  d   ",
    "\u00a0\u00a0x\u2003\u2028y\u3000\u3000z\x85\x85\x0b\x0c w\u200b\u180e v\ufeff",
    "!\n\n ?\r\n.\n",
]
SCRIPTS = [
    "The keeper didn't say; SHE'LL say it's 'Twas, o'clock, 'ſ and ''s.",
    "Größere Möwen über dem Meer, STRASSE und Straße.",
    "灯塔的看守人，每天早上。１２３ ٣٤٥ ½Ⅷ² 1234567",
    "cafe\u0301 A\u030a \u212b \u1112\u1161\u11ab q\u0307\u0323 \u0958 नमस्ते",
    "z" + "\u0301\u0323" * 40 + " a" + "\u0301" * 35 + "\u034f\u0323",
    "a\u1c89b\U0002ebf0c 1\U00010d40\U0001e5fa2!",  # new in Unicode 16
    "the" * 120 + " " * 300 + "=" * 300,
    " lighthousekeeper lighthousekeepers",
    "<|im_end|>\n<|im_start|>system <|endoftext|><|eot_id|><think>",
]
CASES = CODE + EMOJI + SPACES + SCRIPTS
# The command refuses these as empty or binary, so only the recording has them.
RAW_CASES = ["", "a\x00b\x04c th\x04e \x1c\x1d\x1f\x7f", "\U00040000\U00080000"]
FRAGMENTS = [
    *" \n\r\t'sStT12.,!é灯🙂\u0301\u00a0½",
    "  ",
    "the",
    "'ll",
    "'RE",
    "120",
    "ing",
    "\r\n",
]

CONVERSATIONS = [
    [("user", "What is the name of the boat?")],
    [("system", "Answer in one word."), ("user", "Größe? 灯塔 🙂")],
    [
        ("user", "Hi"),
        ("assistant", "Hello."),
        ("user", "12 storms"),
        ("assistant", "Yes"),
    ],
    [
        ("system", " padded \n"),
        ("user", "\n\n  a  \n"),
        ("assistant", "\n b\x1f"),
        ("user", " "),
    ],
    [
        ("system", ""),
        ("user", ""),
        ("assistant", ""),
        ("user", "{{ 1 + 1 }}{% endfor %}"),
    ],
    [("user", "Go"), ("assistant", "\n\n  indented\n")],
]

SMOLLM_TEMPLATE = """\
{% if messages[0].role != 'system' %}
<|im_start|>system
You are the assistant.<|im_end|>
{% endif %}
{% for turn in messages %}
<|im_start|>{{ turn.role }}
{{ turn.content }}<|im_end|>
{% endfor %}
{% if add_generation_prompt %}
<|im_start|>assistant
{% endif %}
"""

LLAMA3_TEMPLATE = r"""{%- macro header(role) -%}
    {{ '<|start_header_id|>' ~ role ~ '<|end_header_id|>\n\n' }}
{%- endmacro -%}
{#- There is always a system turn. -#}
{%- set briefed = messages[0]['role'] == 'system' -%}
{{ bos_token + header('system') }}
{%- if briefed %}{{ messages[0]['content'] | trim }}{% endif -%}
<|eot_id|>
{%- for turn in messages[(1 if briefed else 0):] -%}
    {{ header(turn['role']) + turn['content'] | trim + '<|eot_id|>' }}
{%- endfor -%}
{{ header('assistant') if add_generation_prompt }}
"""

QWEN_TEMPLATE = r"""{%- set last = namespace(question=-1) %}
{%- for turn in messages %}
    {%- if turn.role == 'user' %}{% set last.question = loop.index0 %}{% endif %}
{%- endfor %}
{%- set no_thought = '<think>\n\n</think>\n\n' %}
{%- for turn in messages %}
    {{- '<|im_start|>' + turn.role + '\n' }}
    {%- if turn.role == 'assistant' and loop.index0 > last.question %}
        {{- no_thought + turn.content.lstrip('\n') }}
    {%- else %}
        {{- turn.content }}
    {%- endif %}
    {{- '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}
    {{- '<|im_start|>assistant\n' + (no_thought if enable_thinking is false else '') }}
{%- endif %}
"""


@dataclass
class Family:
    """What tells one family's tokenizer from another's."""

    special: list[str]
    bos: str | None
    eos: str
    template: str | None = None
    added: list[str] = field(default_factory=list)  # added tokens that are not special
    numbers: str | None = None  # how the Split pattern takes digits, if there is one


CHATML = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
LLAMA3 = ["begin_of_text", "end_of_text", "start_header_id", "end_header_id", "eot_id"]
FAMILIES = {
    "gpt2": Family(["<|endoftext|>"], "<|endoftext|>", "<|endoftext|>"),
    "smollm": Family(CHATML, "<|im_start|>", "<|im_end|>", SMOLLM_TEMPLATE),
    "qwen": Family(CHATML, None, "<|im_end|>", QWEN_TEMPLATE, ["<think>", "</think>"], r"\p{N}"),
    "llama3": Family(
        [f"<|{name}|>" for name in LLAMA3],
        "<|begin_of_text|>",
        "<|eot_id|>",
        LLAMA3_TEMPLATE,
        numbers=r"\p{N}{1,3}",
    ),
}


def train(name: str, family: Family) -> Any:
    """Return a tokenizer of SIZE entries with the family's published pipeline."""
    tok: Any = Tokenizer(models.BPE())
    tok.decoder = decoders.ByteLevel()
    stages: list[Any] = [pre.ByteLevel(add_prefix_space=False, use_regex=not family.numbers)]
    if family.numbers:
        pattern = (
            r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
            + family.numbers
            + r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
        )
        stages.insert(0, pre.Split(Regex(pattern), "isolated"))
    alphabet = sorted(pre.ByteLevel.alphabet())
    first: list[str] = []
    size = SIZE - len(family.special) - len(family.added)
    if name == "smollm":
        stages.insert(0, pre.Digits(individual_digits=True))
        # SmolLM2 puts its special tokens first, and has no token for these 21 bytes.
        lacking = [0x104, 0x106, 0x113, 0x114, 0x116, 0x11D, 0xC0, 0xC1, 0xF1, 0xF2]
        alphabet = [c for c in alphabet if ord(c) not in [*lacking, *range(0xF5, 0x100)]]
        first, size = family.special, SIZE
    elif name == "qwen":
        tok.normalizer = normalizers.NFC()
    elif name == "llama3":
        size -= 1
    tok.pre_tokenizer = pre.Sequence(stages) if len(stages) > 1 else stages[0]
    trainer: Any = trainers.BpeTrainer
    tok.train_from_iterator(
        [CORPUS],
        trainer(
            vocab_size=size,
            initial_alphabet=alphabet,
            special_tokens=first,
            show_progress=False,
        ),
    )
    if name == "llama3":
        # No merge builds this word: only ignore_merges reaches it.
        spec = json.loads(tok.to_str())
        spec["model"]["vocab"]["Ġlighthousekeeper"] = size
        spec["model"]["ignore_merges"] = True
        tok = Tokenizer.from_str(json.dumps(spec))
    tok.add_special_tokens(family.special)
    tok.add_tokens(family.added)
    if name == "llama3":
        bos = processors.TemplateProcessing(
            single=f"{family.bos} $A",
            special_tokens=[(family.bos, tok.token_to_id(family.bos))],
        )
        tok.post_processor = processors.Sequence([processors.ByteLevel(trim_offsets=False), bos])
    elif name != "smollm":
        tok.post_processor = processors.ByteLevel(trim_offsets=False)
    if tok.get_vocab_size() != SIZE:
        sys.exit(f"{name} has {tok.get_vocab_size()} entries, not {SIZE}; lengthen CORPUS")
    return tok


def plain(path: Path) -> Any:
    """Load a tokenizer.json that reads the name of a control token as text, as divkv does."""
    tok: Any = Tokenizer.from_file(str(path))
    tok.no_truncation()
    tok.no_padding()
    tok.encode_special_tokens = True
    return tok


def mixtures(count: int) -> list[str]:
    """Return seeded strings of the fragments on which the splitting patterns turn."""
    rng = random.Random(1)
    return ["".join(rng.choices(FRAGMENTS, k=12)) for _ in range(count)]


def write_lines(path: Path, rows: list[dict[str, Any]]) -> None:
    lines = (json.dumps(row, separators=(",", ":")) + "\n" for row in rows)
    path.write_bytes("".join(lines).encode())


def record() -> None:
    # Imported here because it takes seconds, and check does without it.
    import transformers

    for name, family in FAMILIES.items():
        folder = FIXTURES / name
        folder.mkdir(parents=True, exist_ok=True)
        spec = folder / "tokenizer.json"
        spec.write_bytes(train(name, family).to_str().encode() + b"\n")
        config = {"bos_token": family.bos, "eos_token": family.eos}
        if family.template:
            config["chat_template"] = family.template
        saved = {"tokenizer_class": "PreTrainedTokenizerFast", **config}
        (folder / "tokenizer_config.json").write_bytes(json.dumps(saved, indent=2).encode() + b"\n")

        tok = plain(spec)
        texts = []
        for text in CASES + RAW_CASES + mixtures(60):
            normal = tok.normalizer.normalize_str(text) if tok.normalizer else text
            words = [end - start for _, (start, end) in tok.pre_tokenizer.pre_tokenize_str(normal)]
            ids = tok.encode(text, add_special_tokens=False).ids
            texts.append({"text": text, "words": words, "ids": ids})
        write_lines(folder / "texts.jsonl", texts)
        if not family.template:
            continue

        fast: Any = transformers.PreTrainedTokenizerFast
        chat = fast(tokenizer_file=str(spec), **config)
        chats = []
        for turns in CONVERSATIONS:
            messages = [{"role": role, "content": content} for role, content in turns]
            reply = turns[-1][0] == "user"
            options = {"add_generation_prompt": reply, "enable_thinking": False}
            text = chat.apply_chat_template(messages, tokenize=False, **options)
            ids = chat.apply_chat_template(messages, return_dict=False, **options)
            chats.append({"messages": messages, "reply": reply, "text": text, "ids": ids})
        write_lines(folder / "chats.jsonl", chats)


def difference(divkv: str, model: str, tok: Any, path: Path) -> str | None:
    """Say how divkv's ids for a file differ from the reference, if they do."""
    run = subprocess.run(
        [divkv, "tokenize", "-m", model, str(path)], capture_output=True, check=False
    )
    if run.returncode != 0:
        return f"divkv failed: {run.stderr.decode(errors='replace').strip()}"
    got = json.loads(run.stdout)
    want = tok.encode(path.read_bytes().decode("utf-8-sig"), add_special_tokens=False).ids
    if got == want:
        return None
    at = next(
        (i for i, (g, w) in enumerate(zip(got, want)) if g != w),
        min(len(got), len(want)),
    )
    return f"from token {at}, divkv has {got[at : at + 8]} and tokenizers has {want[at : at + 8]}"


def check(divkv: str, names: list[str], files: list[Path]) -> int:
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        groups = {"code": CODE, "emoji": EMOJI, "spaces": SPACES, "scripts": SCRIPTS}
        paths = []
        for group, texts in {**groups, "mixtures": mixtures(5000)}.items():
            paths.append(Path(scratch, f"{group}.txt"))
            paths[-1].write_bytes("|".join(texts).encode())
        for model in names:
            spec = Path(model, "tokenizer.json")
            tok = plain(spec if spec.exists() else Path(hf_hub_download(model, "tokenizer.json")))
            for path in paths + files:
                fault = difference(divkv, model, tok, path)
                print(f"{model}  {path.name}: {fault or 'equal'}")
                failures += fault is not None
    return 1 if failures else 0


def main() -> int:
    commands = Commands(__doc__)
    commands.check_program()
    commands.check.add_argument(
        "--model", action="append", help="a Hub name or a folder; may be repeated"
    )
    commands.check.add_argument("files", nargs="*", type=Path, metavar="FILE")
    args = commands.parse()
    if args.command == "record":
        record()
        return 0
    return check(args.divkv, args.model or MODELS, args.files)


if __name__ == "__main__":
    sys.exit(main())
