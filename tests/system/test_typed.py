"""Command lines as people really type them, each through a real shell."""

import shutil
import subprocess

from examples import example
from harness import SANITIZED, Case


class Typed(Case):
    def setUp(self) -> None:
        super().setUp()
        shutil.copy(example("demo"), self.tmp / "demo.db")

    def sh(self, line: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        return self.dstop("-c", f'PATH="{SANITIZED.parent}:$PATH"; {line}', binary="sh", status=status)

    def assert_same(self, plain: str, *others: str) -> None:
        expected = self.sh(plain).stdout
        for line in others:
            with self.subTest(line):
                self.assertEqual(self.sh(line).stdout, expected)


class Values(Typed):
    def test_times(self) -> None:
        self.assert_same("dstop report demo.db --from 0.2 --to 1",
                         "dstop report demo.db --from '200 ms' --to 1sec",
                         "dstop report demo.db --from 200 ms --to=1 SEC",
                         "dstop report --from 200MS --to 1 Second demo.db")

    def test_a_file_that_is_called_as_a_unit_stays_the_file(self) -> None:
        self.assert_same("dstop report demo.db --to 1", "cp demo.db ms; dstop report --to 1 ms",
                         "dstop report demo.db --to 1000 ms")

    def test_sizes_and_themes(self) -> None:
        show = "CLICOLOR_FORCE=1 dstop show demo.db "
        self.assert_same(show + "--size 80x24 --theme light --memory 2G",
                         show + "--size 80X24 --theme Light --memory '2 GB'",
                         show + "--size '80 x 24' --theme LIGHT --memory 1.5 gib",
                         show + "--size 80 x 24 --theme light --memory 2gb",
                         show + "--size 80×24 --theme light")
        self.assertNotEqual(self.sh(show + "--theme Dark").stdout, self.sh(show + "--theme Light").stdout)

    def test_verdicts(self) -> None:
        report = f"dstop report {example('single')} --expect "
        self.sh(report + "SINGLE")
        for typed, meant in (("SERIAL", "serial"), ("'partly parallel'", "partly-parallel"),
                             ("PARTLY PARALLEL", "partly-parallel"), ("Partly_Parallel", "partly-parallel"),
                             ("timesliced", "time-sliced"), ("Time Sliced", "time-sliced")):
            with self.subTest(typed):
                self.assertIn(f"expected {meant}, but the verdict is single", self.sh(report + typed, 3).stderr)

    def test_rates(self) -> None:
        for typed in ("detector=31 FPS", "detector = 31 hz", "'detector=0.031 kHz '"):
            with self.subTest(typed):
                self.assertIn("expected 'detector' at 31 fps",
                              self.sh(f"dstop report --expect-rate {typed} demo.db", 3).stderr)

    def test_triggers(self) -> None:
        for typed in ("GAP > 2 MINUTES", "gap>2Min", "Gap>=2 m"):
            with self.subTest(typed):
                said = self.sh(f"dstop record --when '{typed}' -d 50 ms -- sleep 60", 3).stderr
                self.assertRegex(said, "(?i)Waiting for gap>2m, at most 50.0 ms")

    def test_what_is_unclear_is_refused_with_the_cause(self) -> None:
        for words, said in (("report demo.db --to 1,5s", "decimals or thousands"),
                            ("report demo.db --memory 1,5G", "decimals or thousands"),
                            ("report demo.db --expect-rate detector=29,97", "decimals or thousands"),
                            ("record --when 'gap>1,5s' -- true", "decimals or thousands"),
                            ("report demo.db --memory 512B", "1M or more"),
                            ("report demo.db --expect partly", "needs parallel, partly-parallel, .* not 'partly'"),
                            ("report demo.db --expect-rate a=1 b=2", "did not expect 'b=2'"),
                            ("report demo.db --to 1 fortnight", "did not expect 'fortnight'"),
                            ("show demo.db --size 80", "columns and rows"),
                            ("diff a b c d", "did not expect 'c'")):
            with self.subTest(words):
                self.assertRegex(self.sh(f"dstop {words}", 2).stderr, said)
