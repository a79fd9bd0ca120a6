# Brown et al.'s design for their second task. They had audit logs, where this has each patient's
# history: every model takes the features that matter most in its training rows.
title: Trees against a language model, for discharge within 24 hours
data:
  format: mimic
  path: mimic-iv-demo   # the folder of tables, relative to this file
task:
  name: discharge-24h
  inputs: [age, sex, race, insurance, weekday, days_in_visit]
split: {kind: cv, folds: 10}
models:
  catboost: {kind: catboost, encoding: published, top_k: 21}
  zero-shot:
    kind: llm
    local: HuggingFaceTB/SmolLM2-135M-Instruct
    question: Will this inpatient be discharged alive within 24 hours?
    sample: 300   # the paper's is 1500
  closest-within-cluster:
    kind: llm
    local: HuggingFaceTB/SmolLM2-135M-Instruct
    question: Will this inpatient be discharged alive within 24 hours?
    examples: closest-within-cluster
    sample: 100
privacy: {levels: [0, 1, 2, 3]}
audit:
  by: [race, sex, age]
  bands: {age: [50]}
  against_rest: {race: White}
  thresholds: [0.5]
  as_published: true
  min_cell: 0   # only because the demonstration data are public
