"""Each libcupti starts and stops, over and over, beside threads that never leave CUDA.

OTHER_CUPTI lists further libraries, with colons between them. DSTOP_ATTACHES is the number of fresh
processes for each library and mix of threads.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from on_gpu import CROWD, DEMO, OTHERS, OnGpu, ask
from recording import notes, one, rows

ATTACHES = int(os.environ.get("DSTOP_ATTACHES", 2))
WINDOWS = 6
MIXES = ["launch launch other-launch", "launch allocate stream", "launch new-module new-library",
         "launch graph graph", "launch new-graph update-graph"]


class Versions(OnGpu):
    def crowd(self, mix):
        # Freed memory is overwritten, so that a use of it shows.
        return self.ready(CROWD, *mix.split(), env={**os.environ, "MALLOC_PERTURB_": "165"})

    def window(self, target, library, seconds=0.05):
        capture = self.record(target, *(["--cupti", library] if library else []), seconds=seconds,
                              name=f"{target.pid}.db")
        self.assertNotIn("cupti-still-on", notes(capture))
        self.assertEqual(rows(capture, """SELECT correlation FROM calls WHERE name LIKE '%Launch%'
            GROUP BY 1 HAVING count(*) > 1"""), [])
        return capture

    def each(self, work, cases):
        with ThreadPoolExecutor(4) as pool:
            for case, result in [(case, pool.submit(work, *case)) for case in cases]:
                with self.subTest(case):
                    result.result()

    def test_busy_threads_come_through_every_window(self):
        def attach(library, mix):
            target = self.crowd(mix)
            kernels = 0
            for _ in range(WINDOWS):
                capture = self.window(target, library)
                kernels += one(capture, "SELECT count(*) FROM kernels")
            self.assertTrue(kernels or "cupti-old-graph" in notes(capture), notes(capture))
            self.assert_exits_cleanly(target)

        cases = [(library, mix) for library in [None, *OTHERS] for mix in MIXES] * ATTACHES
        self.each(attach, cases)
        self.measured(f"{len(cases)} processes, {len(cases) * WINDOWS} windows, {1 + len(OTHERS)} libraries")

    def test_threads_that_build_graphs_come_through_the_first_subscription(self):
        """Only a process's first window has this race, and unguarded it kills about 3 in 100."""
        def attach():
            target = self.crowd("launch new-graph update-graph")
            self.window(target, None)
            self.assert_exits_cleanly(target)

        self.each(attach, [()] * 100)

    def test_the_demo_is_whole_in_each_window(self):
        def attach(library):
            target = self.ready(DEMO, "--scenario", "parallel", "--seconds", "60")
            for _ in range(3):
                capture = self.window(target, library, seconds=0.3)
                self.assertGreater(one(capture, "SELECT count(*) FROM kernels WHERE call NOT NULL"), 0)
                self.assert_whole(capture)
            target.terminate()
            self.assertEqual(target.wait(60), 0)

        self.each(attach, [(library,) for library in [None, *OTHERS]] * ATTACHES)

    def without_dump(self, library):
        """A copy that lacks cuptiActivityEnableAndDump, as those before 11.7 do."""
        copy = self.tmp / f"{len(list(self.tmp.iterdir()))}" / Path(library).name
        copy.parent.mkdir()
        copy.write_bytes(Path(library).read_bytes().replace(b"ActivityEnableAndDump", b"ActivityEnableAndDumq"))
        return copy

    def test_the_driver_gives_the_facts_that_an_old_cupti_does_not(self):
        facts = """SELECT DISTINCT g.name, uuid, stream, priority, kind, (SELECT sm_count || ' ' || warps_per_sm || ' ' ||
            blocks_per_sm || ' ' || registers_per_sm || ' ' || shared_bytes_per_sm FROM raw_gpu)
            FROM streams, gpus g WHERE stream IN (SELECT stream FROM kernels) OR kind = 'default' ORDER BY stream"""

        def attach(library, stripped, scenario):
            found = []
            for each in (library, stripped):
                target = self.ready(DEMO, "--scenario", scenario, "--seconds", "60")
                found.append(rows(capture := self.window(target, each, seconds=0.5), facts))
                target.terminate()
                self.assertEqual(target.wait(60), 0)
            self.assertEqual(found[1], [row for row in found[0] if row[4] != "default" or scenario == "default-stream"])
            self.assertEqual(self.report(capture)["gpus"][0]["causes"][0]["id"], scenario)

        if not OTHERS:
            self.skipTest("OTHER_CUPTI names no other libcupti")
        stripped = self.without_dump(OTHERS[0])
        for scenario in ("default-stream", "gpu-full"):
            with self.subTest(scenario):
                attach(OTHERS[0], stripped, scenario)

    def test_asking_about_streams_harms_no_busy_thread_and_no_capture(self):
        def attach(library, mix):
            target = self.crowd(mix)
            for _ in range(2):
                capture = self.window(target, library, seconds=0.1)
                self.assertEqual(rows(capture, """SELECT DISTINCT kind FROM streams WHERE kind IS NOT 'non-blocking'
                    AND stream IN (SELECT stream FROM kernels WHERE call LIKE 'cuLaunch%')"""), [])
            self.assert_exits_cleanly(target)

        if not OTHERS:
            self.skipTest("OTHER_CUPTI names no other libcupti")
        self.each(attach, [(library, mix) for library in map(self.without_dump, OTHERS)
                           for mix in ("launch allocate stream", "launch new-graph update-graph")])

    def test_a_profiler_takes_a_cupti_that_has_stayed(self):
        def attach(library):
            target = self.crowd("launch launch other-launch")
            for _ in range(WINDOWS):
                self.assertGreater(one(self.window(target, library, seconds=0.1), "SELECT count(*) FROM calls"), 0)
                ask(target, library)
            self.assert_exits_cleanly(target)

        if not OTHERS:
            self.skipTest("OTHER_CUPTI names no other libcupti")
        self.each(attach, [(library,) for library in OTHERS])
