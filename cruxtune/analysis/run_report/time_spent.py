"""The section on where a run's time went, and on how much of its hardware's peak it used."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from cruxtune.analysis.page.parts import Block, Cell, Figure, Section, Table
from cruxtune.analysis.page.style import GREY, PALETTE, new_figure
from cruxtune.core.durations import duration_text
from cruxtune.core.gpus import find_gpu
from cruxtune.core.run_folder.time_spent import ACTIVITIES, Launch

_CAPTION = (
    "The time for which the ranks were held. Saving counts only while training waits for it. "
    "Start-up is loading the libraries, the model and any checkpoint."
)
_ROLLOUTS = " Rollouts are the answers that are drawn and judged for the reward."


def time_section(launches: Sequence[Launch], *, watched: bool) -> Section | None:
    """`watched` says that another process did the evaluations."""
    seconds: dict[str, float] = {name: _seconds(launches, name) for name in ACTIVITIES}
    if not (seconds := {name: spent for name, spent in seconds.items() if spent}):
        return None
    blocks: list[Block] = [" ".join(_summary(launches, watched)), _bars(seconds)]
    if "training" in seconds and any(launch.tokens for launch in launches):
        blocks.append(" ".join(_speed(launches)))
    if len(launches) > 1:
        blocks.append(Section("Each launch", [_table(launches, list(seconds))], folded=True))
    return Section("Time", blocks)


def _seconds(launches: Sequence[Launch], activity: str | None = None) -> float:
    return sum(
        spent
        for launch in launches
        for name, spent in launch.seconds.items()
        if activity in (None, name)
    )


def _hardware(launch: Launch) -> str:
    if launch.device == "CPU":
        return f"{launch.ranks} CPU rank{'s' * (launch.ranks > 1)}"
    return f"{launch.ranks} GPU{'s' * (launch.ranks > 1)} ({launch.device})"


def _summary(launches: Sequence[Launch], watched: bool) -> Iterator[str]:
    held, hardware = _seconds(launches), ", then ".join(dict.fromkeys(map(_hardware, launches)))
    over = f", over {len(launches)} launches" if len(launches) > 1 else ""
    yield (
        f"The run held {hardware} for {duration_text(held)}{over}, and spent "
        f"{_seconds(launches, 'training') / held:.0%} of that time training."
    )
    if on_gpus := [launch for launch in launches if launch.device != "CPU"]:
        hours = sum(launch.ranks * _seconds([launch]) for launch in on_gpus) / 3600
        yield f"That is {hours:,.{1 if hours >= 1 else 2}f} GPU-hours."
    if lost := sum(max(a.last_step - b.first_step, 0) for a, b in pairwise(launches)):
        yield (
            f"{lost:,} step{'s' * (lost > 1)} had to be trained again, after a restart or to make "
            "the run longer."
        )
    if first := launches[0].first_step:
        yield f"The time up to step {first:,} was not recorded."
    if watched:
        yield "The evaluations of `cruxtune watch` are not counted."


def _speed(launches: Sequence[Launch]) -> Iterator[str]:
    training = _seconds(launches, "training")
    tokens = sum(launch.tokens for launch in launches)
    yield f"While training, it read {tokens / training:,.0f} tokens a second."
    if any(launch.flops is None for launch in launches):
        yield "There is no MFU, since the FLOPs of a mixture of experts are not counted."
        return
    flops = sum(launch.flops or 0 for launch in launches)
    rate = flops / sum(launch.ranks * _seconds([launch], "training") for launch in launches)
    unit = f"{rate / 1e12:,.1f} TFLOP/s" if rate >= 1e12 else f"{rate / 1e9:.3g} GFLOP/s"
    yield f"That is {unit} on each rank."
    if unknown := [launch.device for launch in launches if not _peak(launch)]:
        yield (
            f"The peak rate of the {unknown[0]} is unknown, so there is no figure for the model "
            "FLOPs utilisation (MFU)."
        )
        return
    peaks = " and ".join(dict.fromkeys(f"{_peak(launch) / 1e12:,.4g}" for launch in launches))
    yield (
        f"Against a peak of {peaks} TFLOP/s, the model FLOPs utilisation (MFU) is "
        f"{flops / _capacity(launches, 'training'):.1%} while training, and "
        f"{flops / _capacity(launches):.1%} over all the time held."
    )


def _peak(launch: Launch) -> float:
    """Of one rank in FLOP/s, or 0 if it is unknown."""
    gpu = find_gpu(launch.device)
    return gpu.peak_flops(bf16=launch.bf16) if gpu else 0


def _capacity(launches: Sequence[Launch], activity: str | None = None) -> float:
    """The FLOPs that the hardware could have done at its peak."""
    return sum(one.ranks * _peak(one) * _seconds([one], activity) for one in launches)


def _bars(seconds: dict[str, float]) -> Figure:
    shares = {name: 100 * spent / sum(seconds.values()) for name, spent in seconds.items()}
    plot, (panel,) = new_figure(height=0.7 + 0.33 * len(seconds))
    colours = [PALETTE[0] if name == "training" else GREY for name in shares]
    bars = panel.barh(list(shares), list(shares.values()), height=0.65, color=colours)
    labels = [f"{shares[name]:.0f}% ({duration_text(seconds[name])})" for name in shares]
    panel.bar_label(bars, labels, padding=4, fontsize=9)
    panel.set(xlim=(0, 100), xlabel="share of the time held (%)")
    panel.invert_yaxis()
    panel.grid(visible=False)
    rows: list[list[Cell]] = [[name, seconds[name], shares[name]] for name in shares]
    caption = _CAPTION + _ROLLOUTS * ("rollouts" in seconds)
    return Figure("time", caption, plot, Table("time", ["activity", "seconds", "percent"], rows))


def _table(launches: Sequence[Launch], activities: Sequence[str]) -> Table:
    rows: list[list[Cell]] = [
        [
            _hardware(launch),
            launch.first_step,
            launch.last_step,
            *(_seconds([launch], name) for name in activities),
        ]
        for launch in launches
    ]
    header = ["hardware", "from step", "to step", *activities]
    return Table("launches", header, rows, "In seconds.")
