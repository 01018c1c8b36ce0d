#!/bin/bash
# The recorder's memory, with what the kernel holds for it, while Chromium, a JVM and Python run.
#
#   tests/bench/memory.sh [SECONDS] [ROW...]
#
# A row is a method of --unwind.

# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
need stashprof-cli chromium java /usr/bin/python3 jq
desktop=$(cd "$(dirname "$0")/workloads" && pwd)/desktop.sh
choose_rows 'kernel dwarf' "$@"
cd "$scratch"

# read_kb PID: prints the sum, then its parts: the peak resident size so far, the rings, and the eBPF maps and
# programs. Pages of rings and maps that are resident are taken out of the first, so that none counts twice.
read_kb() {
  { cat "/proc/$1/smaps" "/proc/$1/status" "/proc/$1/fdinfo/"* 2> /dev/null || true; } | awk '
    /^[0-9a-f]+-[0-9a-f]+ / { is_ring = /\[perf_event\]/; is_map = /bpf-map/ }
    $1 == "Size:" && is_ring { rings += $2 }
    $1 == "Rss:" && (is_ring || is_map) { shared += $2 }
    $1 == "VmHWM:" { peak = $2 }
    $1 == "memlock:" { locked = $2 / 1024 }
    $1 == "map_id:" || $1 == "prog_id:" { if (locked && !seen[$0]++) bpf += locked; locked = 0 }
    END { printf "%d %d %d %d\n", peak - shared + rings + bpf, peak - shared, rings, bpf }'
}

# measure_memory METHOD
measure_memory() {
  local recorder all_kb resident_kb rings_kb bpf_kb name
  rm -f ours.stashprof
  stashprof-cli record --engine perf --unwind "$1" --as-root -F 1000 -o ours.stashprof -- \
    "$desktop" "${seconds:-30}" > log 2>&1 &
  recorder=$!
  while kill -0 $recorder 2> /dev/null; do
    read_kb $recorder
    sleep 0.05
  done > sizes
  wait $recorder || { cat log >&2; exit 1; }
  for name in chromium java python3; do
    stashprof-cli report ours.stashprof --json | jq -e --arg name $name 'any(.processes[]; .name == $name)' > /dev/null ||
      { cat log >&2; echo "$0: $name has no samples" >&2; exit 1; }
  done
  read -r all_kb resident_kb rings_kb bpf_kb < <(sort -n sizes | tail -n 1)
  note all_kb "$all_kb"
  note resident_kb "$resident_kb"
  note rings_kb "$rings_kb"
  note bpf_kb "$bpf_kb"
}

for row in "${rows[@]}"; do
  forget
  for _ in $(rounds 3); do
    measure_memory "$row"
  done
  echo "Chromium, a JVM and Python for ${seconds:-30} s, --unwind $row"
  show "  resident" "$(each 'resident_kb * 1024 / 1e6')" MB
  show "  rings" "$(each 'rings_kb * 1024 / 1e6')" MB
  show "  eBPF maps and programs" "$(each 'bpf_kb * 1024 / 1e6')" MB
  if [ "$row" = kernel ]; then
    check "  in all, MB" "$(each 'all_kb * 1024 / 1e6')" '<=' 100
  else
    show "  in all" "$(each 'all_kb * 1024 / 1e6')" MB
  fi
done
finish
