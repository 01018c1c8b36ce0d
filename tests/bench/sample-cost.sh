#!/bin/bash
# What one sample, and one traced read(), cost the thread that they interrupt.
#
#   tests/bench/sample-cost.sh [SECONDS] [ROW...]
#
# Each cost is a median of thousands that the thread times itself, which other work on the machine hardly moves.

# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
need stashprof-cli perf whole-stacks jq
choose_rows '20-frames 100-frames io' "$@"
cd "$scratch"

# Far above the scheduler's tick, so that the median interruption is a sample.
rate_hz=5000

# time_under NAME [RECORDER...]: notes NAME_us, the median that the workload prints, and NAME_tick_us.
time_under() {
  local median_ns tick_ns
  measure_as "$1" "${@:2}" whole-stacks "${mode[@]}" > figures
  read -r median_ns tick_ns < figures
  note "$1_us" "$(calc "$median_ns / 1000")"
  note "$1_tick_us" "$(calc "${tick_ns:-0} / 1000")"
}

# time_under_ours METHOD OPTION...: also notes METHOD_flawed, the share that was lost or is not whole. Those
# may have cost less.
time_under_ours() {
  rm -f ours.stashprof
  time_under "$1" stashprof-cli record --engine perf -o ours.stashprof --unwind "$@" --
  note "$1_flawed" "$(stashprof-cli report ours.stashprof --json |
    jq '.trust | .lost_percent + .broken_percent + .stackless_percent')"
}

check_flaws() {
  show "  --unwind dwarf: lost or not whole" "$(each dwarf_flawed)" %
  check "  --unwind kernel: lost or not whole, %" "$(each kernel_flawed)" '<=' 5
}

# compare_samples FRAMES TARGET
compare_samples() {
  local perf=(perf record -q -N -e cpu-clock -F "$rate_hz" -o perf.data)
  mode=(gaps "$(milliseconds 1)" "$1")
  for _ in $(rounds 7); do
    time_under control "${perf[@]}" --
    time_under perf "${perf[@]}" -g --
    time_under_ours kernel -F $rate_hz
    time_under_ours dwarf -F $rate_hz
  done
  echo "A sample, $1 frames down"
  show "  a bare tick" "$(each kernel_tick_us)" us
  show "  the control, perf record with no stack, adds" "$(each control_us)" us
  show "  perf record -g adds" "$(each 'perf_us - control_us')" us
  show "  --unwind dwarf adds" "$(each 'dwarf_us - control_us')" us
  show "  --unwind kernel adds" "$(each 'kernel_us - control_us')" us
  show "  --unwind dwarf, of what perf adds" "$(each '(dwarf_us - control_us) / (perf_us - control_us)')"
  check "  --unwind kernel, of what perf adds" "$(each '(kernel_us - control_us) / (perf_us - control_us)')" '<=' "$2"
  check_flaws
}

compare_reads() {
  mode=(reads "$(milliseconds 1)")
  for _ in $(rounds 7); do
    time_under bare
    time_under_ours kernel -e io
    time_under_ours dwarf -e io
  done
  echo "A read() of 64 bytes under -e io"
  show "  the call alone" "$(each bare_us)" us
  show "  --unwind dwarf adds" "$(each 'dwarf_us - bare_us')" us
  show "  --unwind kernel adds" "$(each 'kernel_us - bare_us')" us
  check "  --unwind kernel, of what dwarf adds" "$(each '(kernel_us - bare_us) / (dwarf_us - bare_us)')" '<=' 0.25
  check_flaws
}

for row in "${rows[@]}"; do
  forget
  case $row in
    20-frames) compare_samples 20 1 ;;
    100-frames) compare_samples 100 0.4 ;;
    io) compare_reads ;;
  esac
done
finish
