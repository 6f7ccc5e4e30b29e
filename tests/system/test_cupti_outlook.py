"""The doctor and the list of pipelines say before an attach whether CUPTI will stay."""

from boards import Isolated
from harness import SANITIZED
from pane import open_pane


class Outlook(Isolated):
    def pose_with(self, name: str, texts: bytes, *steps: str) -> int:
        """A process with a libcupti loaded, in whose file these texts stand."""
        cupti = self.library(f"{len(list(self.tmp.iterdir()))}/{name}")
        cupti.write_bytes(texts.join([cupti.read_bytes().replace(b"libcupti.so.", b"libcupti-so-"), b"\0"]))
        return self.pose(*steps, *self.cuda, f"map:{cupti}")[0]

    def test_the_doctor_goes_by_the_version(self) -> None:
        sure = r"WARN +afterwards +CUPTI will stay .*only 13\.0 can be removed.*--no-cupti"
        for name, texts, line in (
                ("libcupti.so.12", b"", sure),
                ("libcupti.so.2024.3.2", b"libcupti.so.12", sure),
                ("libcupti.so.13", b"Build cuda_13.2.r13.2", sure),
                ("libcupti.so.2025.3.1", b"libcupti.so.13\0Build cuda_13.0.r13.0",
                 r"note +afterwards +CUPTI may stay .*a CUDA graph, or several threads use CUDA\."),
                ("libcupti.so.13", b"", r"note +afterwards +CUPTI may stay .*, or CUPTI is not 13\.0"),
                ("libcupti.so.11.4", b"", "WARN +graphs +CUPTI 11 cannot see .*dstop record -- COMMAND")):
            with self.subTest(name=name, texts=texts):
                self.assertRegex(self.call(SANITIZED, "doctor", "-p", self.pose_with(name, texts)), line)

    def test_on_a_jetson_it_stays_whatever_the_version(self) -> None:
        self.board("jetpack6-orin")
        pid = self.pose_with("libcupti.so.13", b"Build cuda_13.0.r13.0")
        self.assertRegex(self.call(SANITIZED, "doctor", "-p", pid), "CUPTI will stay .*on a Jetson")

    def test_nothing_is_said_where_none_will_be_loaded(self) -> None:
        self.assertNotIn(" stay ", self.call(SANITIZED, "doctor", "-p", self.pose(*self.cuda)[0], status=1))

    def test_the_list_says_it_of_the_chosen_pipeline(self) -> None:
        first = self.pose_with("libcupti.so.13", b"Build cuda_13.0.r13.0")
        self.pose_with("libcupti.so.12", b"", "fork")
        pane = open_pane(self, *self.enter, SANITIZED, **self.env)
        pane.expect(f"(?s)CUPTI may stay in process {first} .*restarts")
        pane.press("Down")
        pane.expect(r"(?s)CUPTI will stay .*only\s+13\.0.*restarts")
        open_pane(self, *self.enter, SANITIZED, "--keep-cupti", **self.env).expect(
            rf"CUPTI will stay in process {first} after recording, because of\s+--keep-cupti")
