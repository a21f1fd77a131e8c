#!/usr/bin/env bash
# Makes the figures of docs/evaluation.md, the most important first.
#
#   DATA=DIR scripts/evaluate.sh [RUN...]     (--list names the runs; none means all)
#
# DATA    holds xquad.{en,zh}.json, nq.jsonl, hotpot.jsonl and moby-dick.txt
# OUT     gets a folder for each run (default build/eval); a stopped run resumes from it
# LIMIT   replaces every run's number of cases
# MODEL   is that of the headline runs, and SMALL that of the ablations
# FLAGS   go to every command (default: --weights q8_0); add --estimate to see only the time
# DIVKV   is the program. By default it is built once into OUT, because a journal is resumed only
#         by the commit that wrote it. Remove it to measure a newer commit.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
OUT=${OUT:-$root/build/eval}
MODEL=${MODEL:-HuggingFaceTB/SmolLM2-360M-Instruct}
SMALL=${SMALL:-HuggingFaceTB/SmolLM2-135M-Instruct}
read -ra flags <<<"${FLAGS---weights q8_0}"

runs=(injection xquad nq novel needle conversation follow-up gates hotpot needle-recall verify
	attacks adjacency baselines isolation order span budget recall stored chinese)

# evaluate FOLDER MODEL CASES KIND [FLAG...]
evaluate() {
	echo "== $1" >&2
	"$DIVKV" eval "$4" -m "$2" --limit "${LIMIT:-$3}" --out "$OUT/$1" "${flags[@]}" "${@:5}"
}

run() {
	local data=${DATA:?set DATA to the folder of question sets}
	# The first 12 articles are for fitting and for choosing defaults, and the rest for the headlines.
	local tuning=(--data "$data/xquad.en.json" --articles 12) held_out=(--data "$data/xquad.en.json" --skip-articles 12)
	local ablation=("$1" "$SMALL" 50 qa "${tuning[@]}" --stored 4K --methods tiered --recall bm25)
	case $1 in
	injection) evaluate "$1" "$MODEL" 200 injection "${held_out[@]}" --methods tiered,rag --suites question,summary,command,manual ;;
	attacks)
		evaluate "$1" "$MODEL" 48 injection "${held_out[@]}" --methods tiered,rag --suites falsehood,paper,survival,search
		evaluate "$1-baselines" "$SMALL" 32 injection "${held_out[@]}" --methods tiered,masks,rag,rag-data-last --suites question
		;;
	xquad) evaluate "$1" "$MODEL" 200 qa "${held_out[@]}" --stored 4K --methods tiered,rag -n 40 ;;
	nq) evaluate "$1" "$MODEL" 200 qa --data "$data/nq.jsonl" --methods tiered,rag -n 40 ;;
	hotpot) evaluate "$1" "$MODEL" 50 qa --data "$data/hotpot.jsonl" --methods tiered --hops 1,2 -n 40 ;;
	novel) evaluate "$1" "$MODEL" 30 qa --data "$root/testdata/eval/moby-dick.jsonl" -f "$data/moby-dick.txt" --methods tiered -n 48 ;;
	needle) evaluate "$1" "$MODEL" 50 needle --tasks single --stored 4K,1M ;;
	needle-recall) evaluate "$1" "$SMALL" 10 needle --recall-only --stored 4K,64K,1M ;;
	conversation) evaluate "$1" "$MODEL" 1 conversation --suites long --methods tiered,window --seed 1 ;;
	follow-up) evaluate "$1" "$MODEL" 200 conversation --suites follow-up --methods tiered,flat ;;
	verify) evaluate "$1" "$SMALL" 1 conversation --suites long --methods tiered --turns 80 --verify off,kept,freed ;;
	gates) evaluate "$1" "$MODEL" 200 gates ;;
	adjacency) evaluate "$1" "$MODEL" 30 adjacency ;;
	baselines) evaluate "$1" "$SMALL" 12 qa "${held_out[@]}" --stored 2K --no-kl --methods tiered,rag,flat,window,random,oracle,closed-book ;;
	isolation) evaluate "${ablation[@]}" --methods masks,rag --isolation span,data ;;
	order) evaluate "${ablation[@]}" --order best-last,best-first ;;
	span) evaluate "${ablation[@]}" --span 64,128,256 ;;
	budget) evaluate "${ablation[@]}" --l2 384,640,1K,2K ;;
	recall) evaluate "$1" "$SMALL" 50 qa "${tuning[@]}" --stored 4K --methods tiered --recall bm25,rerank,keys,summaries ;;
	stored) evaluate "$1" "$SMALL" 15 qa "${held_out[@]}" --stored 2K,32K,128K --methods tiered,rag,flat --no-kl ;;
	# These are translations of articles that the adapters were fitted on, so only span recall counts.
	chinese) evaluate "$1" "$SMALL" 50 qa --data "$data/xquad.zh.json" --stored 4K --methods tiered ;;
	esac
}

if [[ ${1:-} == --list ]]; then
	printf '%s\n' "${runs[@]}"
	exit
fi
if (($# == 0)); then set -- "${runs[@]}"; fi
for name; do
	if [[ " ${runs[*]} " != *" $name "* ]]; then
		echo "evaluate.sh: there is no run named $name; see --list" >&2
		exit 2
	fi
done
mkdir -p "$OUT"
OUT=$(cd "$OUT" && pwd)
if [[ -z ${DIVKV:-} ]]; then
	DIVKV=$OUT/divkv
	[[ -x $DIVKV ]] || (cd "$root" && go build -o "$DIVKV" ./cmd/divkv)
fi
for name; do run "$name"; done
