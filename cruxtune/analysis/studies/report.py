"""Draw a study, as far as it has got: its answers, then each run with a link to its own report."""

import logging
from collections.abc import Sequence
from pathlib import Path

from cruxtune.analysis.diagnosis.diagnose import stored_limit
from cruxtune.analysis.page.parts import Cell, Link, Page, Section, Table
from cruxtune.analysis.page.write import write_page
from cruxtune.analysis.studies.arms import Arm, Member, read_members, spell
from cruxtune.analysis.studies.caveats import study_caveats
from cruxtune.analysis.studies.last_scores import last_scores
from cruxtune.analysis.studies.methods import methods_answers
from cruxtune.analysis.studies.ranking import rank_arms
from cruxtune.analysis.studies.replication import paper_arms, replication_answers
from cruxtune.analysis.studies.scaling import scaling_answers
from cruxtune.analysis.studies.strictness import strictness_answers
from cruxtune.analysis.studies.sweep import sweep_section
from cruxtune.analysis.studies.training_data import data_answers, data_families
from cruxtune.analysis.studies.winner import verdict
from cruxtune.core.run_folder.layout import StudyFolder
from cruxtune.core.run_folder.provenance import read_provenance
from cruxtune.core.types import PREDICTION_TASKS, SPLITS

log = logging.getLogger(__name__)


def study_report(study: StudyFolder, margin: float) -> Path:
    return write_page(study_page(study, margin), study.root)


def study_page(study: StudyFolder, margin: float) -> Page:
    members = read_members(study)
    ranking = rank_arms(members)
    arms = ranking.arms
    # The paper's runs vary the level too, and their own section covers that.
    answers = [*replication_answers(arms), *strictness_answers(arms, paper_arms(arms))]
    answers += scaling_answers(arms, margin, list(data_families(arms)))
    answers += [*methods_answers(arms), *data_answers(arms)]
    finished = sum(len(arm.members) for arm in arms)
    progress = f"{finished} of {len(members)} runs have finished."
    findings = [
        finding if len(answers) == 1 else f"{section.title} {finding}"
        for finding, section in answers
    ]
    # A study that answers a question opens with that answer, and any other with its winner.
    outcome = verdict(ranking)
    sweep = [sweep_section(ranking, outcome if answers else ())] if arms else []
    left_out = [f"({spell(m.values)}) is left out. {m.damage}" for m in members if m.damage]
    for sentence in left_out:
        log.warning(sentence)
    return Page(
        study.root.resolve().name,
        "\n".join(findings or outcome) or progress,
        [
            *(section for _, section in answers),
            *sweep,
            Section("Runs", [_runs_table(study, members), *last_scores(arms)]),
        ],
        [*left_out, *study_caveats(arms)],
        subtitle=f"{_subject(arms)} {progress}" if arms else "",
    )


def _subject(arms: Sequence[Arm]) -> str:
    models = dict.fromkeys(arm.config.model.title for arm in arms)
    benchmarks = dict.fromkeys(read_provenance(arm.folder)["benchmark"]["name"] for arm in arms)
    return f"{', '.join(models)}, tested on {', '.join(benchmarks)}."


def _runs_table(study: StudyFolder, members: Sequence[Member]) -> Table:
    measured = {(curve.split, curve.task) for member in members for curve in member.curves}
    columns = [
        (split, task) for split in SPLITS for task in PREDICTION_TASKS if (split, task) in measured
    ]
    limits = [stored_limit(member.folder) if member.curves else None for member in members]
    rows: list[list[Cell]] = []
    for member in members:
        page = member.folder.report
        link = page.relative_to(study.root).as_posix()
        alone = Arm([member])
        last = {part: alone.last(part) for part in alone.histories} if member.curves else {}
        state = Link(member.state, link) if page.exists() else member.state
        rows.append([*member.values.values(), state, *map(last.get, columns)])
    header = [*members[0].values, "run", *(" ".join(column) for column in columns)]
    caption = "pass@1 at each run's last step, with its 95% interval over functions alone."
    if any(limits):
        header.append("likeliest limit")
        rows = [[*row, limit] for row, limit in zip(rows, limits, strict=True)]
        caption += " A run's own page has the evidence for its limit, and what to try next."
    return Table("runs", header, rows, caption)
