"""All the estimates for one run, and the GPU-hours that they come to."""

from dataclasses import dataclass

from cruxtune.train.planning.duration import Duration, estimate_duration
from cruxtune.train.planning.inference_jobs import InferenceJob, plan_watch
from cruxtune.train.planning.memory import Memory, estimate_memory
from cruxtune.train.planning.saving import Save, planned_saves
from cruxtune.train.planning.workload import Workload


@dataclass(frozen=True)
class Budget:
    work: Workload
    memory: Memory
    saves: list[Save]
    duration: Duration
    watch: InferenceJob

    @property
    def watch_seconds(self) -> float:
        """Its job starts with training, and ends when it has evaluated the last checkpoint."""
        if not self.watch.tasks:
            return 0
        all_of_them = len(self.work.config.evaluation_steps) * self.watch.seconds
        return max(self.duration.total + self.watch.seconds, all_of_them)

    @property
    def watch_gpu_hours(self) -> float:
        return self.watch.gpus * self.watch_seconds / 3600

    @property
    def gpu_hours(self) -> float:
        """Of training and of `watch`."""
        hardware = self.work.hardware
        return hardware.on_gpu * hardware.ranks * self.duration.total / 3600 + self.watch_gpu_hours


def estimate_budget(work: Workload) -> Budget:
    memory, saves = estimate_memory(work), planned_saves(work)
    return Budget(work, memory, saves, estimate_duration(work, memory, saves), plan_watch(work))
