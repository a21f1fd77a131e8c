#!/usr/bin/env python3
"""Checks that two servers share KV and a workspace through S3, and that revocation reaches the store.

    scripts/seaweedfs.sh scripts/check_server_replicas.py --divkv ./divkv

Needs only the standard library.
"""

import json
import os
import socket
import subprocess
import uuid
from typing import Any

from check_server import SAMPLE, TINY, call, parser, require, serve


def ask(url: str, **divkv: object) -> Any:
    messages = [{"role": "user", "content": "How many steps has the tower?"}]
    return call(
        url + "/v1/chat/completions", {"messages": messages, "max_tokens": 8, "divkv": divkv}
    )["divkv"]


def await_store(prefix: str) -> None:
    """A new SeaweedFS stalls uploads for some seconds after it says that it is ready."""
    env = os.environ
    command = ["curl", "--fail", "--silent", "--noproxy", "*", "--max-time", "2", "-T", str(SAMPLE)]
    command += ["--retry", "30", "--retry-delay", "1", "--retry-all-errors"]
    command += ["--aws-sigv4", f"aws:amz:{env['AWS_REGION']}:s3"]
    command += ["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
    command += ["--user", f"{env['AWS_ACCESS_KEY_ID']}:{env['AWS_SECRET_ACCESS_KEY']}"]
    url = f"{env['AWS_ENDPOINT_URL']}/{prefix.removeprefix('s3://')}/large"
    subprocess.run([*command, url], check=True)


def main() -> None:
    p = parser(__doc__, TINY)
    p.add_argument("--characters", type=int, default=100_000, help="of the sample text")
    args = p.parse_args()
    require("DIVKV_TEST_S3" in os.environ, "run this under scripts/seaweedfs.sh")
    await_store(os.environ["DIVKV_TEST_S3"])
    shared = "--archive", f"{os.environ['DIVKV_TEST_S3']}/{uuid.uuid4()}"
    documents = [{"name": "lighthouse.txt", "text": SAMPLE.read_text()[: args.characters]}]
    space = "/v1/workspaces/log"

    with serve(args, *shared) as first, serve(args, *shared) as second:
        record = call(first + space + "/records", {"documents": documents})["data"][0]
        warnings = call(first + space + "/encode", {})["warnings"]
        require(not warnings, f"the archive failed: {warnings}")
        expected = ask(first, documents=documents)
        answer = ask(second, documents=documents)
        print(json.dumps({"second_replica": answer["usage"]}))
        spans = sum(source["tokens"] for source in answer["sources"])
        require(
            answer["usage"]["from_archive"] >= spans > 0, "the second replica encoded the document"
        )
        require(answer["tokens"] == expected["tokens"], "the replicas' answers differ")

        call(first + space + "/records", {"documents": ["The hens lay no eggs in winter."]})
        call(first + space + "/push", {})
        require(
            len(call(second + space + "/pull", {})["records"]) == 2, "the workspace did not move"
        )
        require(
            call(f"{second}{space}/records/{record['id']}", method="DELETE")["pending"] == 0,
            "revocation is pending",
        )

    with serve(args, *shared) as third:
        require(
            len(call(third + space + "/pull", {})["records"]) == 1,
            "the stored export has the revoked record",
        )
        require(
            ask(third, documents=documents)["usage"]["from_archive"] == 0,
            "the archive has revoked KV",
        )

    with socket.socket() as deaf:  # bound and not listening, so it refuses connections
        deaf.bind(("127.0.0.1", 0))
        outage = {**os.environ, "AWS_ENDPOINT_URL": f"http://127.0.0.1:{deaf.getsockname()[1]}"}
        with serve(args, *shared, env=outage) as cut_off:
            answer = ask(cut_off, documents=documents, workspace="log")
            require(
                answer["tokens"] == expected["tokens"] and answer["warnings"],
                "an outage must warn, and change no token",
            )
            pending = call(f"{cut_off}{space}/records/r1", method="DELETE")["pending"]
            require(
                pending > 0 and call(cut_off + space)["pending"] == pending,
                "revocation does not show as pending",
            )
    print("ok: KV shared, workspace moved, revocation stored, outage survived")


if __name__ == "__main__":
    main()
