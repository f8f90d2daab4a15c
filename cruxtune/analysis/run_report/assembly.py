"""Put a run's sections in order, under its finding and what a reader must know of it."""

import re
from collections.abc import Sequence
from typing import Any

from cruxtune.analysis.curves import Curve, accuracy_curves, caveats, floor_caveats, read_scores
from cruxtune.analysis.diagnosis.diagnose import diagnose
from cruxtune.analysis.diagnosis.sections import opening, others_section
from cruxtune.analysis.overlap import touched_items, train_caveats
from cruxtune.analysis.page.parts import Code, Page, Section, Table
from cruxtune.analysis.plateau.gaps import FROM_SCRATCH
from cruxtune.analysis.plateau.history import read_histories
from cruxtune.analysis.plateau.sections import plateau_report
from cruxtune.analysis.recovery import losses
from cruxtune.analysis.run_report import traces, transfer
from cruxtune.analysis.run_report.accuracy import accuracy_section, training_section
from cruxtune.analysis.run_report.audit import audit_section, overlap_section, removal_sentence
from cruxtune.analysis.run_report.data_card import data_section
from cruxtune.analysis.run_report.items import items_section
from cruxtune.analysis.run_report.mixture import mixture_caveats, mixture_section
from cruxtune.analysis.run_report.teacher import teacher_section
from cruxtune.analysis.run_report.time_spent import time_section
from cruxtune.analysis.teacher_yield import teacher_caveats
from cruxtune.core.config.model import ModelConfig
from cruxtune.core.config.tree import Config
from cruxtune.core.files import read_json
from cruxtune.core.run_folder.layout import RunFolder
from cruxtune.core.run_folder.metrics import Metric, read_metrics
from cruxtune.core.run_folder.provenance import read_provenance
from cruxtune.core.run_folder.stages import has_ended
from cruxtune.core.run_folder.time_spent import read_launches
from cruxtune.core.run_folder.token_budget import settle_steps
from cruxtune.eval_hooks.training.best_step import evaluated_steps


def run_page(folder: RunFolder, margin: float) -> Page:
    provenance = read_provenance(folder)
    config = provenance["launches"][-1]["config"]
    control = bool(provenance["settings"].get("split.control"))
    metrics, scores = read_metrics(folder.metrics), read_scores(folder)
    curves, histories = accuracy_curves(scores), read_histories(folder)
    touched = touched_items(folder) if has_ended(folder.decontam) else {}
    diagnosis = diagnose(folder, margin)
    finding, analysis = (
        plateau_report(folder, margin, diagnosis=diagnosis and diagnosis.to_json())
        if curves
        else (_so_far(folder, control), [])
    )
    sections = [
        accuracy_section(curves, scores, _reward_begins(folder, provenance)),
        others_section(diagnosis),
        *analysis,
        mixture_section(folder, histories),
        teacher_section(folder),
        traces.section(folder),
        transfer.section(folder),
        items_section(folder, histories, touched),
        training_section(metrics),
        time_section(read_launches(folder), watched=config["eval"].get("mode") == "watch"),
        data_section(folder),
        audit_section(folder, control=control),
        overlap_section(histories, touched),
        _provenance_section(folder, provenance),
    ]
    return Page(
        title=folder.root.resolve().name,
        subtitle=_subtitle(curves, config, provenance),
        finding=re.sub(r"(?<=\.) (?=On )", "\n", finding),
        diagnosis=opening(diagnosis),
        caveats=[
            *losses(folder),
            *_progress(folder, curves, metrics),
            *caveats(curves, provenance),
            *([FROM_SCRATCH] if curves and config["model"].get("from_scratch") else []),
            *train_caveats(folder, histories),
            *mixture_caveats(folder, histories),
            *floor_caveats(curves),
            *traces.caveats(folder),
            *teacher_caveats(folder),
        ],
        sections=[section for section in sections if section],
    )


def _reward_begins(folder: RunFolder, provenance: dict[str, Any]) -> int | None:
    if not provenance["settings"].get("reward.steps"):
        return None
    config = Config.model_validate(provenance["launches"][-1]["config"])
    return settle_steps(config, folder).train.max_steps


def _subtitle(curves: Sequence[Curve], config: dict[str, Any], provenance: dict[str, Any]) -> str:
    model, evaluation = ModelConfig.model_validate(config["model"]).title, config["eval"]
    if not curves:
        return model
    tested = any(curve.split == "test" for curve in curves)
    where = f"tested on {provenance['benchmark']['name']}" if tested else "with no test split"
    samples, temperature = evaluation["samples"], evaluation["temperature"]
    drawn = (
        f"Sampling at temperature {temperature:g}, n = {samples}"
        if temperature
        else "Greedy decoding"
    )
    return f"{model}, {where}. {drawn}; {evaluation['rules']} rules."


def _so_far(folder: RunFolder, control: bool) -> str:
    if evaluated_steps(folder):
        return "Only the benchmarks of eval.benchmarks were evaluated."
    if not has_ended(folder.decontam):
        return "No step has been evaluated."
    removal = removal_sentence(read_json(folder.decontam_summary), control=control)
    return f"No step has been evaluated. {removal}"


def _progress(folder: RunFolder, curves: Sequence[Curve], metrics: Sequence[Metric]) -> list[str]:
    notes = [] if has_ended(folder.train) else ["This run has not finished training."]
    if curves and (evaluated := curves[0].after.step) < (reached := metrics[-1].step):
        notes.append(
            f"Training has reached step {reached}, but the scores end at step {evaluated}."
        )
    return notes


def _provenance_section(folder: RunFolder, provenance: dict[str, Any]) -> Section:
    launches = provenance["launches"]
    text = (
        f"Begun {provenance['time']} with Python {provenance['python']} and the sandbox at its "
        f"{provenance['sandbox_level']} level."
    )
    if len(launches) > 1:
        text += f" Launched {len(launches)} times; provenance.json describes each."
    for extension in provenance.get("extensions", ()):
        end, start = extension["last_step"], extension["resumed_from"]
        text += (
            f" It ended at step {end:,}, and was then made longer from step {start:,}. The run as "
            f"it was is in {folder.shorter(end).root.relative_to(folder.root)}."
        )
    packages = [[name, version] for name, version in provenance["packages"].items() if version]
    versions = Table("packages", ["package", "version"], packages, "At the first launch.")
    config = Code(folder.config.read_text(encoding="utf-8"))
    return Section(
        "How it was made",
        [
            text,
            Section("Packages", [versions], folded=True),
            Section(folder.config.name, [config], folded=True),
        ],
    )
