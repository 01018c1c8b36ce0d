#!/bin/bash
# Keeps headless Chromium, a JVM and Python busy at once, for as many seconds as the argument says.
# It leaves files in the present directory.
set -eu
here=$(cd "$(dirname "$0")" && pwd)

options=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
  --disable-component-update --disable-sync '--host-resolver-rules=MAP * ~NOTFOUND'
  --user-data-dir="$(mktemp -d -p .)")
# Chromium does not start as root with its sandbox.
[ "$(id -u)" != 0 ] || options+=(--no-sandbox)

timeout -k 5 "$1" chromium "${options[@]}" "file://$here/busy.html" &
timeout -k 5 "$1" java -Xmx256m "$here/Busy.java" &
timeout -k 5 "$1" /usr/bin/python3 "$here/busy.py" "$1" &
wait
