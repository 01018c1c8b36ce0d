#!/bin/bash
# Whether a ring holds memory and descriptors flat while thousands of short-lived processes come and go,
# half of them running a binary that no other has run. RING_SECONDS shortens the 10 minutes.
# shellcheck source=tests/bench/lib.sh
. "$(dirname "$0")/lib.sh"
need stashprof-cli cc jq perl
seconds=${RING_SECONDS:-600}
cd "$scratch"

cat > brief.c << 'END'
#include <time.h>
int main (void) { while (clock () < CLOCKS_PER_SEC / 400) for (volatile int i = 0; i < 10000; i++); }
END
cc -O1 -g -Wl,--build-id=0x"$(printf STASHPROF-BUILD-ID-0 | od -An -tx1 | tr -d ' \n')" brief.c -o brief

# Each copy gets a path and a build id of its own, and is deleted some two seconds after it has run.
cat > churn.pl << 'END'
open my $in, '<:raw', 'brief' or die;
my $bytes = do { local $/; <$in> };
for (my $n = 0; !-e 'stop'; $n++) {
  (my $copy = $bytes) =~ s/STASHPROF-BUILD-ID-0/sprintf '%020d', $n/e or die;
  open my $out, '>:raw', "brief-$n" or die;
  print $out $copy;
  close $out;
  chmod 0700, "brief-$n";
  system("./brief-$n") == 0 && system('./brief') == 0 or die;
  unlink 'brief-' . ($n - 20);
  select undef, undef, undef, 0.1;
  $count = 2 * ($n + 1);
}
print "$count\n";
END

stashprof-cli record --ring 128K -o ring.stashprof -- perl churn.pl > n-processes 2> log &
recorder=$!

# Both figures rise and fall with each piece, so each fifth of the run is known by its highest.
start=$SECONDS
for fifth in 1 2 3 4 5; do
  most_kb[fifth]=0
  most_fds[fifth]=0
  while ((SECONDS - start < seconds * fifth / 5)); do
    sleep 0.5
    kb=$(awk '/^VmRSS/ { print $2 }' "/proc/$recorder/status") || { cat log >&2; exit 1; }
    fds=("/proc/$recorder/fd/"*)
    most_kb[fifth]=$((kb > most_kb[fifth] ? kb : most_kb[fifth]))
    most_fds[fifth]=$((${#fds[@]} > most_fds[fifth] ? ${#fds[@]} : most_fds[fifth]))
  done
  show "up to $((seconds * fifth / 5)) s: most memory" "$(calc "${most_kb[fifth]} / 1024")" MiB
  show "up to $((seconds * fifth / 5)) s: most descriptors" "${most_fds[fifth]}"
done
touch stop
wait "$recorder"

show "processes" "$(< n-processes)"
show "seconds in the ring" "$(stashprof-cli info ring.stashprof --json | jq .duration)"
check "size of the dump, KiB" "$(calc "$(stat -c %s ring.stashprof) / 1024")" '<=' 128
check "share of the deleted binaries' samples that have a name" \
  "$(stashprof-cli report ring.stashprof --json | jq '[.functions[] | select(.module // "" | startswith("brief-"))] |
     (map(select(.name | contains("+0x") | not).self) | add) / (map(.self) | add)')" '>=' 0.99
check "memory, last fifth over second" "$(calc "${most_kb[5]} / ${most_kb[2]}")" '<=' 1.05
check "descriptors, last fifth over second" "$(calc "${most_fds[5]} / ${most_fds[2]}")" '<=' 1.1
finish
