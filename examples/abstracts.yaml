# Other labels and other text: the Medical Abstracts corpus of Schopf, Braun and Matthes.
title: Conditions in medical abstracts
data: {path: medical_tc_test.csv.gz}
task: {outcome: condition_label, graph: conditions.yaml, text: medical_abstract}
split: {kind: random, test: 0.3}
models:
  rules: {kind: rules}
  tfidf: {kind: tfidf}
