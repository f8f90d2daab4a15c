"""The filter as a step of a datatrove pipeline. Importing this needs datatrove."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from datatrove.data import Document
from datatrove.pipeline.filters.base_filter import BaseFilter
from datatrove.pipeline.writers.disk_base import DiskWriter

_Reasons = Callable[[Sequence[Mapping[str, Any]]], list[dict[str, Any] | None]]


class DecontamStep(BaseFilter):  # type: ignore[misc]
    """Drops a document under the name of its level, and puts the match in its metadata."""

    name = "cruxtune decontam"

    def __init__(
        self, reasons: _Reasons, exclusion_writer: DiskWriter | None, batch_size: int
    ) -> None:
        super().__init__(exclusion_writer, batch_size)
        self._reasons = reasons

    def filter(self, doc: Document) -> bool | tuple[bool, str]:
        return self.filter_batch([doc])[0]

    def filter_batch(self, batch: list[Document]) -> list[bool | tuple[bool, str]]:
        reasons = self._reasons([{**doc.metadata, "text": doc.text} for doc in batch])
        for doc, reason in zip(batch, reasons, strict=True):
            if reason:
                doc.metadata["decontam"] = reason
        return [(False, reason["level"]) if reason else True for reason in reasons]
