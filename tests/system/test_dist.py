"""The files of make dist and make deb, and an install from a clone. make test-dist runs this."""

import json
import os
import platform
import re
import shutil
import sqlite3
import struct
import unittest
from contextlib import closing

from harness import BUILD, PATIENCE, ROOT, needs_root, wait_for
from installing import InstallCase

MACHINE = platform.machine()
DIST = ROOT / "dist"
PROGRAM = DIST / f"dstop-{MACHINE}"
OLD_PROGRAMS = BUILD.with_name(f"{BUILD.name}-dist-{MACHINE}") / "tests"
OLD_GLIBC = BUILD.with_name(f"{BUILD.name}-roots") / f"dist-{MACHINE}/usr/lib/{MACHINE}-linux-gnu"
ON_OLD_GLIBC = (OLD_GLIBC / "ld-2.31.so", "--library-path", OLD_GLIBC)
GLIBC_FILES = r"lib(c|m|dl|pthread|rt)\.so\.\d|ld-linux-[\w-]+\.so\.\d"
needs_tools = unittest.skipUnless(shutil.which("readelf") and shutil.which("git"),
                                  "needs binutils and git")


@unittest.skipUnless("DSTOP_DIST" in os.environ, "make test-dist runs this")
class Dist(InstallCase):
    def check_needs(self, path):
        text = self.run_ok("readelf", "-W", "--dynamic", "--version-info", "--segments", path)
        for library in re.findall(r"\(NEEDED\).*\[(.*)\]", text):
            self.assertRegex(library, f"^({GLIBC_FILES})$")
        versions = re.findall(r"Name: (\S+) +Flags", text)
        self.assertTrue(versions)
        for version in versions:
            self.assertRegex(version, r"^GLIBC_2\.\d")
            self.assertLessEqual(int(version.split(".")[1]), 31, path)
        self.assertRegex(text, r"GNU_STACK.* RW ")
        return {int(align, 16) for align in re.findall(r"^ +LOAD .* (0x\w+)$", text, re.M)}

    @needs_tools
    def test_both_are_small_hold_their_agent_and_need_only_old_glibc(self):
        for machine, number, page_bytes in (("x86_64", 62, 4096), ("aarch64", 183, 65536)):
            program = DIST / f"dstop-{machine}"
            agent = BUILD.with_name(f"{BUILD.name}-dist-{machine}") / "agent.so"
            content = program.read_bytes()
            self.assertLessEqual(len(content), 8_000_000)
            self.assertEqual(struct.unpack_from("<H", content, 18), (number,))
            self.assertTrue(agent.read_bytes() in content)
            for path in (program, agent):
                self.assertGreaterEqual(min(self.check_needs(path)), page_bytes)

    def test_the_notices_hold_the_terms_of_elfutils(self):
        notices = (DIST / "LICENSES").read_text()
        for words in ("==== libelf1 ====", "link dstop against your own build",
                      "GNU LESSER GENERAL PUBLIC LICENSE", "GNU GENERAL PUBLIC LICENSE"):
            self.assertIn(words, notices)

    @needs_root
    def test_its_elfutils_unwinds_and_finds_lines(self):
        self.assert_records_and_opens(PROGRAM)
        with closing(sqlite3.connect(self.tmp / "capture.db")) as capture:
            self.assertTrue(capture.execute(
                "SELECT count(*) FROM stacks JOIN stack_frames f USING (stack) "
                "WHERE f.depth > 0 AND f.file LIKE '%/examples/%' AND f.line > 0").fetchone()[0])

    def test_alone_and_through_a_link(self):
        shutil.copy(PROGRAM, self.tmp / "copy")
        (self.tmp / "link").symlink_to("copy")
        self.assert_records_and_opens(self.tmp / "link")

    def test_attaches_to_a_pipeline_on_old_glibc(self):
        self.assert_records_and_opens(PROGRAM, demo=(*ON_OLD_GLIBC, OLD_PROGRAMS.parent / "examples" / "demo"))

    def test_runs_on_old_glibc_and_attaches_where_there_is_no_libdl(self):
        target = self.start(*ON_OLD_GLIBC, OLD_PROGRAMS / "attach/plain")
        self.assertEqual(target.stdout.readline(), "ready\n")
        with open(f"/proc/{target.pid}/maps") as maps:
            self.assertNotRegex(maps.read(), "libdl|libpthread")
        self.run_ok(*ON_OLD_GLIBC, PROGRAM, "record", "-p", target.pid, "-d", "0.2", cwd=self.tmp)
        report = json.loads(self.dstop("report", "capture.db", "--json", binary=PROGRAM).stdout)
        self.assertEqual([process["ranges"] for process in report["processes"]], [0])
        target.stdin.close()
        self.assertEqual(target.wait(20 * PATIENCE), 0)

    def test_its_ncurses_finds_the_terminal(self):
        self.assert_records_and_opens(PROGRAM)
        tmux = ["tmux", "-S", self.tmp / "socket", "-f", "/dev/null"]
        self.run_ok(*tmux, "new", "-d", "-c", self.tmp, PROGRAM, "open", "capture.db")
        self.addCleanup(self.run_ok, *tmux, "kill-server")
        wait_for(lambda: "Quit" in self.run_ok(*tmux, "capture-pane", "-p"), "the timeline")

    @needs_root
    def test_deb(self):
        architecture = {"x86_64": "amd64", "aarch64": "arm64"}[MACHINE]
        version = self.run_ok(PROGRAM, "--version").split()[1]
        root = self.tmp / "root"
        (root / "var/lib/dpkg").mkdir(parents=True)
        (root / "var/lib/dpkg/status").write_text(
            "Package: libc6\nStatus: install ok installed\nVersion: 2.31-0ubuntu9\n"
            f"Architecture: {architecture}\nMaintainer: none\nDescription: as JetPack 5 has it\n")
        dpkg = ["dpkg", f"--root={root}", "--log=/dev/null", "--path-include=*"]
        self.run_ok(*dpkg, "--install", DIST / f"dstop_{version}_{architecture}.deb")
        for name in ("man/man1/dstop.1.gz", "bash-completion/completions/dstop",
                     "zsh/vendor-completions/_dstop", "doc/dstop/copyright"):
            self.assertTrue((root / "usr/share" / name).stat().st_size, name)
        self.assert_records_and_opens(root / "usr/bin/dstop")
        self.run_ok(*dpkg, "--purge", "dstop")
        self.assertFalse((root / "usr").exists())

    @needs_tools
    def test_install_from_a_clone(self):
        clone = self.tmp / "clone"
        self.run_ok("git", "clone", "-q", ROOT, clone)
        self.run_ok("make", "-C", clone, "install", f"PREFIX={self.tmp}/prefix")
        shutil.rmtree(clone)
        self.assert_records_and_opens(self.tmp / "prefix/bin/dstop")
