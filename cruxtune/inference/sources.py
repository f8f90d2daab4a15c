"""Find what a model's name stands for: a folder, a hub repository, or an adapter on either."""

import os
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from cruxtune.core.errors import InputError
from cruxtune.core.files import hash_file, hash_value, read_json
from cruxtune.core.run_folder.layout import RunFolder

MODEL_FILE = "config.json"
ADAPTER_FILE = "adapter_config.json"
HUB_SECONDS = 10

_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


@dataclass(frozen=True)
class Source:
    """Where transformers finds a model's files."""

    name: str
    revision: str | None = None
    commit: str | None = None
    """What the revision of a hub repository stands for; None for a folder."""
    offline: bool = False
    """The hub gave no answer, and the cache has the model."""
    base: "Source | None" = None
    """The model that this one is a LoRA adapter of."""

    def fingerprint(self) -> str:
        """A value that changes when the weights do, and not when their folder is moved."""
        own = self.commit or _hash_folder(Path(self.name))
        return hash_value([own, self.base.fingerprint()]) if self.base else own


@cache
def _find_on_hub(name: str, revision: str | None) -> tuple[Source, Path]:
    """The repository and its config file, found with one try and a short wait for each file.

    transformers has to be told that the hub is down. Left to itself, it retries for minutes over
    a model that is in the cache.
    """
    import huggingface_hub as hub
    from huggingface_hub import errors

    if not _HUB_ID.fullmatch(name):
        raise InputError(f"The model folder {name} does not exist. Check the path.")
    for filename in (MODEL_FILE, ADAPTER_FILE):
        try:
            url = hub.hf_hub_url(name, filename, revision=revision)
            commit = hub.get_hf_file_metadata(url, timeout=HUB_SECONDS).commit_hash
            file = hub.hf_hub_download(name, filename, revision=revision)
        except errors.RemoteEntryNotFoundError:
            continue
        except Exception as error:  # The client raises errors of several HTTP libraries.
            return _find_in_cache(name, revision, _explain(error, name, revision))
        return Source(name, revision, commit or Path(file).parent.name), Path(file)
    raise InputError(
        f"The model '{name}' is not a folder here, and the hub has no {MODEL_FILE} under that "
        "name. Check the path or the id."
    )


def _find_in_cache(name: str, revision: str | None, failure: str) -> tuple[Source, Path]:
    from huggingface_hub import try_to_load_from_cache

    for filename in (MODEL_FILE, ADAPTER_FILE):
        try:
            file = try_to_load_from_cache(name, filename, revision=revision)
        except ValueError:
            break
        if isinstance(file, str):
            return Source(name, revision, Path(file).parent.name, offline=True), Path(file)
    raise InputError(failure) from None


def _explain(error: Exception, name: str, revision: str | None) -> str:
    from huggingface_hub import errors

    if isinstance(error, errors.GatedRepoError):
        return (
            f"The model '{name}' is gated. Accept its terms on its hub page, then log in with "
            "`hf auth login` or set HF_TOKEN."
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return f"The model '{name}' has no revision '{revision}'. Give a branch, tag or commit."
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
        return (
            f"The model '{name}' is not a folder here, and the hub does not offer it. Check the "
            "path or the id; for a private model, log in with `hf auth login` or set HF_TOKEN."
        )
    return (
        f"The model '{name}' is not a folder here or in the cache, and the hub cannot be reached "
        f"({type(error).__name__}). Run `hf download {name}` where it can, or give a folder."
    )


def _find_in_folder(folder: Path) -> tuple[Source, Path]:
    for filename in (ADAPTER_FILE, MODEL_FILE):
        if (folder / filename).is_file():
            return Source(str(folder)), folder / filename
    run = RunFolder(folder)
    if run.config.is_file():
        latest = next(reversed(run.checkpoint_folders().values()), None)
        advice = f"Name a checkpoint, such as {latest}." if latest else "It has no checkpoint yet."
        raise InputError(f"{folder} is a run, not a model. {advice}")
    raise InputError(f"{folder} has no {MODEL_FILE} or {ADAPTER_FILE}. Name a model's folder.")


def find_model(name: str, revision: str | None = None, *, _seen: tuple[str, ...] = ()) -> Source:
    """Resolve `name` without reading or downloading any weights."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path's own raises on an unknown user)
    if os.path.isfile(path):  # noqa: PTH113 (Path's own raises on a name that is too long)
        raise InputError(f"{path} is a file. Name the folder that holds the model's {MODEL_FILE}.")
    local = os.path.isdir(path)  # noqa: PTH112
    source, file = _find_in_folder(path) if local else _find_on_hub(name, revision)
    if file.name != ADAPTER_FILE:
        return source

    adapter = read_json(file)
    if not isinstance(adapter, dict) or adapter.get("peft_type") != "LORA":
        raise InputError(f"{name} is not a LoRA adapter. Merge it into its model and name that.")
    base = adapter.get("base_model_name_or_path")
    if not base or base in (*_seen, name):
        raise InputError(f"{file} names no base model. Set base_model_name_or_path in it.")
    try:
        return replace(source, base=find_model(base, adapter.get("revision"), _seen=(*_seen, name)))
    except InputError as error:
        raise InputError(f"{file} names a base model that is missing. {error}") from None


def _hash_folder(folder: Path) -> str:
    """Hash the configs whole, and of the weights, which can take minutes to read, a sample."""
    files = sorted(file for file in folder.iterdir() if file.is_file())
    configs = [hash_file(f) for f in files if f.name.endswith(("config.json", ".jinja"))]
    return hash_value(
        [configs, [_sample(f) for f in files if f.suffix in (".safetensors", ".bin")]]
    )


def _sample(path: Path, places: int = 1024) -> str:
    size = path.stat().st_size
    with path.open("rb", buffering=0) as file:
        pieces = (os.pread(file.fileno(), 256, size * i // places) for i in range(places))
        return hash_value([size, b"".join(pieces).hex()])
