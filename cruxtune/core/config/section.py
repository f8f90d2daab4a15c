"""What all config sections share: no unknown keys, and knowing which keys change results."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from cruxtune.core.registry import SAMPLE_TASKS, SampleTaskName
from cruxtune.core.types import PredictionTask

OPERATIONAL = object()
"""Marks a key that changes how work is done but not its result: `Annotated[int, OPERATIONAL]`.

Such a key may change on a resume.
"""

# The order in which tasks are written changes no hash.
_IN_ORDER = AfterValidator(lambda given: tuple(task for task in SAMPLE_TASKS if task in given))
Tasks = Annotated[tuple[PredictionTask, ...], Field(min_length=1), _IN_ORDER]
SampleTasks = Annotated[tuple[SampleTaskName, ...], Field(min_length=1), _IN_ORDER]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def essentials(self) -> dict[str, Any]:
        """The settings that change results, by dotted key.

        Those at their default are left out, so that a new key leaves old hashes as they were.
        """
        return self._differences(type(self)())

    def _differences(self, defaults: object) -> dict[str, Any]:
        values = self.model_dump(mode="json")
        found: dict[str, Any] = {}
        for name, declared in type(self).model_fields.items():
            value, default = getattr(self, name), getattr(defaults, name, None)
            if OPERATIONAL in declared.metadata or value == default:
                continue
            if isinstance(value, Section):
                found |= {f"{name}.{k}": v for k, v in value._differences(default).items()}
            elif isinstance(value, dict) and _are_sections(value):
                for entry, section in value.items():
                    found |= {f"{name}.{entry}.{k}": v for k, v in section.essentials().items()}
            else:
                found[name] = values[name]
        return found


def _are_sections(entries: dict[str, Any]) -> bool:
    return bool(entries) and all(isinstance(entry, Section) for entry in entries.values())
