"""Find the evaluations of one model that differ in one thing: reasoning, or variables' names."""

from collections.abc import Callable, Mapping, Sequence
from itertools import permutations

from cruxtune.analysis.models.names import split_at_name
from cruxtune.analysis.models.sources import Source
from cruxtune.core.errors import InputError, suggest
from cruxtune.core.types import PredictionTask

Labelled = Mapping[tuple[str, PredictionTask], Source]
Pairing = tuple[str, str, PredictionTask]
"""The labels of the plain evaluation and of its variant, and their task."""

_DIRECT_PROMPTS = ("assertion", "few-shot")


def cot_pairings(sources: Labelled, named: Sequence[str]) -> list[Pairing]:
    found = _pairings(sources, _is_cot_of, named, "--cot", "DIRECT=COT")
    return sorted(found, key=lambda pairing: pairing[:2])


def renaming_pairings(sources: Labelled, named: Sequence[str]) -> list[Pairing]:
    found = _pairings(sources, _is_renaming_of, named, "--renamed", "ORIGINAL=RENAMED")
    for original, _, task in found:
        if sources[original, task].renamed:
            raise InputError(
                f"--renamed takes ORIGINAL=RENAMED, but '{original}' has renamed variables. "
                "Put it second."
            )
    return sorted(found, key=lambda pairing: pairing[:2])


def _pairings(
    sources: Labelled,
    is_variant: Callable[[Source, Source], bool],
    named: Sequence[str],
    option: str,
    form: str,
) -> list[Pairing]:
    labels = {label for label, _ in sources}
    explicit = []
    for text in named:
        plain, variant = split_at_name(text, labels, option, form)
        if variant not in labels:
            raise InputError(f"{option}: there is no model '{variant}'. {suggest(variant, labels)}")
        tasks = [task for label, task in sources if label == plain and (variant, task) in sources]
        if plain == variant or not tasks:
            raise InputError(f"{option} '{text}' must name two models that share a task.")
        explicit += [(plain, variant, task) for task in tasks]
    spoken_for = {variant for _, variant, _ in explicit}
    found = [
        (a, b, task)
        for (a, task), (b, other) in permutations(sources, 2)
        if task == other and b not in spoken_for and is_variant(sources[b, task], sources[a, task])
    ]
    return list(dict.fromkeys([*explicit, *found]))


def _is_cot_of(cot: Source, direct: Source) -> bool:
    if cot.renamed != direct.renamed or cot.temperature != direct.temperature:
        return False
    if _names_its_model(cot) and _names_its_model(direct):
        prompts = cot.settings["prompt"] == "cot" and direct.settings["prompt"] in _DIRECT_PROMPTS
        if prompts and {**cot.settings, "prompt": None} == {**direct.settings, "prompt": None}:
            return True
    return cot.home == direct.home.parent / f"{direct.home.name}+cot"


def _is_renaming_of(renamed: Source, original: Source) -> bool:
    recorded = _names_its_model(renamed) and renamed.settings == original.settings
    return recorded and renamed.renamed and not original.renamed


def _names_its_model(source: Source) -> bool:
    return "prompt" in source.settings and bool({"weights", "model"} & source.settings.keys())
