"""Run the stages as SLURM jobs."""
