"""Read users' files and hub data sets as rows, samples and benchmarks."""
