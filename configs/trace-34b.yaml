# Code Llama 34B on execution traces: paper-34b, with each answer after the trace of its call.
#
# An epoch over the same samples has about three times as many tokens. For equal compute, give
# both presets one train.max_tokens. docs/traces.md has the format and what evaluation reports.
extends: paper-34b

train:
  prompt: trace
  trace_tokens: 512
  # Room for the longest trace, and for a function's ten examples to share its code.
  max_length: 2048
  micro_batch_tokens: 8192
