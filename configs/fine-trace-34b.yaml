# Code Llama 34B on fine traces of the wide grammar's functions.
#
# docs/results.md compares the formats on the lab model. For equal compute with wide-34b, give both
# presets one train.max_tokens.
extends: trace-34b

data:
  grammar: wide

train:
  prompt: fine-trace
