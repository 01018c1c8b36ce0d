# shellcheck shell=sh
# Runs in the guest: two ordinary users ask polkit for the whole system, which a rule grants to one.

recorder=$(readlink /guest/bin/stashprof-recorder)
mkdir -p /etc/pam.d /etc/polkit-1/rules.d /usr/share/polkit-1/actions /run/dbus /var
ln -s /run /var/run
chmod 755 /
printf '%s:x:%s:%s::/:/bin/sh\n' root 0 0 polkitd 9 9 trusted 1000 1000 other 1001 1001 > /etc/passwd
echo /bin/sh > /etc/shells
echo "session required $(readlink /guest/bin/pam_permit.so)" > /etc/pam.d/polkit-1
sed "s|>[^<]*/stashprof-recorder<|>$recorder<|" /guest/bin/org.stashprof.policy \
  > /usr/share/polkit-1/actions/org.stashprof.policy
echo 'polkit.addRule (function (action, subject) {
  if (action.id == "org.stashprof.record" && subject.user == "trusted") return polkit.Result.YES; });' \
  > /etc/polkit-1/rules.d/test.rules
echo '<busconfig><type>system</type><listen>unix:path=/run/dbus/system_bus_socket</listen>
  <policy context="default"><allow user="*"/><allow own="*"/><allow send_destination="*"/>
  <allow receive_sender="*"/></policy></busconfig>' > /etc/bus.conf

# Whoever runs the tests need not be root, and then cannot copy this bit.
chmod u+s /guest/bin/pkexec
dbus-daemon --config-file=/etc/bus.conf --fork
polkitd > /tmp/polkitd.log 2>&1 &
await "grep -q 'Acquired the name' /tmp/polkitd.log || ! kill -0 $!"
kill -0 $! || { cat /tmp/polkitd.log >&2 && exit 1; }

# pkexec asks on behalf of its parent, so a shell of the user's must stay.
ask="/guest/bin/pkexec --disable-internal-agent $recorder --frequency=250; exit"
su trusted -c "$recorder" > /dev/null 2> alone || true
su other -c "$ask" > /dev/null 2> refused || true

# The first bytes of the stream show that the recorder is sampling.
# shellcheck disable=SC2094
{ await '[ -s all.stashprof ] || [ -e failed ]'; split 1000; dd if=/dev/zero of=/dev/null bs=1M count=100; echo stop; } |
  { su trusted -c "$ask" > all.stashprof || touch failed; }
