"""dstop open, driven in tmux. DSTOP_NEW_SCREENS=1 writes the golden screens anew."""

import json
import os
import re
import signal

import orin_capture
from foreign import event, kernel, kineto
from harness import BUILD, ROOT, SANITIZED, Case, wait_for
from pane import NO_LEAK_CHECK, alive, open_pane

GOLDEN = ROOT / "tests" / "fixtures" / "screens"
CLICK, DRAG, WHEEL_UP = 0, 32, 64


def pipeline(first="detector", frames=40):
    """Each frame lasts 10 ms, with a kernel from 1 to 4 and one from 5 to 8. Frame 7's is longer."""
    events = []
    for frame in range(frames):
        at = 1_000_000 + frame * 10_000
        events.append(event("user_annotation", f"frame {frame}", at, 9000))
        for model, (name, work) in enumerate([(first, "conv"), ("classifier", "gemm")]):
            start, number = at + 700 + model * 4000, frame * 4 + model * 2 + 1
            length = 3500 if (frame, work) == (7, "gemm") else 3000
            events += [
                event("user_annotation", name, start, length + 450),
                event("cuda_runtime", "cudaLaunchKernel", start + 100, 100, correlation=number),
                kernel(start + 300, length, number, work, 13 + model),
                event("cuda_runtime", "cudaDeviceSynchronize", start + 250, length + 100,
                      correlation=number + 1)]
    return kineto(events)


def steady_part(screen):
    """Without the verdict's wording, and the empty rows whose number goes with its length."""
    screen = re.sub(r"(?s)\n.*?\n(?= all \d)", "\n", screen, count=1)
    return "".join(line.rstrip() + "\n" for line in screen.splitlines() if line.strip(" │|"))


class Viewing(Case):
    def setUp(self):
        super().setUp()
        self.file = self.tmp / "two.json"
        self.file.write_text(pipeline())

    def view(self, *options, **more):
        pane = open_pane(self, SANITIZED, "open", self.file, *options, **more)
        pane.expect(r"(?s)UNCONTENDED.*q Quit")
        return pane

    def expect_as_shown(self, pane, *options, size="120x36"):
        """What ncurses drew is, cell for cell, what `dstop show` prints."""
        shown = self.dstop("show", self.file, "--size", size, *options,
                           env={**os.environ, "LC_ALL": "C.UTF-8", "NO_COLOR": "1"}).stdout
        wait_for(lambda: pane.screen() == shown, lambda: f"{shown}\nin place of:\n{pane.screen()}")
        return shown


class Keys(Viewing):
    def test_golden_screens(self):
        for name, size, keys, options in [
                ("timeline-120x36", (120, 36), "1", []), ("timeline-80x24", (80, 24), "1", []),
                ("ascii-80x24", (80, 24), "1", ["--ascii"]), ("all-80x24", (80, 24), "0", []),
                ("top-80x24", (80, 24), "04", []), ("help-120x36", (120, 36), "?", [])]:
            with self.subTest(name):
                pane = self.view(*options, size=size, NO_COLOR="1")
                pane.type(keys)
                screen = steady_part(self.expect_as_shown(pane, "--keys", keys, *options,
                                                          size="%dx%d" % size))
                if os.environ.get("DSTOP_NEW_SCREENS"):
                    (GOLDEN / f"{name}.txt").write_text(screen)
                self.assertEqual(screen, (GOLDEN / f"{name}.txt").read_text())

    def test_a_real_recording_of_python_threads(self):
        """Two threads of one process share the GIL, between a camera and an upload."""
        self.file = ROOT / "tests" / "fixtures" / "workers.db"
        pane = open_pane(self, SANITIZED, "open", self.file, size=(80, 24), NO_COLOR="1")
        pane.expect(r"(?s)GIL .*share the GIL.*GIL held.*from suppress_boxes, workers.py:\d+")
        pane.type("0")
        screen = steady_part(self.expect_as_shown(pane, "--keys", "0", size="80x24"))
        if os.environ.get("DSTOP_NEW_SCREENS"):
            (GOLDEN / "threads-80x24.txt").write_text(screen)
        self.assertEqual(screen, (GOLDEN / "threads-80x24.txt").read_text())
        pane.type("u")
        pane.expect(r"detector \d+ woke classifier|classifier \d+ woke detector")
        pane.type("4")
        pane.expect(r"(?s)Sampled sites.*suppress_boxes +workers.py:20")

    def test_golden_screens_of_the_hardware(self):
        for name, kernels, size, keys, options in [
                ("hardware-80x24", True, (80, 24), "1", []), ("hardware-120x36", True, (120, 36), "0", []),
                ("outside-ascii-80x24", False, (80, 24), "0", ["--ascii"])]:
            with self.subTest(name):
                self.file = orin_capture.pipeline(kernels).write(self.tmp / "orin.db")
                pane = open_pane(self, SANITIZED, "open", self.file, *options, size=size, NO_COLOR="1")
                pane.expect(r"(?s)SMs active.*q Quit")
                pane.type(keys)
                screen = steady_part(self.expect_as_shown(pane, "--keys", keys, *options, size="%dx%d" % size))
                if os.environ.get("DSTOP_NEW_SCREENS"):
                    (GOLDEN / f"{name}.txt").write_text(screen)
                self.assertEqual(screen, (GOLDEN / f"{name}.txt").read_text())

    def test_search_jumps_and_the_way_back(self):
        pane = self.view()
        pane.type("/frame 7\r")
        pane.expect(r"range frame 7 .*\n length 9\.00 ms +at 0\.070000 s +GPU time 6\.50 ms")
        pane.type("]")
        pane.expect(r"kernel conv .*\n length 3\.00 ms +at 0\.071000 s +queued 100 µs")
        pane.press("Enter")
        pane.expect(r"(?s)grid +2×3×4.*block +32×1×1.*from +.*frame 7 › detector")
        pane.type("q[")
        pane.expect("call cudaLaunchKernel")
        pane.press("BSpace", "b")
        pane.expect("range frame 7 ")
        pane.type("i")
        pane.expect(r"idle gap.*\n length 2\.50 ms +at 0\.078500 s")
        pane.type("/gemm\rnnN")
        pane.expect(r"kernel gemm .*\n length 3\.00 ms +at 0\.095000 s")
        pane.type("/nonesuch\r")
        pane.expect("Nothing is named 'nonesuch'")
        pane.quit()

    def test_a_mark_narrows_top_and_enter_goes_to_the_longest(self):
        pane = self.view()
        pane.type("/frame 6\rm..m")
        pane.expect(r"marked time.*\n length 29\.0 ms +at 0\.060000 s +GPU busy 64%")
        pane.type("4c")
        pane.expect(r"(?s)Kernels in the marked 29\.0 ms.*> kernel gemm +3 +9\.50 ms +3\.00 ms")
        pane.press("Left", "Left")
        pane.expect(r"▾name.*\n> kernel conv")
        pane.press("Down", "Enter")
        pane.expect(r"kernel gemm .*\n length 3\.50 ms +at 0\.075000 s")

    def test_every_view_opens_and_escape_never_quits(self):
        pane = self.view()
        for key, wanted in [("2", "cudaDeviceSynchronize"), ("Tab", r"classifier .* 3\.45 ms"),
                            ("5", r"(?s)by the PyTorch profiler.*GPU 0 +Orin.*not recorded +.*cpu"),
                            ("BTab", "Kernels, copies, calls and ranges"), ("F1", "zoom in, out"),
                            ("q", "Kernels, copies"), ("Escape", "streams at once")]:
            pane.press(key)
            pane.expect(wanted)
        pane.press("Escape", "Escape")
        pane.type("\\classif\r")
        pane.expect("only 'classif'")
        self.assertNotIn("stream 13", pane.settled())
        pane.type("q")
        pane.expect("exit=0")

    def test_the_mouse_selects_marks_zooms_and_turns_views(self):
        pane = self.view()
        lines = pane.settled().splitlines()
        y = next(y for y, line in enumerate(lines) if "stream 14" in line)
        x = lines[y].index("gemm")
        pane.mouse(CLICK, x, y)
        pane.expect("kernel gemm")
        pane.mouse(DRAG, x + 30, y)
        pane.expect(r"marked time.*\n length 9\.9\d ms")
        before = pane.row("stream 14")
        pane.mouse(WHEEL_UP, x, y)
        wait_for(lambda: pane.row("stream 14").count("gemm") < before.count("gemm"), "a zoom")
        pane.mouse(CLICK, lines[0].index("Top"), 0)
        pane.expect("in the marked")
        self.assertEqual(self.view("--no-mouse").state("mouse_any_flag"), "0")

    def test_it_follows_the_size(self):
        pane = self.view(COLUMNS="50", LINES="10")
        for columns, rows in (80, 24), (1, 1), (300, 100), (3, 40), (120, 36):
            pane.resize(columns, rows)
            if columns >= 80:
                pane.expect(r"\A dstop(.*\n){%d} \? Help.{%d}q Quit$" % (rows - 1, columns - 14))
        pane.quit()

    def test_a_large_capture_takes_keys_and_gets_its_verdict(self):
        self.assertEqual(self.start(BUILD / "tests" / "bench" / "make_capture", "large.db", 3e5,
                                    stderr=-3).wait(), 0)
        pane = open_pane(self, SANITIZED, "open", "large.db")
        pane.expect("PARALLEL", 60)
        pane.type("04")
        pane.expect(r"call +cudaLaunchKernel +120,000 ", 60)
        pane.type("1/frame 7499\r")
        pane.expect("range frame 7499 ")
        pane.quit()


class Terminals(Viewing):
    def test_every_way_out_restores_the_terminal(self):
        for way in "q", "C-c", signal.SIGTERM:
            with self.subTest(way):
                pane = open_pane(self, "sh", "-c", f"""stty -g > before
                    sh -c 'echo $$ > dstop.pid; exec {SANITIZED} open two.json'
                    stty -g | cmp before""")
                pane.expect("q Quit")
                flags = "alternate_on", "mouse_any_flag", "cursor_flag"
                self.assertEqual([pane.state(flag) for flag in flags], ["1", "1", "0"])
                if isinstance(way, str):
                    pane.press("w", way)
                else:
                    os.kill(int((self.tmp / "dstop.pid").read_text()), way)
                pane.expect("exit=")
                self.assertEqual(pane.screen().strip(), "exit=0", "nothing is left, or typed")
                self.assertEqual([pane.state(flag) for flag in flags], ["0", "0", "1"])

    def test_it_is_suspended_and_comes_back(self):
        pane = open_pane(self, "bash", "--norc", "-i", HISTFILE="/dev/null")
        pane.type(f"{SANITIZED} open two.json\r")
        pane.expect("q Quit")
        pane.press("C-z")
        pane.expect("Stopped")
        self.assertEqual(pane.state("mouse_any_flag"), "0")
        pane.type("fg; exit\r")
        pane.expect("q Quit")
        pane.type("4")
        pane.expect("median")
        pane.quit()

    def test_it_ends_with_its_terminal_even_if_hangups_are_ignored(self):
        pane = open_pane(self, "sh", "-c",
                         f"{NO_LEAK_CHECK} trap '' HUP; exec {SANITIZED} open two.json")
        pane.expect("q Quit")
        pane.hang_up()
        wait_for(lambda: not alive(pane.pid), "dstop to end")

    def test_kinds_of_terminal_and_locale(self):
        unset = {"LC_ALL": None, "LC_CTYPE": None}
        for variables, options in [
                ({"TERM": "xterm-kitty"}, []), ({"TERM": "screen"}, []), ({"TERM": "vt100"}, []),
                ({"TERM": "xterm-256color"}, []), ({"TERM": None}, []),
                ({**unset, "LANG": "C"}, ["--ascii"]), ({**unset, "LANG": "xx_XX.UTF-8"}, []),
                ({**unset, "LANG": "xx_XX.ISO-8859-1"}, ["--ascii"])]:
            with self.subTest(variables):
                pane = self.view(size=(80, 24), NO_COLOR="1", **variables)
                pane.press("Down", "Right", "w", "4", "1")
                self.expect_as_shown(pane, "--keys", "<Down><Right>w41", *options, size="80x24")
                pane.quit()

    def colors(self, *options, **variables):
        """The numbers of the colours in use: below 16 for a terminal's own eight."""
        pane = self.view(*options, **variables)
        codes = ";".join(re.findall(r"\033\[([\d;]*)m", pane.screen(True)))
        return {int(high or low) for high, low in re.findall(r"[34]8;5;(\d+)|\b[34]([0-7])\b", codes)}

    def test_colours(self):
        dark, light = self.colors(), self.colors("--theme", "light")
        self.assertGreater(max(dark), 15)
        self.assertNotEqual(dark, light)
        self.assertEqual(self.colors(COLORFGBG="0;15"), light)
        self.assertIn(max(self.colors(TERM="screen")), range(1, 8))
        self.assertEqual(self.colors(TERM="vt100"), set())
        self.assertEqual(self.colors(NO_COLOR="1"), set())
        self.assertEqual(self.colors("--no-color"), set())

    def test_hostile_names_are_drawn_as_text(self):
        for name in "\033]2;taken\a\033[2J", "two\nlines\r", "検出器" * 9, "a\u202eb", "x" * 2000:
            with self.subTest(name[:20]):
                self.file.write_text(pipeline(json.dumps(name)[1:-1], 12))
                pane = self.view(NO_COLOR="1")
                for keys in "1", "12", "123", "1234":
                    pane.type(keys[-1])
                    self.assertNotRegex(self.expect_as_shown(pane, "--keys", keys), "[\033\u202e]")
                self.assertNotEqual(pane.state("pane_title"), "taken")
                pane.quit()

    def test_a_bad_file_is_named_after_the_screen_is_given_back(self):
        self.file.write_text('{"traceEvents": [nonsense')
        pane = open_pane(self, SANITIZED, "open", self.file.name)
        pane.expect(r"(?s)\Adstop: .*two\.json.*exit=1")
        self.assertEqual(pane.state("alternate_on"), "0")
