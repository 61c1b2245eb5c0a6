"""The report of each experiment, kept in Kafka so that it outlasts a change of the settings."""

import msgspec

from messages.experiments import ExperimentSettings
from ranking.evaluation.experiment_report import ExperimentReport
from streams.kafka.accepted import AcceptedReader, AcceptedWriter
from streams.kafka.clients import FencedProducer, KafkaSettings

_NOTE = "experiment "


class KeptReport(msgspec.Struct):
    began_ms: int  # both by the wall clock; the first that was ever kept begins at 0
    ended_ms: int
    settings: ExperimentSettings
    report: ExperimentReport


def _kept_reports(kafka: KafkaSettings) -> list[KeptReport]:
    return sorted(AcceptedReader(kafka).notes(_NOTE, KeptReport).values(), key=lambda kept: -kept.began_ms)


def earlier_reports(kafka: KafkaSettings, before_ms: int) -> list[KeptReport]:
    """Latest first."""
    return [kept for kept in _kept_reports(kafka) if kept.began_ms < before_ms and kept.settings.groups]


class ReportKeeper:
    def __init__(self, kafka: KafkaSettings, experiment: ExperimentSettings) -> None:
        self._producer = FencedProducer(kafka, "monitor")
        self._writer = AcceptedWriter(kafka, self._producer)
        self._experiment = experiment
        self.began_ms = self._kept_until_ms = 0
        if last := next(iter(_kept_reports(kafka)), None):
            self.began_ms = last.began_ms if last.settings == experiment else last.ended_ms + 1
            self._kept_until_ms = max(last.ended_ms, self.began_ms)

    def keep(self, report: ExperimentReport, until_ms: int) -> None:
        """A report that is being rebuilt does not replace the fuller one."""
        if until_ms >= self._kept_until_ms:
            kept = KeptReport(self.began_ms, until_ms, self._experiment, report)
            self._writer.put_note(f"{_NOTE}{self.began_ms}", kept)
            self._producer.commit()
