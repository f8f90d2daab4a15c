"""How true the traces in a set of replies were: the metrics, and `traces.json`."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from statistics import fmean

from cruxtune.core.errors import name_ids
from cruxtune.core.files import read_json, write_json
from cruxtune.core.run_folder.layout import TRACES
from cruxtune.core.statistics import Estimate, estimate_mean
from cruxtune.core.types import PredictionTask, Sample
from cruxtune.formats.question import Reply
from cruxtune.formats.trace.fidelity import MISTAKES, ONLY_IN_FINE_TRACES, Fidelity, follow
from cruxtune.formats.trace.text import CALL
from cruxtune.programs.tracing.steps import Trace
from cruxtune.programs.tracing.tracer import trace_samples
from cruxtune.sandbox.pool import Sandbox

log = logging.getLogger(__name__)

FORMAT = 1
PROGRESS, EXACT, WRONG, CAPPED = "trace_progress", "trace_exact", "trace_wrong_", "trace_capped"
"""The metrics. `WRONG` is followed by the kind of the first mistake."""
LABELS = {
    PROGRESS: "steps before the first mistake",
    EXACT: "true throughout",
    **{WRONG + mistake: f"first mistake: {mistake.replace('_', ' ')}" for mistake in MISTAKES},
    CAPPED: "out of tokens, true so far or not",
}


def measure_traces(
    replies: Mapping[Sample, Sequence[Reply]],
    task: PredictionTask,
    may_run: Callable[[str, Sample], bool],
    sandbox: Sandbox,
    folder: Path,
    *,
    fine: bool = False,
) -> dict[str, Estimate]:
    """The metrics, in percent. They are worked out once, and kept in `folder`."""
    if not (folder / TRACES).exists():
        judged = judge_traces(replies, task, may_run, sandbox, fine=fine)
        if left_out := [sample.id for sample in replies if sample not in judged]:
            log.warning("No trace can be made of %s. Only the answers count.", name_ids(left_out))
        by_id = {sample.id: found for sample, found in judged.items()}
        said = {sample.id: found for sample, found in replies.items()}
        figures = _estimates(by_id, said, {sample.id: sample.code for sample in judged}, fine)
        content = {
            "format": FORMAT,
            **({"fine": True} if fine else {}),
            "figures": {name: asdict(estimate) for name, estimate in figures.items()},
            "untraceable": left_out,
            "replies": {item: list(map(asdict, found)) for item, found in by_id.items()},
        }
        write_json(folder / TRACES, content)
        if CAPPED in figures and (capped := figures[CAPPED].value):
            log.warning("%.1f%% of the traces in %s ran out of tokens.", capped, folder)
    return {name: Estimate(**row) for name, row in read_json(folder / TRACES)["figures"].items()}


def recompute_trace_metrics(
    folder: Path, replies: Mapping[str, Sequence[Reply]], functions: Mapping[str, str]
) -> dict[str, Estimate]:
    """From the stored verdict on each reply. The stored figures may have a bootstrap's bounds."""
    stored = read_json(folder / TRACES)
    rows = stored["replies"]
    judged = {item: [Fidelity(**row) for row in found] for item, found in rows.items()}
    return _estimates(judged, replies, functions, stored.get("fine", False))


def judge_traces(
    replies: Mapping[Sample, Sequence[Reply]],
    task: PredictionTask,
    may_run: Callable[[str, Sample], bool],
    sandbox: Sandbox,
    *,
    fine: bool = False,
) -> dict[Sample, list[Fidelity]]:
    """Each reply against the true trace of its call, which for an input is the one it proposes.

    An item whose own call cannot be traced to its end is left out, whatever the model said.
    """
    trace = partial(trace_samples, sandbox=sandbox, fine=fine)
    own = dict(zip(replies, trace(list(replies)), strict=True))
    samples = [sample for sample in replies if own[sample].ending == "returned"]
    if task == "output":
        return {s: [_judge(r, r.text, own[s]) for r in replies[s]] for s in samples}
    calls = {
        (s, answer): replace(s, input=answer.partition("(")[2].removesuffix(")"))
        for s in samples
        for answer in dict.fromkeys(reply.answer for reply in replies[s])
        if may_run(answer, s)
    }
    proposed = dict(zip(calls, trace(list(calls.values())), strict=True))
    return {
        s: [_judge(r, _after_proposal(r, s), proposed.get((s, r.answer))) for r in replies[s]]
        for s in samples
    }


def _after_proposal(reply: Reply, sample: Sample) -> str:
    return f"\n{reply.text}".rpartition(f"\n{CALL}{sample.function_name}")[2].partition("\n")[2]


def _judge(reply: Reply, text: str, trace: Trace | None) -> Fidelity:
    cut_off = reply.cut_off
    if trace is None or not (trace.steps or trace.ending == "returned"):
        unfinished = cut_off and not text
        return Fidelity(0, 1, "cut_off" if unfinished else "proposal", reply.answer)
    *whole, last = (line.rstrip() for line in text.lstrip("\n").split("\n"))
    # The cap may have cut the last line short, which is no mistake of the model's.
    lines = [*whole, last] if last and not cut_off else whole
    return follow(lines, trace, cut_off=cut_off)


def _estimates(
    judged: Mapping[str, Sequence[Fidelity]],
    replies: Mapping[str, Sequence[Reply]],
    functions: Mapping[str, str],
    fine: bool,
) -> dict[str, Estimate]:
    if not judged:
        return {}
    values = {PROGRESS: [fmean(f.progress for f in found) for found in judged.values()]}
    for mistake in (None, *(m for m in MISTAKES if fine or m not in ONLY_IN_FINE_TRACES)):
        values[WRONG + mistake if mistake else EXACT] = [
            100 * fmean(f.mistake == mistake for f in found) for found in judged.values()
        ]
    values[CAPPED] = [100 * fmean(r.cut_off for r in replies[item]) for item in judged]
    clusters = [functions[item] for item in judged]
    return {name: estimate_mean(of_items, clusters) for name, of_items in values.items()}
