from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Rejection(NamedTuple):
    name: str
    reason: str


@dataclass
class Report:
    """What became of an upload, over all its requests."""

    new: int = 0
    known: int = 0
    rejected: int = 0
    # How many were `changed`, `unchanged`, `blank` and `rejected`.
    labels: Counter[str] = field(default_factory=Counter)
    # Sentences on rows that differ from people's answers, or that left an earlier label standing.
    remarks: list[str] = field(default_factory=list)
    # The first of those rows that differ.
    differences: list[Rejection] = field(default_factory=list)
    # What was understood of the images and what was assumed, each with the first image that it is true of.
    notes: dict[str, str] = field(default_factory=dict)
    # Of files and of labels.
    rejections: list[Rejection] = field(default_factory=list)
    # Folders that gave no label, with their numbers of files: those named like a class, and the others.
    unsure_folders: Counter[str] = field(default_factory=Counter)
    other_folders: Counter[str] = field(default_factory=Counter)
    # What a lead can withdraw it by.
    import_id: str | None = None

    def add(self, answer: dict[str, Any]) -> None:
        self.new += answer["new"]
        self.known += answer["known"]
        self.rejected += answer["rejected"]
        self.unsure_folders.update(answer["unsure_folders"])
        self.other_folders.update(answer["other_folders"])
        self.import_id = answer["import_id"] or self.import_id
        self.rejections += [Rejection(**each) for each in answer["rejections"]]
        for note in answer["notes"]:
            self.notes.setdefault(note["text"], note["first"])
        if labels := answer["labels"]:
            self.labels.update({name: count for name, count in labels.items() if isinstance(count, int)})
            self.rejections += [Rejection(**each) for each in labels["rejections"]]
            self.differences += [Rejection(**each) for each in labels["differences"]]
            self.remarks += labels["remarks"]

    def __str__(self) -> str:
        labels = "Labels: {changed} stored, {unchanged} unchanged, {blank} left blank, {rejected} rejected."
        files = f"{self.new} new, {self.known} known, {self.rejected} rejected."
        return " ".join([files, labels.format_map(self.labels), *self.remarks]) if self.labels else files
