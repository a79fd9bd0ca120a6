# Brown et al.'s design for their first task, with a language model small enough for a laptop.
# For a real comparison, put a capable model's `base_url` and `model` in place of `local`.
title: Trees against a language model, for intensive care within 24 hours of triage
data:
  format: mimic
  path: mimic-iv-demo   # the folder of tables, relative to this file
task: {name: ed-icu-24h}
split: {kind: cv, folds: 10}
models:
  catboost: {kind: catboost, encoding: published, inputs: &inputs
    [age, sex, race, arrival, temperature, heart_rate, respiratory_rate, oxygen_saturation,
     systolic_bp, diastolic_bp, pain, acuity, emergency_visits_365d, admissions_365d,
     icu_stays_365d]}
  zero-shot:
    kind: llm
    local: HuggingFaceTB/SmolLM2-135M-Instruct
    question: Will this emergency patient be in intensive care within 24 hours?
    inputs: *inputs
  closest-within-cluster:
    kind: llm
    local: HuggingFaceTB/SmolLM2-135M-Instruct
    question: Will this emergency patient be in intensive care within 24 hours?
    inputs: *inputs
    examples: closest-within-cluster
    sample: 100   # the paper's is 1500
privacy: {levels: [0, 1, 2, 3]}
audit:
  by: [race, sex, age]
  bands: {age: [50]}
  against_rest: {race: White}
  thresholds: [0.5]
  as_published: true
  min_cell: 0   # only because the demonstration data are public
