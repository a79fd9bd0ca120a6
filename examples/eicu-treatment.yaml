# Zhou and Sun's analyses by age and by race, on eICU. The open demonstration set has 1,603 eligible
# stays, so expect most answers to be withheld, not estimable or inconclusive.
title: Intensity of treatment and death in hospital
data:
  format: eicu
  path: eicu   # the folder of tables, relative to this file
task: {name: icu-mortality}   # covariates and severity end at 24 hours
models:
  apache: {kind: column, column: apache_iva}
audit:
  by: [age, race]
  bands: {age: [65]}
  severity: severity
  as_published: true
treatment:
  levels: intensity
  control: conservative
  level: intensive
  window: 24 hours
