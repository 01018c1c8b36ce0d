#!/bin/bash
# What recording whole stacks costs, beside `perf record --call-graph dwarf` and `perf report`.
# The C++ workload has two threads, so on two cores the profiler has none to itself.
#
#   tests/bench/overhead.sh [SECONDS] [ROW...]
#
# A row is a workload and a rate, or `own-` and a workload for our CPU time alone. That target is set for 60
# seconds, the default: a shorter run has less to spread the fixed costs over.

# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/bench/recordings.sh
. "$(dirname "$0")/recordings.sh"
choose_rows 'python-1000 python-10000 c++-1000 c++-10000 own-python own-c++ own-node' "$@"
cd "$scratch"

# compare WORKLOAD HZ SECONDS
compare() {
  local key count
  forget
  for _ in $(rounds 5); do
    choose_workload "$1" "${seconds:-2}"
    run_workload bare
    choose_workload "$1" "$3"
    profile_with_perf "$2"
    profile_with_stashprof "$2"
    for key in lost late; do
      count=$(read_count $key perf.data)
      note perf_$key "$count"
      count=$(read_count $key ours.stashprof)
      note our_$key "$count"
    done
  done

  echo "$1, $3 s of CPU time at $2 Hz"
  show "  perf: slowdown" "$(each '100 * (bare_pace / perf_pace - 1)')" %
  show "  slowdown" "$(each '100 * (bare_pace / our_pace - 1)')" %
  check "  the workload's time, of that under perf" "$(each 'perf_pace / our_pace')" '<' 1
  show "  perf: own CPU time" "$(each perf_own_s)" s
  show "  own CPU time" "$(each our_own_s)" s
  check "  own CPU time, of perf's" "$(each 'our_own_s / perf_own_s')" '<=' "$a_third"
  show "  perf: samples lost" "$(each perf_lost)"
  check "  samples lost, in all rounds" "$(calc "$(each our_lost | tr ' ' +) 0")" '<=' 0
  show "  perf: ticks that the timer was too late for" "$(each perf_late)"
  show "  ticks that the timer was too late for" "$(each our_late)"
}

# weigh_own_time WORKLOAD SECONDS
weigh_own_time() {
  forget
  choose_workload "$1" "$2"
  for _ in $(rounds 1); do
    profile_with_stashprof 1000
  done
  echo "$1, $2 s of CPU time at 1000 Hz"
  show "  own CPU time, to record" "$(each 'our_own_s - our_report_cpu_s')" s
  show "  own CPU time, to report" "$(each our_report_cpu_s)" s
  check "  own CPU time, % of the workload's" "$(each '100 * our_own_s / our_workload_s')" '<=' 0.5
}

for row in "${rows[@]}"; do
  case $row in
    own-*) weigh_own_time "${row#own-}" "${seconds:-60}" ;;
    *-1000) compare "${row%-*}" 1000 "${seconds:-10}" ;;
    *-10000) compare "${row%-*}" 10000 "${seconds:-2}" ;;
  esac
done
finish
