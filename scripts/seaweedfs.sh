#!/usr/bin/env bash
# Runs a command beside a throwaway SeaweedFS on loopback, with the AWS variables
# and DIVKV_TEST_S3=s3://BUCKET set:
#
#   scripts/seaweedfs.sh go test ./internal/blob ./kvcache/archive
#
# Without `weed` on PATH, micromamba installs it from conda-forge under build/.
set -euo pipefail

if (($# == 0)); then
	echo "usage: $0 COMMAND [ARGUMENT]..." >&2
	exit 2
fi

if ! weed=$(command -v weed); then
	prefix=$(cd "$(dirname "$0")/.." && pwd)/build/seaweedfs
	weed=$prefix/bin/weed
	if [[ ! -x $weed ]]; then
		if ! command -v micromamba >/dev/null; then
			echo "$0: needs SeaweedFS's weed, or micromamba to install it, on PATH" >&2
			exit 1
		fi
		micromamba create -q -y -p "$prefix" -c conda-forge seaweedfs >&2
	fi
fi

dir=$(mktemp -d)
server=
stop() {
	if [[ -n $server ]]; then
		kill -KILL "$server" 2>/dev/null || true # its data is thrown away, and a clean stop is slow
		wait "$server" 2>/dev/null || true
		for port in "$master" "$volume" "$filer" "$s3"; do
			rm -f /tmp/seaweedfs-*-grpc-$((port + 10000)).sock # no flag moves these
		done
	fi
	rm -rf "$dir"
}
trap stop EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

# Each service also takes its port plus 10000, for gRPC. All stay below the ephemeral range.
master=$((10000 + RANDOM % 2400 * 4))
volume=$((master + 1)) filer=$((master + 2)) s3=$((master + 3))

unset AWS_SESSION_TOKEN AWS_ENDPOINT_URL_S3 AWS_PROFILE
export AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=false
export AWS_ENDPOINT_URL=http://127.0.0.1:$s3 AWS_REGION=us-east-1
export AWS_ACCESS_KEY_ID=test$RANDOM AWS_SECRET_ACCESS_KEY=secret$RANDOM$RANDOM$RANDOM
bucket=divkv-test
export DIVKV_TEST_S3=s3://$bucket

cat >"$dir/s3.json" <<EOF
{"identities": [{"name": "test", "actions": ["Admin", "Read", "Write", "List"],
  "credentials": [{"accessKey": "$AWS_ACCESS_KEY_ID", "secretKey": "$AWS_SECRET_ACCESS_KEY"}]}]}
EOF

(cd "$dir" && exec "$weed" -logtostderr server -dir="$dir" -ip=127.0.0.1 -ip.bind=127.0.0.1 \
	-master.port=$master -master.telemetry=false -master.volumeSizeLimitMB=256 \
	-volume.port=$volume -volume.max=64 -volume.minFreeSpace=0 -filer.port=$filer -filer.localSocket="$dir/filer.sock" \
	-s3 -s3.port=$s3 -s3.port.iceberg=0 -s3.localSocket="$dir/s3.sock" -s3.config="$dir/s3.json") >"$dir/log" 2>&1 &
server=$!

# The local socket cannot be another program's, as a port that was already taken would be.
put() {
	curl --fail --silent --output /dev/null --noproxy '*' --max-time 20 --unix-socket "$dir/s3.sock" \
		--request PUT --aws-sigv4 "aws:amz:$AWS_REGION:s3" \
		--header "x-amz-content-sha256: UNSIGNED-PAYLOAD" --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" "$@"
}

# The first object makes the server allocate volumes, so it is ready only once one is stored.
deadline=$((SECONDS + 120))
until put "$AWS_ENDPOINT_URL/$bucket"; put --data ready "$AWS_ENDPOINT_URL/$bucket/ready"; do
	if ! kill -0 "$server" 2>/dev/null || ((SECONDS > deadline)); then
		echo "$0: SeaweedFS did not start; its log ends:" >&2
		tail -n 20 "$dir/log" >&2
		exit 1
	fi
	sleep 0.3
done

# The first large object can take many seconds more.
head -c 1048576 /dev/zero >"$dir/large"
put --max-time 60 --upload-file "$dir/large" "$AWS_ENDPOINT_URL/$bucket/ready"

"$@"
