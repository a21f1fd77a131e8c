#!/bin/sh
# This is run.sh in the GPU bundle. It tests and measures the CUDA back end in under 10 minutes, and
# fails if a stage fails or runs out of time. A missed speed target is printed, and is no failure.
#
#   run.sh [STAGE...]   of suites, parity, bench and sanitizer; all by default
#
#   OUT          the folder for logs, tables and plots; default results/ in the bundle
#   MEMORY_GB_S  the GPU's rated memory bandwidth; default 3350, an H100 SXM's
#   LIMIT_S      the time for all stages; default 570
#   MODEL, ACTIVE, COLD  the shape and the sizes; default random:llama-3.2-1b, 8K and 120K
set -u

here=$(cd "$(dirname "$0")" && pwd)
: "${OUT:=$here/results}" "${MEMORY_GB_S:=3350}" "${LIMIT_S:=570}" "${MODEL:=random:llama-3.2-1b}" "${ACTIVE:=8K}" "${COLD:=120K}"
[ $# -gt 0 ] || set -- suites parity bench sanitizer
for name; do
	case $name in
	suites | parity | bench | sanitizer) ;;
	*) echo "run.sh: $name is not a stage; use suites, parity, bench or sanitizer" >&2 && exit 2 ;;
	esac
done
mkdir -p "$OUT" && OUT=$(cd "$OUT" && pwd) || exit 1
: >"$OUT/summary.txt"
deadline=$(($(date +%s) + LIMIT_S))
export DIVKV_TEST_GPU=1

say() { echo "$*" | tee -a "$OUT/summary.txt"; }

# step NAME FOLDER COMMAND... logs a command, and gives it the time that is left. It has no PATH, so
# the tests that would compile the stand-in driver skip themselves.
step() (
	name=$1 started=$(date +%s)
	cd "$here/$2" || exit
	shift 2
	status=124
	if [ "$started" -lt $deadline ]; then
		timeout -k 5 $((deadline - started)) env PATH=/nonexistent "$@" >"$OUT/$name.log" 2>&1
		status=$?
	fi
	if [ $status = 0 ] && grep -q "no tests to run" "$OUT/$name.log"; then
		status=1
	fi
	case $status in
	0) say "ok      $name ($(($(date +%s) - started)) s)" ;;
	124 | 137) say "FAILED  $name: out of time" ;;
	*) say "FAILED  $name: see $OUT/$name.log" && tail -n 5 "$OUT/$name.log" ;;
	esac
)

suites() {
	step cuda-suite cuda ./test -test.v &
	step engine-suite engine ./test -test.v &
	wait
}

parity() {
	step cuda-parity cuda ./test -test.v -test.run Transformers
	step engine-parity engine ./test -test.v -test.run 'Transformers|Parity|FlatIsFaithful'
}

sanitizer() {
	# The machine's own is the likelier to match its driver.
	for tool in "$(command -v compute-sanitizer)" /usr/local/cuda/bin/compute-sanitizer "$here/sanitizer/compute-sanitizer"; do
		[ ! -x "$tool" ] || break
	done
	if [ ! -x "$tool" ]; then
		say "FAILED  sanitizer: neither this machine nor the bundle has compute-sanitizer"
		return
	fi
	# Tests provoke API errors on purpose. The tool's own handlers would take the faults that CutShort
	# tests need, and it allocates within steps.
	set -- --report-api-errors no --error-exitcode 1
	skip='CutShort|AllocatesNothing'
	step cuda-memcheck cuda "$tool" --tool memcheck "$@" ./test -test.v -test.skip "$skip|Contract/.*AllocatesNothing" &
	step cuda-racecheck cuda "$tool" --tool racecheck "$@" ./test -test.v -test.run Transformers &
	step engine-memcheck engine "$tool" --tool memcheck "$@" ./test -test.v -test.run 'Promise|GPU' -test.skip "$skip" &
	wait
}

# figure SWEEP PATTERN FIELD prints a field of the first row that matches and has it.
figure() {
	grep -s -e "$2" "$OUT/$1.jsonl" | sed -n "s/.*\"$3\":\([-0-9.e+][-0-9.e+]*\).*/\1/p" | head -n 1
}

# share WHAT SWEEP PATTERN PREFIX PERCENT compares a rate with the rated bandwidth.
share() {
	say "$(awk -v what="$1" -v rate="$(figure "$2" "$3" "$4_gb_per_s")" -v copy="$(figure "$2" "$3" "$4_of_read_limit")" \
		-v rated="$MEMORY_GB_S" -v target="$5" 'BEGIN {
		if (rate == "") { printf "%s: not measured", what; exit }
		printf "%s: %.0f GB/s, %.0f%% of %s GB/s", what, rate, 100 * rate / rated, rated
		if (copy != "") printf " and %.0f%% of a plain copy", 100 * copy
		printf "; target %d%%, %s", target, (100 * rate / rated >= target ? "met" : "missed")
	}')"
}

bench() {
	# Journals of an earlier run would be resumed, and nothing measured.
	for name in speed tiers placement; do
		rm -f "$OUT/$name".*.journal "$OUT/$name.jsonl"
	done
	set -- -m "$MODEL" --device cuda --weights bf16 --out "$OUT"
	step speed . ./divkv bench speed "$@" --prefill 512 --decode 128 --sequences 1,8
	step tiers . ./divkv bench tiers "$@" --active "$ACTIVE" --cold "$COLD" --place l3=host --decode 32
	step placement . ./divkv bench placement "$@" --cold "$ACTIVE" --paged 256,4K --repeats 3 \
		--place l3=gpu --place l3=host --place "l3=file:${TMPDIR:-/tmp}" --place l2=host,l3=host
	step kernels cuda ./test -test.run '^$' -test.bench .
	cat "$OUT/speed.txt" "$OUT/tiers.txt" "$OUT/placement.txt" "$OUT/kernels.log" 2>/dev/null
	say "Targets for an H100, on $MODEL (random weights, synthetic KV), bf16, batch 1:"
	if grep -qs '"emulated":true' "$OUT/speed.jsonl"; then
		say "  The device is emulated, so these figures mean nothing."
	fi
	share "  decode" speed '"sequences":1,' decode 60
	share "  attention at $ACTIVE + $COLD" tiers '"mode":"flat"' attention 80
	say "$(awk -v what="  $ACTIVE active with $COLD cold on the host" -v ratio="$(figure tiers '"mode":"tiered"' vs_flat_active)" 'BEGIN {
		if (ratio == "") printf "%s: not measured", what
		else printf "%s: %.3f times flat; target 1.05, %s", what, ratio, (ratio <= 1.05 ? "met" : "missed")
	}')"
}

"$here/divkv" devices | tee "$OUT/devices.txt"
if ! grep -Eq '^ +cuda(:[0-9]+)? +yes' "$OUT/devices.txt"; then
	echo "run.sh: no GPU works here; the list above says why" >&2
	exit 1
fi
for stage; do
	$stage
done
echo
cat "$OUT/summary.txt"
! grep -q '^FAILED' "$OUT/summary.txt"
