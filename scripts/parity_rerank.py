"""Compare divkv's cross-encoder and WordPiece tokenizer with Hugging Face's.

record  writes the tiny random BERT in testdata/rerank, and what tokenizers and transformers make
        of the cases below, so that `go test` needs no Python.
check   runs the same Go tests on a real model, with those cases, every character, and the files given.
"""

import json
import os
import random
import string
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from parity import Commands
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

ROOT = Path(__file__).resolve().parent.parent
FIXTURE = ROOT / "testdata" / "rerank"
MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]

STORY = (
    "The keeper of the lighthouse wrote the weather in her book every morning. She didn't trust "
    "the radio, and said that the gulls know when the wind will turn. In 1987 there were 12 storms."
)
TEXTS = [
    "",
    " \t\r\n",
    STORY,
    "Who wrote the weather?",
    "[CLS] the [SEP] keeper[MASK][PAD] [UNK] ##ing # #s",
    "Die Wärterin schließt die Tür, WÄHREND Möwen größere Kreise ziehen.",
    "灯塔的看守人abc记录天气。海上的风很大！\uf900\U0002b820\U0002b920",
    "café cafe\u0301 İstanbul ΟΔΟΣ ǅ ﬁn ≠ \u037e Å 한국어 がぎ привет",
    "on 🙂🙂 the🌊light 👩\u200d👩\u200d👧 ❤\ufe0f 🇩🇪",
    "a\u00a0b\u2003c\u2028d\u3000e\x0bf\x0cg\x85h\u200bi\ufeffj\x00k\ufffdl\u00adm\x1cn\ue000o",
    "$5+3^2=`x`|~<a>_@ “quoted” — «so» … ¿qué? €9 §1",
    "a\u166db a\u2e43b a\u1734b a\u1885b a\u0898b a\u08e2b a\u0378b \ua7cb",
    "a" * 100 + " " + "a" * 101 + " " + "é" * 100 + " keeper☃ keepers",
    "e" + "\u0301" * 70 + "s",
]


def tiny_tokenizer() -> Tokenizer:
    """Every Latin letter can start or continue a word, so that English is never unknown."""
    letters = string.ascii_letters + string.digits + "ßäéοδσςɤ\u0307ᄒ\u1161\u11abか"
    words = sorted({w.strip(".,").lower() for w in STORY.split() if "'" not in w})
    endings = ["##ing", "##er", "##ers", "##house", "##en"]
    pieces = [*SPECIAL, *letters, *("##" + c for c in letters), *string.punctuation]
    pieces += [*"灯塔的看守人天气。“”—\u8c48", *words, "light", "keep", *endings]
    vocabulary = {piece: i for i, piece in enumerate(dict.fromkeys(pieces))}
    t = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    t.add_special_tokens(SPECIAL)
    t.normalizer = normalizers.BertNormalizer()
    t.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    t.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]",
        pair="[CLS] $A [SEP] $B:1 [SEP]:1",
        special_tokens=[(name, vocabulary[name]) for name in ("[CLS]", "[SEP]")],
    )
    return t


def tiny_model(vocabulary: int) -> Any:
    """Weights are large enough that attention is sharp and every bias and gain matters."""
    library: Any = transformers
    torch.manual_seed(1)
    config = library.BertConfig(
        vocab_size=vocabulary,
        hidden_size=24,
        num_hidden_layers=3,
        num_attention_heads=2,
        intermediate_size=40,
        max_position_embeddings=150,
        num_labels=1,
    )
    model = library.BertForSequenceClassification(config)
    for name, parameter in model.named_parameters():
        parameter.data.normal_(1 if name.endswith("LayerNorm.weight") else 0, 0.3)
    return model


def encodings(folder: Path, texts: list[str], **settings: bool) -> dict[str, Any]:
    """Encodes texts, with some of the normalizer's settings replaced."""
    source = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    source["normalizer"].update(settings)
    t = Tokenizer.from_str(json.dumps(source))
    t.encode_special_tokens = True
    cases = [{"text": x, "ids": t.encode(x, add_special_tokens=False).ids} for x in texts]
    return {"normalizer": settings, "cases": cases}


def scores(folder: Path, passages: list[str]) -> list[dict[str, Any]]:
    """Scores short pairs, and pairs that are truncated on either side or on both."""
    library: Any = transformers
    model = library.AutoModelForSequenceClassification.from_pretrained(folder).eval()
    t = library.AutoTokenizer.from_pretrained(folder, split_special_tokens=True)
    window = model.config.max_position_embeddings

    def words(n: int) -> str:
        return " ".join(random.Random(n).choices(["the", "wind", "book", "radio"], k=n))

    half = (window - 3) // 2
    groups = [
        ("Who wrote the weather?", [*TEXTS, *passages, words(window)]),
        ("", ["", STORY]),
        (words(half + 9), [words(n) for n in (5, half, half + 1, half + 9, half + 10)]),
    ]
    results = []
    for query, group in groups:
        cases = []
        for passage in group:
            x = t([query], [passage], truncation="longest_first", max_length=window)
            with torch.no_grad():
                logit = model(**{k: torch.tensor(v) for k, v in x.items()}).logits.item()
            second = x["token_type_ids"][0].index(1)
            cases.append(
                {"text": passage, "ids": x["input_ids"][0], "second": second, "logit": logit}
            )
        results.append({"query": query, "window": window, "cases": cases})
    return results


def expect(folder: Path, texts: list[str], passages: list[str]) -> None:
    """Writes expected.json beside a model."""
    variants: list[dict[str, bool]] = [
        {"lowercase": False},
        {"strip_accents": False},
        {"lowercase": False, "strip_accents": True},
        {"clean_text": False, "handle_chinese_chars": False},
    ]
    encoded = [encodings(folder, TEXTS + texts), *(encodings(folder, TEXTS, **v) for v in variants)]
    expected = {"encodings": encoded, "scores": scores(folder, passages)}
    (folder / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")


def record() -> int:
    t = tiny_tokenizer()
    tiny_model(t.get_vocab_size()).save_pretrained(FIXTURE)
    t.save(str(FIXTURE / "tokenizer.json"), pretty=False)
    expect(FIXTURE, [], [])
    return 0


def paragraphs(path: Path) -> list[str]:
    """Returns the contexts and questions of a SQuAD file, or the paragraphs of any other."""
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix != ".json":
        return text.split("\n\n")
    found = [p for article in json.loads(text)["data"] for p in article["paragraphs"]]
    return [p["context"] for p in found] + [q["question"] for p in found for q in p["qas"]]


def check(model: str, files: list[Path]) -> int:
    assigned = [*range(0xD800), *range(0xE000, 0x32400), *range(0xE0000, 0xE0200)]
    texts = [
        " ".join(f"a{chr(c)}a" for c in assigned[i : i + 64]) for i in range(0, len(assigned), 64)
    ]
    passages = []
    for path in files:
        found = paragraphs(path)
        texts += found
        passages += random.Random(1).sample(found, min(len(found), 8))
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"):
            (folder / name).symlink_to(hf_hub_download(model, name))
        expect(folder, texts, passages)
        command = [
            "go",
            "test",
            "-count=1",
            "-v",
            "-run",
            "HuggingFace",
            "./models/internal/wordpiece",
            "./engine/rerank",
        ]
        environment = {**os.environ, "DIVKV_RERANK_PARITY": temporary}
        return subprocess.run(command, cwd=ROOT, env=environment, check=False).returncode


def main() -> int:
    commands = Commands(__doc__)
    commands.check.add_argument("--model", default=MODEL)
    commands.check.add_argument("files", nargs="*", type=Path, help="text, or SQuAD JSON")
    args = commands.parse()
    return record() if args.command == "record" else check(args.model, args.files)


if __name__ == "__main__":
    sys.exit(main())
