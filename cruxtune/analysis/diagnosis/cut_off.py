"""Tell answers that the token cap cut short from those that would never have ended."""

from collections.abc import Iterator

from cruxtune.analysis.diagnosis import remedies
from cruxtune.analysis.diagnosis.limit import Limit, in_percent
from cruxtune.analysis.diagnosis.record import Record
from cruxtune.analysis.plateau.failures import cut_off_failures
from cruxtune.analysis.plateau.history import evaluated_samples
from cruxtune.core.files import read_json
from cruxtune.core.run_folder.layout import TRACES, EvalFolder
from cruxtune.core.statistics import Estimate, estimate_mean
from cruxtune.core.types import PredictionTask, Split
from cruxtune.eval_hooks.scoring.doubts import MANY
from cruxtune.eval_hooks.scoring.scored_file import read_scored
from cruxtune.eval_hooks.scoring.verdicts import Scored
from cruxtune.formats.assertion import assertion_example
from cruxtune.formats.lookup import DEFAULT_FORMAT, format_name_at, reply_tokens

_LOOP_CHARS, _LOOP_TURNS, _LONGEST_TURN = 48, 3, 200


def cut_off_limits(record: Record) -> Iterator[Limit]:
    cap = reply_tokens(record.config)
    for task in record.tasks:
        for split, history in record.splits(task).items():
            step = history.steps[-1]
            if not (shares := _shares(record, split, task, step)):
                continue
            short, endless = shares
            answers = f"of the {split} answers to {task} prediction"
            if short.low > record.margin:
                yield Limit(
                    "token_cap",
                    f"At step {step:,}, {in_percent(short)} {answers} were cut off at the cap of "
                    f"{cap:,} token{'s' * (cap > 1)}, and might have passed with more.",
                    remedies.higher_cap(record, split),
                    "distortion" if short.value >= 100 * MANY else "accuracy",
                    short.value,
                )
            if endless.low > 50 and record.is_over and split == record.leading(task)[0]:
                yield Limit(
                    "too_few_steps",
                    f"At step {step:,}, {in_percent(endless)} {answers} run on until they are cut "
                    "off, where more tokens would not help. The model has yet to learn to end one.",
                    remedies.more_steps(record),
                    "accuracy",
                    endless.value,
                )


def _shares(
    record: Record, split: Split, task: PredictionTask, step: int
) -> tuple[Estimate, Estimate] | None:
    """Of the answers: those that failed for want of tokens, and the others that were cut off."""
    place = EvalFolder(record.folder.evaluation(step, split, task))
    if not place.replies.exists():
        return None
    scored = read_scored(place.scored)
    if not any((cut := cut_off_failures(scored, place.root)).values()):
        return None
    roomy, traces = _items_with_room(record, split, task), place.root / TRACES
    traced = read_json(traces)["replies"] if traces.exists() else {}
    noise = _is_noise(record, scored)
    short, endless = [], []
    for item, verdicts in scored.verdicts["strict"].items():
        mistakes = {at: row["mistake"] for at, row in enumerate(traced.get(item, ()))}
        hopeless = [
            noise
            or item in roomy
            or mistakes.get(at) not in (None, "cut_off")
            or is_looping(reply.text)
            for at, reply in cut[item].items()
            if reply.ending == "length"
        ]
        short.append(100 * hopeless.count(False) / len(verdicts))
        endless.append(100 * hopeless.count(True) / len(verdicts))
    functions = [scored.functions[item] for item in scored.verdicts["strict"]]
    return estimate_mean(short, functions), estimate_mean(endless, functions)


def _is_noise(record: Record, scored: Scored) -> bool:
    """Whether a taught model passes nothing, though the cap holds all reasoning it trained on."""
    passes = any("passed" in verdicts for verdicts in scored.verdicts["strict"].values())
    return record.config.teacher.model is not None and not passes


def _items_with_room(record: Record, split: Split, task: PredictionTask) -> set[str]:
    """Those whose bare answer and stop token fit under the cap, even at a token for each byte."""
    config = record.config
    asked = format_name_at(1, trained=config.train.prompt, asked=config.eval.prompt)
    if asked != DEFAULT_FORMAT or config.train.chat:
        return set()
    cap = reply_tokens(config)
    return {
        item
        for item, sample in evaluated_samples(record.folder, split, record.histories).items()
        if len(assertion_example(sample, task).answer.encode(errors="replace")) < cap
    }


def is_looping(text: str) -> bool:
    """Whether it ends by saying one thing over and over."""
    for turn in range(1, _LONGEST_TURN + 1):
        span = max(_LOOP_CHARS, _LOOP_TURNS * turn)
        if len(text) >= span + turn and text[-span:] == text[-span - turn : -turn]:
            return True
    return False
