"""From answers to verdicts and pass@k: the rules, the sandboxed trials and `scored.json`."""
