#!/bin/bash
# Raw trace text through the parser, the assembler and the stash, against a bare fgets and sscanf loop;
# and the memory that a sample takes once its stack is known. The text is real recordings, repeated.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
excerpts=$(dirname "$0")/../data/trace-text

# repeat EXCERPT DOUBLINGS: leaves the text in $scratch/trace.
repeat() {
  zcat "$excerpts/$1.txt.gz" > "$scratch/trace"
  for _ in $(seq "$2"); do
    cat "$scratch/trace" "$scratch/trace" > "$scratch/twice"
    mv "$scratch/twice" "$scratch/trace"
  done
}

compare() {
  forget
  for _ in $(rounds 5); do
    measure_as loop sscanf-loop "$scratch/trace" > /dev/null
    measure_as our stashprof-cli info "$scratch/trace" > /dev/null
  done
  check "$1, samples less sscanf's" \
    "$(($(stashprof-cli info "$scratch/trace" --json 2> /dev/null | jq -e .samples) - $(sscanf-loop "$scratch/trace")))" '==' 0
  check "$1, times as fast as sscanf" "$(each 'loop_cpu_s / our_cpu_s')" '>=' 5
  show "$1, million lines a second" "$(each "$(wc -l < "$scratch/trace") / our_cpu_s / 1e6")"
}

# weigh: sets peak_kb and n_samples.
weigh() {
  measure stashprof-cli info "$scratch/trace" > /dev/null 2>&1
  n_samples=$(sscanf-loop "$scratch/trace")
}

repeat b-12cpu-2.6.28 11
compare "deep stacks on 12 CPUs"
repeat h-mixed-2.6.35 12
compare "stacks with no callers"

weigh
many_kb=$peak_kb n_many=$n_samples
repeat h-mixed-2.6.35 9
weigh
check "bytes a sample" "$(calc "($many_kb - $peak_kb) * 1024 / ($n_many - $n_samples)")" '<=' 24
finish
