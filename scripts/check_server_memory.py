#!/usr/bin/env python3
"""Sends many large requests of several shapes at once, and requires that the server's memory stays within its bound.

    scripts/check_server_memory.py --divkv ./divkv

Needs Linux, and only the standard library. The requests are synthetic.
"""

import collections
import json
import os
import random
import re
import urllib.error
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from check_server import TINY, call, parser, require, serve

QUEUE_MIB = 1024
HI = [{"role": "user", "content": "Hi"}]


def shapes(size: int) -> dict[str, tuple[str, Any]]:
    """Returns a route and a body of about that size, for each way to be large."""
    rng = random.Random(1)
    words = "".join(f"{rng.getrandbits(24):x}{rng.choice('    .')} " for _ in range(size // 8))
    chat = "/v1/chat/completions"
    short = {"messages": HI, "max_tokens": 4}
    pieces = [words[i : i + size // 4000] for i in range(0, len(words), size // 4000)][:4000]
    schema = {"enum": list(range(100_000))}
    return {
        "document": (chat, {**short, "divkv": {"documents": [words]}}),
        "documents": (chat, {**short, "divkv": {"documents": pieces}}),
        "lines": (chat, {**short, "divkv": {"documents": ["a.\n\n" * (size // 6)]}}),
        "schema": (
            chat,
            {
                **short,
                "response_format": {"type": "json_schema", "json_schema": {"schema": schema}},
            },
        ),
        "logprobs": (
            "/v1/completions",
            {"prompt": [[5] * 1000] * 48, "max_tokens": 0, "echo": True, "logprobs": 20},
        ),
    }


def peak_mib() -> int:
    """Returns that of the one child of this process."""
    child = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()[0]
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{child}/status").read_text())[0]) >> 10


def status(url: str, body: object) -> int:
    try:
        call(url, body)
    except urllib.error.HTTPError as error:
        return error.code
    return 200


def main() -> None:
    p = parser(__doc__, TINY)
    p.add_argument("--megabytes", type=int, default=10, help="of each request")
    p.add_argument("--clients", type=int, default=24)
    args = p.parse_args()
    for name, (route, body) in shapes(args.megabytes * 10**6).items():
        with serve(args, "--recall", "bm25") as url, ThreadPoolExecutor(args.clients) as pool:
            idle = peak_mib()
            sent = [pool.submit(status, url + route, body) for _ in range(args.clients)]
            statuses = collections.Counter(reply.result() for reply in sent)
            grown = peak_mib() - idle
        print(json.dumps({"shape": name, "statuses": statuses, "grown_mib": grown}), flush=True)
        require(set(statuses) <= {200, 429} and statuses[200], "a request within the limits failed")
        require(grown <= QUEUE_MIB, "the server took more than --queue-bytes")


if __name__ == "__main__":
    main()
