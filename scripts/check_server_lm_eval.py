#!/usr/bin/env python3
"""Runs unmodified lm-eval against `divkv serve` and against its own hf back end, at f32, and compares
their log-likelihoods. The task is a local file, made from the sample text.

Needs: lm-eval[api], accelerate, torch, transformers.
"""

import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from check_server import SAMPLE, SMALL, parser, require, serve

TOLERANCE = 1e-2


def write_task(folder: Path, items: int) -> None:
    """Each item is the start of a sentence, its own end, and the end of another."""
    sentences = [
        s.split()
        for s in re.split(r"(?<=\.) ", " ".join(SAMPLE.read_text().split()))
        if len(s.split()) > 11
    ]
    require(items < len(sentences), f"the sample makes at most {len(sentences) - 1} items")
    rows = [
        {
            "start": " ".join(own[:-4]),
            "ends": [" ".join(own[-4:]), " ".join(other[-4:])],
            "label": 0,
        }
        for own, other in itertools.pairwise(sentences[: items + 1])
    ]
    (folder / "items.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    task = {
        "task": "lighthouse",
        "dataset_path": "json",
        "dataset_kwargs": {
            "data_files": {"test": str(folder / "items.jsonl")},
            "cache_dir": str(folder / "cache"),
        },
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "start",
        "doc_to_choice": "ends",
        "doc_to_target": "label",
        "metric_list": [{"metric": "acc"}],
    }
    (folder / "lighthouse.yaml").write_text(json.dumps(task))


def evaluate(folder: Path, back_end: str, arguments: str) -> list[float]:
    out = folder / back_end
    command = [
        sys.executable,
        "-m",
        "lm_eval",
        "--model",
        back_end,
        "--model_args",
        arguments,
        "--device",
        "cpu",
    ]
    command += [
        "--tasks",
        str(folder / "lighthouse.yaml"),
        "--batch_size",
        "4",
        "--log_samples",
        "--output_path",
        str(out),
    ]
    env = {
        **os.environ,
        "HF_DATASETS_OFFLINE": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "NO_PROXY": "127.0.0.1",
    }
    done = subprocess.run(command, capture_output=True, text=True, env=env, check=False)
    require(done.returncode == 0, f"lm-eval's {back_end} failed: {done.stderr[-3000:]}")
    samples = [
        json.loads(line) for line in next(out.rglob("samples_*.jsonl")).read_text().splitlines()
    ]
    return [
        float(scores[0])
        for sample in sorted(samples, key=lambda s: s["doc_id"])
        for scores in sample["filtered_resps"]
    ]


def main() -> None:
    p = parser(__doc__, SMALL)
    p.add_argument("--items", type=int, default=50)
    args = p.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_task(folder, args.items)
        with serve(args, "--weights", "f32", "--kv", "f32") as url:
            served = evaluate(
                folder, "local-completions", f"model={args.model},base_url={url}/v1/completions"
            )
        reference = evaluate(folder, "hf", f"pretrained={args.model},dtype=float32")
    worst = max(abs(a - b) for a, b in zip(served, reference, strict=True))
    print(
        json.dumps(
            {"model": args.model, "log_likelihoods": len(served), "largest_difference": worst}
        )
    )
    require(worst <= TOLERANCE, f"a log-likelihood differs by more than {TOLERANCE}")


if __name__ == "__main__":
    main()
