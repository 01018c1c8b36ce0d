#!/bin/bash
# A developer's machine: a C++ compiler, CPython, Go's formatter, Node and an archiver take turns, in two
# lanes, until together they have used as many seconds of CPU time as the argument says.
# Go, Node and the kernel keep frame pointers. Debian's builds of the others do not.
set -eu
PATH=/usr/local/bin:/usr/bin:$PATH
here=$(dirname "$0")
lane_ticks=$(($1 * $(getconf CLK_TCK) / 2))

run_program() {
  case $(($1 % 5)) in
    0) c++ -c "$here/busy.cc" -o /dev/null ;;
    1) /usr/bin/python3 "$here/busy.py" 1 ;;
    2) gofmt -l "$(go env GOROOT)"/src/{net,text,encoding}/ ;;
    3) node "$here/busy.js" 1 ;;
    4) tar -C /usr/include -c . | zstd -1 ;;
  esac
}

run_lane() {
  local turn=$1 status
  while read -ra status < "/proc/$BASHPID/stat" && ((status[15] + status[16] < lane_ticks)); do
    run_program $((turn++)) > /dev/null
  done
}

run_lane 0 &
run_lane 2
wait $!
