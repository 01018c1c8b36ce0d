#include "tests/support/ordinary-user.h"

#include <netinet/in.h>
#include <unistd.h>

enum
{
  FIRST_UID = 40000,
  N_UIDS = 20000,
};

/* `command` prints what the file is to hold. */
static void
replace_system_file (const char *path, const char *mode, const char *command)
{
  shell_output ("copy=/run/copies/$(basename %s); { %s; } > $copy && chmod %s $copy && mount --bind $copy %s",
                path, command, mode, path);
}

void
user_prepare (void)
{
  int uid = FIRST_UID + getpid () % N_UIDS;

  require_private_mounts ();
  require_program ("sudo");
  require_program ("openssl");
  while (run_shell ("pgrep -U %d || getent passwd %d || getent group %d %d | grep .", uid, uid, uid, uid + 1)
             .status == 0)
    uid++;
  shell_output ("mount -t tmpfs -o mode=755 none /run && mkdir /run/copies bin tracing && "
                "mount -t tracefs none tracing");
  replace_system_file (
      "/etc/passwd", "644",
      textf ("cat /etc/passwd; echo sshd:x:65534:65534::/:/bin/false; echo tester:x:%d:%d::$PWD:/bin/sh", uid,
             uid));
  replace_system_file ("/etc/group", "644",
                       textf ("cat /etc/group; echo tester:x:%d:; echo testing:x:%d:tester", uid, uid + 1));
  replace_system_file ("/etc/shadow", "600",
                       "echo 'root:*:19000::::::'; echo tester:$(openssl passwd -6 " USER_PASSWORD
                       "):19000::::::");
  replace_system_file ("/etc/sudoers", "440",
                       "echo 'Defaults !fqdn'; echo 'tester ALL = NOPASSWD: SETENV: ALL'");
  shell_output ("cd '%s' && cp stashprof-cli stashprof-recorder tests/workloads/split $OLDPWD/bin && "
                "{ [ ! -f stashprof ] || cp stashprof $OLDPWD/bin; } && cd $OLDPWD && chmod -R a+rX bin && "
                "chown tester: .",
                built_path ("."));
  g_setenv ("PATH", textf ("%s/bin:%s", g_getenv ("PWD"), g_getenv ("PATH")), TRUE);
}

void
polkit_start (const char *answer)
{
  require_program ("pkexec");
  require_program ("dbus-daemon");
  shell_output (
      "mkdir /run/dbus /run/rules /run/actions && mount --bind /run/rules /etc/polkit-1/rules.d && "
      "cp /usr/share/polkit-1/actions/org.freedesktop.policykit.policy /run/actions && "
      "sed \"s|>[^<]*/stashprof-recorder<|>$PWD/bin/stashprof-recorder<|\" '%s' > /run/actions/our.policy && "
      "mount --bind /run/actions /usr/share/polkit-1/actions",
      built_path ("helper/org.stashprof.policy"));
  write_file (
      "/run/rules/00-test.rules",
      textf ("polkit.addAdminRule (function () { return ['unix-user:tester']; });\n"
             "polkit.addRule (function (action) {\n"
             "  return action.id == 'org.stashprof.record' ? polkit.Result.%s : polkit.Result.NO; });\n",
             answer));
  g_unsetenv ("DBUS_SYSTEM_BUS_ADDRESS");
  start_shell ("dbus-daemon --system --nofork --nopidfile --nosyslog 2>/run/bus.log");

  /* The bus starts polkitd when it is first asked for. */
  wait_for_shell ("test -S /run/dbus/system_bus_socket");
  assert_contains (shell_output ("pkaction"), "org.stashprof.record");
}

static int
find_free_port (void)
{
  struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl (INADDR_LOOPBACK) };
  socklen_t size = sizeof address;
  const int fd = socket (AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

  ck_assert (bind (fd, (struct sockaddr *) &address, size) == 0 &&
             getsockname (fd, (struct sockaddr *) &address, &size) == 0);
  close (fd);
  return ntohs (address.sin_port);
}

const char *
sshd_start (void)
{
  const char *home = g_getenv ("PWD");
  const int port = find_free_port ();

  require_program ("ssh");
  require_program ("apt-get");
  shell_output ("mkdir /run/sshd /run/keys there && cd /run/keys && ssh-keygen -qt ed25519 -N '' -f host && "
                "ssh-keygen -qt ed25519 -N '' -f user && echo \"[127.0.0.1]:%d $(cat host.pub)\" > known",
                port);
  write_file (
      "/run/keys/config",
      textf ("ListenAddress 127.0.0.1:%d\nHostKey /run/keys/host\nAuthorizedKeysFile /run/keys/user.pub\n"
             "StrictModes no\nUsePAM no\nPasswordAuthentication no\nPermitUserRC no\n"
             "PidFile /run/keys/pid\nSetEnv HOME=%s PATH=%s/there:%s/bin:/usr/bin:/bin\n",
             port, home, home, home));
  start_shell (
      textf ("unshare -mu sh -c 'mount -t tmpfs none there && mv bin/split there && hostname far-away && "
             "exec %s/usr/sbin/sshd -D -f /run/keys/config -E /run/keys/log'",
             shell_output ("'%s' openssh-server", source_path ("scripts/unpack-package"))));
  wait_for_shell ("test -s /run/keys/pid");
  return textf (
      "ssh -n -F none -i /run/keys/user -o BatchMode=yes -o IdentitiesOnly=yes -o IdentityAgent=none "
      "-o KexAlgorithms=curve25519-sha256 -o UserKnownHostsFile=/run/keys/known -p %d root@127.0.0.1",
      port);
}

void
wait_until_untraced (const char *recorder_pid)
{
  wait_for_shell (textf ("! ls tracing/instances | grep '^stashprof-%s-'", recorder_pid));
}
