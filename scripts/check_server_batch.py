#!/usr/bin/env python3
"""Compares the total throughput of several clients with that of one, and their tokens with those
that each gets alone. Needs only the standard library.
"""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from check_server import SAMPLE, SMALL, call, parser, require, serve


def main() -> None:
    p = parser(__doc__, SMALL)
    p.add_argument("--clients", type=int, default=4)
    p.add_argument("--prompt", type=int, default=32, help="tokens")
    p.add_argument("--answer", type=int, default=256, help="tokens")
    p.add_argument("--end-token", type=int, default=2, help="banned, so that answers are whole")
    args = p.parse_args()
    text = " ".join(SAMPLE.read_text().split())
    with serve(args) as url:

        def complete(prompt: list[int], tokens: int = args.answer) -> tuple[str, int]:
            body = {"prompt": prompt, "max_tokens": tokens, "logit_bias": {args.end_token: -100}}
            reply = call(url + "/v1/completions", body)
            return reply["choices"][0]["text"], reply["usage"]["completion_tokens"]

        tokenize = [args.divkv, "tokenize", "-m", args.model]
        ids = json.loads(
            subprocess.run(tokenize, input=text, text=True, capture_output=True, check=True).stdout
        )
        prompts = [ids[(i + 1) * 100 :][: args.prompt] for i in range(args.clients)]
        complete(prompts[0], 2)  # the first request touches the weights
        started = time.perf_counter()
        alone = [complete(prompt) for prompt in prompts]
        middle = time.perf_counter()
        with ThreadPoolExecutor(args.clients) as pool:
            together = list(pool.map(complete, prompts))
        ended = time.perf_counter()
    tokens = sum(count for _, count in alone)
    ratio = (middle - started) / (ended - middle)
    rates = {
        "one_tokens_per_s": tokens / (middle - started),
        "all_tokens_per_s": tokens / (ended - middle),
    }
    print(
        json.dumps(
            {
                "model": args.model,
                "clients": args.clients,
                "tokens": tokens,
                **rates,
                "ratio": ratio,
            }
        )
    )
    require(tokens == args.clients * args.answer, "an answer ended early; set --end-token")
    require(together == alone, "a client got other tokens in the batch")
    require(ratio >= args.clients / 2, "batching gains too little")


if __name__ == "__main__":
    main()
