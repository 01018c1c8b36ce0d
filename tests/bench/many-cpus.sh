#!/bin/bash
# How many busy CPUs one collector keeps up with at 1000 Hz, from a model of a large machine.
#
#   [CPUS=N] tests/bench/many-cpus.sh [ROW...]
#
# A row is a method of --unwind. CPUS sets the size of the machine, up to 1023.

# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/bench/recordings.sh
. "$(dirname "$0")/recordings.sh"
need many-cpus
choose_rows 'kernel fp dwarf' "$@"

# model TITLE RECORDING CPUS [kernel]
model() {
  local title="$3 CPUs, $1" figures status=0 drain worker namer
  forget
  need_recording "$2"
  for _ in $(rounds 3); do
    figures=$(many-cpus "$inputs/$2.data" "${@:3}") || status=$?
    [ $status != 77 ] || { skip "$title" "$figures"; return; }
    [ $status = 0 ] || exit $status
    read -r drain worker namer <<< "$figures"
    note drain "$drain"
    note worker "$worker"
    note namer "$namer"
    note busiest "$(xargs -n 1 <<< "$figures" | sort -g | tail -n 1)"
  done
  echo "$title"
  show "  the drain thread" "$(each '100 * drain')" "% of a core"
  show "  the worker" "$(each '100 * worker')" "% of a core"
  show "  the namer" "$(each '100 * namer')" "% of a core"
  if [ "${4:-}" = kernel ]; then
    check "  CPUs that it keeps up with, in proportion" "$(each "int($3 / busiest)")" '>=' 1000
  else
    show "  CPUs that it keeps up with, in proportion" "$(each "int($3 / busiest)")"
  fi
}

for row in "${rows[@]}"; do
  case $row in
    kernel) model "stacks unwound in the kernel" deep-dumps "${CPUS:-1000}" kernel ;;
    fp) model "call chains" mix "${CPUS:-256}" ;;
    dwarf) model "stack copies to unwind" dumps "${CPUS:-256}" ;;
  esac
done
finish
