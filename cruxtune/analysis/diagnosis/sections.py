"""Lay a diagnosis out for the run's report."""

from cruxtune.analysis.diagnosis.diagnose import Diagnosis
from cruxtune.analysis.diagnosis.limit import TITLES, Limit
from cruxtune.analysis.page.parts import Block, Code, Section


def opening(diagnosis: Diagnosis | None) -> list[Block]:
    if diagnosis is None:
        return []
    if not diagnosis.limits:
        return [diagnosis.headline, *filter(None, [diagnosis.remark])]
    evidence, *remedy = _blocks(diagnosis.limits[0])
    return [diagnosis.headline, f"{evidence} {diagnosis.also}".rstrip(), *remedy]


def others_section(diagnosis: Diagnosis | None) -> Section | None:
    others = diagnosis.limits[1:] if diagnosis else ()
    parts = [Section(TITLES[limit.name].capitalize(), _blocks(limit)) for limit in others]
    return Section("Other limits", parts) if parts else None


def _blocks(limit: Limit) -> list[Block]:
    return [limit.evidence, limit.remedy.advice, Code(limit.remedy.command)]
