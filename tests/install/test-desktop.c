/* What a desktop, man and bash are told, judged by their own tools. */
#include "tests/support/testing.h"

#define EACH_COMMAND                                                                                         \
  "for c in $(stashprof-cli --help | sed -n '/^Commands:/,/^$/s/^  \\([a-z]*\\) .*/\\1/p'); do "
#define LONG_OPTIONS "sed -n 's/^  \\(-., \\)\\{0,1\\}\\(--[a-z-]*\\).*/\\2/p'"

START_TEST (the_desktop_file_is_valid)
{
  require_program ("desktop-file-validate");
  ck_assert_str_eq (shell_output ("desktop-file-validate '%s' 2>&1", source_path ("data/stashprof.desktop")),
                    "");
}
END_TEST

/* Only the owner can give the project a home page. */
START_TEST (the_appstream_data_is_valid_and_has_this_version)
{
  const char *path = source_path ("data/org.stashprof.Stashprof.metainfo.xml");

  require_program ("appstreamcli");
  const char *report = run_shell ("appstreamcli validate --no-net --no-color '%s' 2>&1", path).out;
  assert_contains (report, "Validation");
  write_file ("report", report);
  ck_assert_str_eq (run_shell ("grep '^[EW]:' report | grep -v url-homepage-missing").out, "");
  assert_contains (shell_output ("cat '%s'", path), "<release version=\"" PACKAGE_VERSION "\"");
}
END_TEST

START_TEST (a_profile_is_known_by_its_name_and_by_its_content)
{
  require_program ("update-mime-database");
  require_program ("gio");
  shell_output ("mkdir -p share/mime/packages && cp '%s' share/mime/packages",
                source_path ("data/stashprof.xml"));
  ck_assert_str_eq (shell_output ("XDG_DATA_DIRS=$PWD/share update-mime-database $PWD/share/mime 2>&1"), "");
  shell_output ("cp '%s' nameless; echo text > a.stashprof", source_path ("tests/data/version-1.stashprof"));
  ck_assert_str_eq (shell_output ("XDG_DATA_DIRS=$PWD/share gio info -a standard::content-type nameless "
                                  "a.stashprof | grep -c 'content-type: application/x-stashprof$'"),
                    "2");
}
END_TEST

static void
render_man_page (const char *program)
{
  require_program ("groff");
  const Outcome rendered = run_shell ("groff -man -ww -Tascii -P-cbou -rLL=400n '%s' > page",
                                      source_path (textf ("data/%s.1", program)));
  ck_assert_int_eq (rendered.status, 0);
  ck_assert_str_eq (rendered.err, "");
}

START_TEST (the_man_page_has_every_command_and_option)
{
  render_man_page ("stashprof-cli");
  shell_output (EACH_COMMAND "echo \"stashprof-cli $c\"; stashprof-cli $c --help | " LONG_OPTIONS
                             "; done > words");
  assert_contains (shell_output ("cat words"), "\n--tracing-dir\n");
  ck_assert_str_eq (shell_output ("sort -u words | while read w; do grep -qwe \"$w\" page || echo $w; done"),
                    "");

  render_man_page ("stashprof");
  assert_contains (shell_output ("cat page"), "stashprof-cli(1)");
}
END_TEST

START_TEST (each_command_gives_examples_in_its_help)
{
  ck_assert_str_eq (shell_output (EACH_COMMAND "stashprof-cli $c --help | sed -n '/^Examples:/,$p' | "
                                               "grep -q \"stashprof-cli $c\" || echo $c; done"),
                    "");
  assert_contains (shell_output ("stashprof --help"), "Examples:");
  ck_assert_str_eq (shell_output ("stashprof --version; stashprof-cli --version"),
                    "stashprof " PACKAGE_VERSION "\nstashprof-cli " PACKAGE_VERSION);
}
END_TEST

/* What bash offers at the end of `line`. */
static const char *
complete (const char *line)
{
  if (!g_file_test ("/usr/share/bash-completion/bash_completion", G_FILE_TEST_EXISTS))
    skip_test ("bash-completion is not installed");
  write_file ("complete", ". /usr/share/bash-completion/bash_completion; . \"$1\"\n"
                          "COMP_LINE=$2 COMP_POINT=${#2} COMP_WORDS=($2)\n"
                          "COMP_CWORD=$((${#COMP_WORDS[@]} - 1))\n"
                          "_stashprof \"${COMP_WORDS[0]}\"; echo \"${COMPREPLY[@]}\"\n");
  return shell_output ("bash complete '%s' '%s'", source_path ("data/completions/stashprof"), line);
}

START_TEST (bash_completes_commands_options_and_values)
{
  ck_assert_str_eq (complete ("stashprof-cli re"), "record report");
  ck_assert_str_eq (complete ("stashprof-cli report --tr"), "--tree");
  ck_assert_str_eq (complete ("stashprof-cli record --engine f"), "ftrace");
  ck_assert_str_eq (complete ("stashprof-cli record -e cpu,wa"), "cpu,wait");
  ck_assert_str_eq (complete ("stashprof-cli convert a --to pp"), "pprof");
  ck_assert_str_eq (complete ("stashprof --unw"), "--unwind");
}
END_TEST
