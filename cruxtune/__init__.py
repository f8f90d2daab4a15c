"""Fine-tune language models to reason about code execution.

The names here are the public API: see docs/api.md. Each is imported when first used, so that
scoring and the sandbox's workers never pay for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from cruxtune.core.version import __version__ as __version__

_HOMES = {
    "CruxtuneError": "core.errors",
    "DecontamFilter": "decontam.row_filter",
    "EvalConfig": "core.config.evaluation",
    "EvaluationCallback": "eval_hooks.training.callback",
    "InputError": "core.errors",
    "WandbConfig": "core.config.tracking",
    "analyse": "analysis.models.analyse",
    "cancel": "slurm.status",
    "compare": "analysis.comparison",
    "decontaminate": "decontam.stage",
    "evaluate": "eval_hooks.evaluate",
    "execution_reward": "eval_hooks.reward",
    "export": "runs.export",
    "export_examples": "data_prep.examples",
    "generate": "data_prep.generate",
    "import_samples": "data_prep.sources.importing",
    "plan": "train.planning.plan",
    "report": "analysis.report",
    "run": "pipeline",
    "run_study": "runs.study",
    "score": "eval_hooks.score",
    "status": "slurm.status",
    "submit": "slurm.submit",
    "watch": "train.watch",
}

if TYPE_CHECKING:
    from cruxtune.analysis.comparison import compare as compare
    from cruxtune.analysis.models.analyse import analyse as analyse
    from cruxtune.analysis.report import report as report
    from cruxtune.core.config.evaluation import EvalConfig as EvalConfig
    from cruxtune.core.config.tracking import WandbConfig as WandbConfig
    from cruxtune.core.errors import CruxtuneError as CruxtuneError
    from cruxtune.core.errors import InputError as InputError
    from cruxtune.data_prep.examples import export_examples as export_examples
    from cruxtune.data_prep.generate import generate as generate
    from cruxtune.data_prep.sources.importing import import_samples as import_samples
    from cruxtune.decontam.row_filter import DecontamFilter as DecontamFilter
    from cruxtune.decontam.stage import decontaminate as decontaminate
    from cruxtune.eval_hooks.evaluate import evaluate as evaluate
    from cruxtune.eval_hooks.reward import execution_reward as execution_reward
    from cruxtune.eval_hooks.score import score as score
    from cruxtune.eval_hooks.training.callback import EvaluationCallback as EvaluationCallback
    from cruxtune.pipeline import run as run
    from cruxtune.runs.export import export as export
    from cruxtune.runs.study import run_study as run_study
    from cruxtune.slurm.status import cancel as cancel
    from cruxtune.slurm.status import status as status
    from cruxtune.slurm.submit import submit as submit
    from cruxtune.train.planning.plan import plan as plan
    from cruxtune.train.watch import watch as watch
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'cruxtune' has no attribute '{name}'")
        return getattr(import_module(f"cruxtune.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
