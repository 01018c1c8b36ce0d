# shellcheck shell=bash disable=SC2154,SC2034
# The recordings of real programs that benchmarks share. Source it after lib.sh.

need stashprof-cli perf /usr/bin/python3 c++ node
workloads=$(cd "$(dirname "${BASH_SOURCE[0]}")/workloads" && pwd)
a_third=$(calc '1 / 3')

# Files, made once

record_file() {
  perf record -q --no-buildid-cache -e cpu-clock -o "${*: -1}" "${@:1:$#-1}"
}

# need_recording NAME: makes $inputs/NAME.data. A second of CPU time gives 20,000 call chains.
need_recording() {
  need gofmt go zstd call-paths
  case $1 in
    mix) input mix.data record_file -F 20000 -g -- "$workloads/mix.sh" 20 ;;
    mix-10x) input mix-10x.data record_file -F 20000 -g -- "$workloads/mix.sh" 200 ;;
    paths) input paths.data record_file -F 20000 -g -- sh -c 'call-paths 10000 & call-paths 10000; wait' ;;
    dumps) input dumps.data record_file -F 2000 --call-graph dwarf -m 1024 -- "$workloads/mix.sh" 15 ;;
    deep-dumps) input deep-dumps.data record_file -F 1000 --call-graph dwarf,32768 -m 2048 -- "$workloads/mix.sh" 15 ;;
    *) echo "$0: no recording is called $1" >&2; exit 2 ;;
  esac
}

# read_count KEY FILE: prints one of the counts of `info --json`.
read_count() {
  stashprof-cli info "$2" --json 2> /dev/null | jq -e ".$1"
}

# Live runs, in the present directory

# choose_workload python|c++|node SECONDS: sets the command that the functions below run.
choose_workload() {
  case $1 in
    python) workload=(/usr/bin/python3 "$workloads/busy.py" "$2") ;;
    c++) input busy c++ -O2 -pthread "$workloads/busy.cc" -o; workload=("$inputs/busy" "$2") ;;
    node) workload=(node --perf-basic-prof --no-logfile-per-isolate "$workloads/busy.js" "$2") ;;
    *) echo "$0: no workload is called $1" >&2; exit 2 ;;
  esac
}

# run_workload NAME [RECORDER...]: notes NAME_workload_s, its CPU time, and NAME_pace, its work in a second.
run_workload() {
  local workload_s pace jit_pid
  measure_as "$1_record" "${@:2}" "${workload[@]}" > workload-figures
  read -r workload_s pace jit_pid < workload-figures
  note "$1_workload_s" "$workload_s"
  note "$1_pace" "$pace"
  recorder_s=$(calc "$cpu_s - $workload_s")
  [ -z "$jit_pid" ] || leftovers+=("/tmp/perf-$jit_pid.map")
}

# These two note NAME_own_s too: the CPU time of recording and reporting, less the workload's. What the kernel
# spends on taking a sample falls on the workload, with either profiler.
# perf is spared the slowest parts of its report: inlined frames, and printing the call graphs.

# profile_with_perf HZ: leaves perf.data.
profile_with_perf() {
  rm -f perf.data
  run_workload perf perf record -q -N -F "$1" --call-graph dwarf -o perf.data --
  measure_as perf_report perf report -i perf.data --stdio --no-inline -g none > /dev/null
  note perf_own_s "$(calc "$recorder_s + $cpu_s")"
}

# profile_with_stashprof HZ: leaves ours.stashprof.
profile_with_stashprof() {
  rm -f ours.stashprof
  run_workload our stashprof-cli record --engine perf -F "$1" -o ours.stashprof --
  measure_as our_report stashprof-cli report ours.stashprof > /dev/null
  note our_own_s "$(calc "$recorder_s + $cpu_s")"
}
