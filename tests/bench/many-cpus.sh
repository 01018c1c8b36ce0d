#!/bin/bash
# How many busy CPUs one collector keeps up with at 1000 Hz, from a model of a machine with 256.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/bench/recordings.sh
. "$(dirname "$0")/recordings.sh"
need many-cpus
n_cpus=256

# model RECORDING TITLE
model() {
  local figures drain worker namer
  forget
  need_recording "$1"
  for _ in $(rounds 3); do
    figures=$(many-cpus "$inputs/$1.data" $n_cpus)
    read -r drain worker namer <<< "$figures"
    note drain "$drain"
    note worker "$worker"
    note namer "$namer"
    note busiest "$(xargs -n 1 <<< "$figures" | sort -g | tail -n 1)"
  done
  echo "$2"
  show "  the drain thread" "$(each '100 * drain')" "% of a core"
  show "  the worker" "$(each '100 * worker')" "% of a core"
  show "  the namer" "$(each '100 * namer')" "% of a core"
  show "  CPUs that it keeps up with, in proportion" "$(each "int($n_cpus / busiest)")"
}

model mix "$n_cpus CPUs, call chains"
model dumps "$n_cpus CPUs, stack copies to unwind"
finish
