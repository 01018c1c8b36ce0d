#!/bin/bash
# Whole stacks with no frame pointers, beside `perf record --call-graph dwarf` and `perf report`.
#
#   tests/bench/stacks.sh [SECONDS [python|c++|node]...]
#
# The targets are set for 30 seconds, the default: a shorter run has less to spread the fixed costs over.

# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/bench/recordings.sh
. "$(dirname "$0")/recordings.sh"

seconds=${1:-30}
names=("${@:2}")
[ ${#names[@]} -gt 0 ] || names=(python c++ node)
entry_points='^(_start|_dl_start_user|_*(GI___)?clone3?)$'
cd "$scratch"

# Reads lines of "WEIGHT OUTERMOST_FUNCTION" and prints the share that are entry points.
percent_whole() {
  awk -v pattern="$entry_points" '{ all += $1 } $2 ~ pattern { whole += $1 } END { print 100 * whole / all }'
}

# Both leave out the stacks of the kernel alone, which come while a process has no memory.
list_our_roots() {
  stashprof-cli convert ours.stashprof --to folded -o - |
    awk -F ';' '$2 !~ /_\[k\]/ { n = split($NF, last, " "); print last[n], $2 }'
}

list_perf_roots() {
  perf script -i perf.data --no-inline -F ip,sym 2> /dev/null |
    awk -v RS= -F '\n' '{ split($NF, frame, " "); if (frame[1] !~ /^ffffffff[8-e]/) print 1, frame[2] }'
}

for name in "${names[@]}"; do
  forget
  choose_workload "$name" "$seconds"
  profile_with_perf 1000
  perf_whole=$(list_perf_roots | percent_whole)
  profile_with_stashprof 1000
  our_whole=$(list_our_roots | percent_whole)

  echo "$name, $seconds s at 1000 Hz"
  show "  perf: stacks that reach an entry point" "$perf_whole" %
  show "  perf: own CPU time" "$(each perf_own_s)" s
  show "  own CPU time" "$(each our_own_s)" s
  show "  file" "$(calc "$(stat -c %s ours.stashprof) / 1024")" KB
  [ "$name" = node ] || check "  stacks that reach an entry point, %" "$our_whole" '>=' 99
  check "  the same, beside perf's" "$our_whole" '>=' "$perf_whole"
  check "  file, times smaller than perf's" "$(calc "$(stat -c %s perf.data) / $(stat -c %s ours.stashprof)")" '>=' 200
  check "  own CPU time, of perf's" "$(each 'our_own_s / perf_own_s')" '<=' "$a_third"
  check "  own CPU time, % of the workload's" "$(each '100 * our_own_s / our_workload_s')" '<=' 3
  rm perf.data ours.stashprof
done
finish
