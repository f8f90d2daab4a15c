"""`provenance.json`: what made a run folder, and what may therefore carry on in it."""

import platform
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

from cruxtune.core.benchmark import Benchmark
from cruxtune.core.config.load import dump_config
from cruxtune.core.config.tree import Config
from cruxtune.core.errors import InputError
from cruxtune.core.files import read_json, write_json, write_jsonl, write_text
from cruxtune.core.run_folder.contamination import INHERITED, of_model
from cruxtune.core.run_folder.layout import RunFolder, StudyFolder
from cruxtune.core.run_folder.stages import has_begun, refuse_changes
from cruxtune.core.version import __version__

FORMAT_VERSION = 1
PACKAGES = (
    "torch", "transformers", "peft", "trl", "accelerate", "deepspeed", "datasets",
    "datasketch", "wandb",
)  # fmt: skip

_FROZEN = "# Written by cruxtune for a run that has not begun.\n"


def read_provenance(folder: RunFolder) -> dict[str, Any]:
    if not folder.provenance.is_file():
        raise InputError(
            f"{folder.root} is not a run folder: it has no {folder.provenance.name}. "
            "Name the --out of a `cruxtune run`."
        )
    record = read_json(folder.provenance)
    if not (isinstance(record, dict) and isinstance(record.get("format_version"), int)):
        raise InputError(f"{folder.provenance} is not cruxtune's. Choose another folder.")
    if record["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder.root} was made by a newer cruxtune. Upgrade to open it.")
    return record


def check_folder(folder: RunFolder, config: Config) -> dict[str, Any] | None:
    """Refuse a folder that `config` would overwrite. Return the record of a run begun there."""
    if StudyFolder(folder.root).index.exists():
        raise InputError(f"{folder.root} holds a study, and this is one run. Choose another --out.")
    stages = (folder.data, folder.decontam, folder.teacher, folder.train)
    if not folder.provenance.exists():
        if _is_frozen(folder):
            return None
        ours = (
            *stages,
            folder.eval,
            folder.config,
            folder.benchmark,
            *map(folder.named_benchmark, config.eval.benchmarks),
            folder.metrics,
            folder.report,
        )
        if taken := [path.relative_to(folder.root) for path in ours if path.exists()]:
            raise InputError(
                f"{folder.root} is not a run folder, and a run would overwrite its {taken[0]}. "
                "Choose another --out."
            )
        return None
    record = read_provenance(folder)
    if not any(map(has_begun, stages)):
        return None
    before, now = record["settings"], config.essentials()
    if not (teacher_has_replied(folder) or has_begun(folder.train)):
        # A teacher that has never replied, perhaps for a wrong name, may still be corrected.
        before = {key: before[key] for key in before if not key.startswith("teacher.")}
        before |= {key: now[key] for key in now if key.startswith("teacher.")}
    refuse_changes(folder.root, before, now)
    return record | {"settings": before}


def teacher_has_replied(folder: RunFolder) -> bool:
    return folder.teacher_replies.exists() or folder.teacher_summary.exists()


def freeze_config(folder: RunFolder, config: Config) -> None:
    """Leave the config for a job to start from, marked so that it is not taken for the user's."""
    if not folder.provenance.exists():
        write_text(folder.config, _FROZEN + dump_config(config))
        return
    source = config.benchmark or read_provenance(folder)["benchmark"]["source"]
    write_text(folder.config, dump_config(config.model_copy(update={"benchmark": source})))


def _is_frozen(folder: RunFolder) -> bool:
    return folder.config.is_file() and folder.config.read_bytes().startswith(_FROZEN.encode())


def record_launch(
    folder: RunFolder,
    config: Config,
    benchmark: Benchmark,
    sandbox_level: str,
    begun: dict[str, Any] | None,
) -> None:
    """Describe the run in its folder, and add this launch to those before it."""
    launch = {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "python": platform.python_version(),
        "packages": package_versions(),
        "sandbox_level": sandbox_level,
    }
    record = begun or {
        "format_version": FORMAT_VERSION,
        **launch,
        "seeds": {"run": config.seed, "data": config.data.seed, "split": config.split.seed},
        "settings": config.essentials(),
        "benchmark": {
            "name": benchmark.name,
            "source": config.benchmark,
            "items": len(benchmark.samples),
            "hash": benchmark.hash,
        },
        "launches": [],
    }
    # The model's folder may appear only after the first launch, and be gone before the last.
    lineage = {INHERITED: record.get(INHERITED) or of_model(config.model.name)}
    launches = [*record["launches"], {**launch, "config": config.model_dump(mode="json")}]
    write_json(folder.provenance, {**record, **lineage, "launches": launches})
    write_text(folder.config, dump_config(config))
    write_jsonl(folder.benchmark, (sample.to_row() for sample in benchmark.samples))


def record_hashes(folder: RunFolder, hashes: dict[str, str]) -> None:
    record = read_provenance(folder)
    merged = {**record.get("hashes", {}), **hashes}
    if merged != record.get("hashes"):
        write_json(folder.provenance, {**record, "hashes": merged})


def package_versions() -> dict[str, str | None]:
    versions: dict[str, str | None] = {"cruxtune": __version__}
    for name in PACKAGES:
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            versions[name] = None
    return versions
