"""`python -m cruxtune`, for launchers such as torchrun."""

from cruxtune.cli.main import main

main()
