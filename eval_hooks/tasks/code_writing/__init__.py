"""Code writing: HumanEval and BigCodeBench, judged by their own tests."""
