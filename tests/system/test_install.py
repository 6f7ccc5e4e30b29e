"""make install, and that the man page and both completions agree with the program's help."""

import os
import re
import shutil
import unittest

from harness import BUILD, DSTOP, ROOT, wait_for
from installing import InstallCase

PACKAGING = ROOT / "packaging"


class Install(InstallCase):
    def make(self, goal):
        self.run_ok("make", "-C", ROOT, goal, f"B={BUILD}", f"--old-file={DSTOP}",
                    f"DESTDIR={self.tmp}/a stage", "PREFIX=/opt/x")
        prefix = self.tmp / "a stage/opt/x"
        return prefix, sorted(str(path.relative_to(prefix)) for path in prefix.rglob("*")
                              if path.is_file())

    def test_install_and_uninstall(self):
        prefix, files = self.make("install")
        self.assertEqual(files, ["bin/dstop", "share/bash-completion/completions/dstop",
                                 "share/man/man1/dstop.1", "share/zsh/site-functions/_dstop"])
        self.assert_records_and_opens(prefix / "bin/dstop")
        self.assertEqual(self.make("uninstall")[1], [])


class Agreement(InstallCase):
    def setUp(self):
        super().setUp()
        commands = sorted(path.stem for path in (ROOT / "tui/commands").glob("*.c"))
        self.help = {name: self.run_ok(DSTOP, name, "--help") for name in commands}
        self.options = {name: sorted(re.findall(r"^ +(?:-., )?(--\S+)", text, re.M))
                        for name, text in self.help.items()}

    def test_every_option_in_the_table_is_in_some_help(self):
        table = re.findall(r'^    \{"([a-z-]+)", ', (ROOT / "tui/cli/options.c").read_text(), re.M)
        self.assertEqual({f"--{name}" for name in table},
                         {option for options in self.options.values() for option in options})

    def test_man_page(self):
        page = self.run_ok(PACKAGING / "make-manual", DSTOP)
        sections = re.split(r'^\.SS "dstop (\w+)', page.split("\n.SH EXIT")[0], flags=re.M)
        found = {name: sorted(["--help", *re.findall(r"^\\fB(?:-., )?(--[a-z-]+)",
                                                     text.replace("\\-", "-"), re.M)])
                 for name, text in zip(sections[1::2], sections[2::2])}
        self.assertEqual(found, self.options)
        (self.tmp / "dstop.1").write_text(page)
        warnings = self.run_ok("sh", "-c", "groff -man -Tutf8 -ww -z dstop.1 2>&1", cwd=self.tmp)
        self.assertEqual(warnings, "")

    def bash(self, *words):
        script = ('. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
                  '_dstop "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"')
        return sorted(self.run_ok("bash", "-c", script, PACKAGING / "dstop.bash", DSTOP,
                                  *words, cwd=self.tmp).split())

    def test_bash(self):
        self.assertEqual(self.bash(""), list(self.options))
        for command, options in self.options.items():
            self.assertEqual(self.bash(command, "--"), options)
        self.assertEqual(self.bash("--"), self.options["live"])
        self.assertIn(str(os.getpid()), self.bash("record", "-p", ""))
        self.assertIn(str(os.getpid()), self.bash("record", "--pid", ""))
        self.assertIn("sleep", self.bash("record", "--", "slee"))
        self.assertEqual(self.bash("record", "-d", ""), [])
        (self.tmp / "demo.db").touch()
        self.assertEqual(self.bash("d"), ["demo.db", "diff", "doctor"])
        self.assertEqual(self.bash("demo.db", "--"), self.options["open"])
        self.assertEqual(self.bash("report", "--expect-rate", "-"), [])

    @unittest.skipUnless(shutil.which("zsh"), "needs zsh")
    def test_zsh(self):
        shutil.copy(PACKAGING / "dstop.zsh", self.tmp / "_dstop")
        (self.tmp / ".zshrc").write_text(
            f"path=({BUILD} $path); fpath=({self.tmp} $fpath); PS1='ready> '\n"
            "autoload -U compinit; compinit -u -D; bindkey -e\n")
        tmux = ["tmux", "-S", self.tmp / "socket", "-f", "/dev/null"]
        self.run_ok(*tmux, "new", "-d", "-x", 200, "-y", 80, "env", f"ZDOTDIR={self.tmp}", "zsh",
                    "-d")
        self.addCleanup(self.run_ok, *tmux, "kill-server")

        def screen():
            return self.run_ok(*tmux, "capture-pane", "-p")

        def offers(line, pattern, expected):
            self.run_ok(*tmux, "send-keys", "C-u", "C-l", line, "C-d")
            wait_for(lambda: line.strip() + "\n" in screen()
                     and sorted(re.findall(pattern, screen(), re.M)) == expected, screen)

        wait_for(lambda: "ready>" in screen(), screen)
        offers("dstop ", r"^(\w+) +-- ", list(self.options))
        (self.tmp / "some.db").touch()
        offers(f"dstop {self.tmp}/so", r"(some\.db|socket)", ["socket", "some.db"])
        for command, options in self.options.items():
            if len(options) > 1:
                offers(f"dstop {command} --", r"^(--[a-z-]+) ", options)
