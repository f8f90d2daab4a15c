"""`measured.yaml`: the site's profile, with the speeds that the smoke test found."""

import yaml

from cruxtune.core.config.cluster import ClusterConfig, MeasuredConfig
from cruxtune.core.config.load import flatten, validate
from cruxtune.core.config.tree import Config
from cruxtune.core.config.yaml_text import parse_yaml
from cruxtune.core.files import write_text
from cruxtune.slurm.folder import JobFolder

_HEADING = "# Written by `cruxtune submit --smoke`. Give it to `plan` or `submit` as --cluster.\n"
_HARDWARE = {"partition", "gpu_type", "gpus_per_node", "cpu_ranks"}


def write_measured(site: ClusterConfig, folder: JobFolder) -> None:
    """How many nodes to use is left to the config that the profile is used with."""
    profile = site.model_dump(mode="json", exclude_defaults=True, exclude={"nodes"})
    write_text(folder.measured, _HEADING + yaml.safe_dump(profile, sort_keys=False))


def with_measured(config: Config, folder: JobFolder) -> Config:
    """Take the speeds from the folder's smoke test, unless they are given or of other hardware."""
    site, path = config.cluster, folder.measured
    if site.measured != MeasuredConfig() or not path.exists():
        return config
    tried = validate(flatten("cluster", parse_yaml(path), path)).cluster
    if tried.model_dump(include=_HARDWARE) != site.model_dump(include=_HARDWARE):
        return config
    return config.model_copy(
        update={"cluster": site.model_copy(update={"measured": tried.measured})}
    )
