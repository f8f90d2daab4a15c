# paper-34b on functions of the wide grammar, which are more like those that people write.
#
# docs/results.md compares the two grammars on the lab model.
extends: paper-34b

data:
  grammar: wide
