#!/bin/bash
# Whole stacks with no frame pointers, beside `perf record --call-graph dwarf` and `perf report`.
#
#   tests/bench/stacks.sh [SECONDS] [ROW...]
#
# A row is a real program, or a mode of tests/workloads/whole-stacks.c. The targets of the former are set for 30
# seconds, the default: a shorter run has less to spread the fixed costs over.

# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
# shellcheck source=tests/bench/recordings.sh
. "$(dirname "$0")/recordings.sh"

need whole-stacks cc jq
choose_rows 'python c++ node deep large signal-stack untouched compiler threads' "$@"
entry_points='^(_start|_dl_start_user|_*(GI___)?clone3?)$'
cd "$scratch"

# Reads lines of "WEIGHT OUTERMOST_FUNCTION" and prints the share that are entry points.
percent_whole() {
  awk -v pattern="$entry_points" '{ all += $1 } $2 ~ pattern { whole += $1 } END { print 100 * whole / all }'
}

# Both leave out the stacks of the kernel alone, which come while a process has no memory.
list_our_stacks() {
  stashprof-cli convert ours.stashprof --show-runtime --to folded -o - "$@" | awk -F ';' '$2 !~ /_\[k\]/'
}

# list_roots [FUNCTION COUNT]: of folded stacks. One that is in work_in_libc() without exactly COUNT frames of
# FUNCTION has a part missing, and gets no root.
list_roots() {
  awk -F ';' -v name="${1:-}" -v count="${2:-0}" '{
    n_found = 0
    for (i = 2; i <= NF; i++) n_found += $i == name
    n = split($NF, last, " ")
    print last[n], /;work_in_libc/ && n_found != count ? "-" : $2
  }'
}

list_perf_roots() {
  perf script -i perf.data --no-inline -F ip,sym 2> /dev/null |
    awk -v RS= -F '\n' '{ split($NF, frame, " "); if (frame[1] !~ /^ffffffff[8-e]/) print 1, frame[2] }'
}

# compare WORKLOAD SECONDS
compare() {
  local name=$1 seconds=$2 perf_whole our_whole
  forget
  choose_workload "$name" "$seconds"
  profile_with_perf 1000
  perf_whole=$(list_perf_roots | percent_whole)
  profile_with_stashprof 1000
  our_whole=$(list_our_stacks | list_roots | percent_whole)

  echo "$name, $seconds s at 1000 Hz"
  show "  perf: stacks that reach an entry point" "$perf_whole" %
  show "  perf: own CPU time" "$(each perf_own_s)" s
  show "  own CPU time" "$(each our_own_s)" s
  show "  file" "$(calc "$(stat -c %s ours.stashprof) / 1024")" KB
  [ "$name" = node ] || check "  stacks that reach an entry point, %" "$our_whole" '>=' 99
  check "  the same, beside perf's" "$our_whole" '>=' "$perf_whole"
  check "  file, times smaller than perf's" "$(calc "$(stat -c %s perf.data) / $(stat -c %s ours.stashprof)")" '>=' 200
  check "  own CPU time, of perf's" "$(each 'our_own_s / perf_own_s')" '<=' "$a_third"
  rm perf.data ours.stashprof
}

# record_mode MODE [MILLISECONDS]: leaves ours.stashprof, and the workload's figures in `figures`.
record_mode() {
  rm -f ours.stashprof
  measure_as our stashprof-cli record --engine perf -F 1000 -o ours.stashprof -- whole-stacks "$@" > figures
}

# check_mode MODE FUNCTION COUNT LABEL
check_mode() {
  forget
  for _ in $(rounds 3); do
    record_mode "$1" "$(milliseconds 2)"
    note whole "$(list_our_stacks | list_roots "$2" "$3" | percent_whole)"
  done
  check "whole stacks: $4, %" "$(each whole)" '>=' 99
}

# Prints the stacks of the compiler proper, up to the moment at which it has 20 samples.
list_first_stacks() {
  local ms end_ms
  end_ms=$(calc "int(1000 * $(read_count duration ours.stashprof)) + 2")
  for ((ms = 20; ms <= end_ms || ms == 20; ms += 2)); do
    list_our_stacks --time "0,$(calc "$ms / 1000")" 2> /dev/null | grep '^cc1;' > first || true
    awk '{ n += $NF } END { exit n >= 20 }' first || break
  done
  cat first
}

# Each run has a recorder of its own, which knows nothing of the compiler yet.
check_compiler() {
  for _ in $(rounds 25); do
    record_mode compiler
    list_first_stacks
  done > firsts
  check "whole stacks: a compiler's first 20 ms, %" "$(list_roots < firsts | percent_whole)" '>=' 99
}

check_threads() {
  local brief_us steady_us
  forget
  for _ in $(rounds 3); do
    record_mode threads "$(milliseconds 4)"
    read -r brief_us steady_us < figures
    note truth "$(calc "100 * $brief_us / ($brief_us + $steady_us)")"
    note found "$(stashprof-cli report ours.stashprof --json | jq '
      def total($name): [.functions[] | select(.name == $name).total] | add // 0;
      100 * total("in_brief_thread") / (total("in_brief_thread") + total("in_steady_thread"))')"
  done
  show "threads of 0.3 ms against a steady one: their share" "$(each found)" %
  check "  points from the truth" "$(each 'found > truth ? found - truth : truth - found')" '<=' 3
}

for row in "${rows[@]}"; do
  case $row in
    deep) check_mode deep descend 4000 "4,000 frames deep" ;;
    large) check_mode large descend_far 32 "2 MB of frames" ;;
    signal-stack) check_mode signal-stack run_signal_stack 1 "a signal stack" ;;
    untouched) check_mode untouched hold_buffer 1 "an untouched 8 KB buffer" ;;
    compiler) check_compiler ;;
    threads) check_threads ;;
    *) compare "$row" "${seconds:-30}" ;;
  esac
done
finish
