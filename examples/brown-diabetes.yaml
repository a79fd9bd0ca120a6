# Brown et al.'s design on a table: Diabetes 130-US Hospitals, from the UCI repository.
title: Trees against a language model, for readmission within 30 days
data:
  path: diabetic_data.csv.gz
  missing: ["?"]
task:
  outcome: readmitted
  event: ["<30"]
  patient: patient_nbr
  exclude: {discharge_disposition_id: [11, 13, 14, 19, 20, 21]}   # died, or went to a hospice
  inputs: [age, gender, race, payer_code, time_in_hospital, number_inpatient, number_emergency,
           number_diagnoses, insulin]
split: {kind: cv, folds: 10}
models:
  catboost: {kind: catboost, encoding: published, trees: 200}   # the paper has the default, 1000
  zero-shot:
    kind: llm
    local: HuggingFaceTB/SmolLM2-135M-Instruct
    question: &question Will this patient with diabetes be readmitted within 30 days?
    names: &names
      payer_code: insurance
      time_in_hospital: days in hospital
      number_inpatient: admissions last year
      number_emergency: emergency visits last year
      number_diagnoses: diagnoses
    values: &values
      payer_code: {MC: Medicare, MD: Medicaid, BC: Blue Cross, SP: Self-pay}
    sample: 1500
  closest-within-cluster:
    kind: llm
    local: HuggingFaceTB/SmolLM2-135M-Instruct
    question: *question
    names: *names
    values: *values
    examples: closest-within-cluster
    sample: 300
privacy:
  levels: [0, 1, 2, 3]
  demographics:
    payer_code:
      1: {Medicare: MC, Medicaid: MD, Blue Cross: BC, Self-pay: SP}
      2: {Medicare or Medicaid: [MC, MD]}
audit:
  by: [race, gender, age]
  against_rest:
    race: Caucasian
    age: ["[50-60)", "[60-70)", "[70-80)", "[80-90)", "[90-100)"]
  thresholds: [0.5]
  as_published: true
