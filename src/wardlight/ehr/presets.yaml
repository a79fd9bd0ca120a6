# What models learn from: named inputs, and the history of every code where a preset has one.
standard:
  inputs: &usual
    [age, sex, visit_type, department, admission_type, arrival, insurance, days_in_visit,
     discharged_to, emergency_visits_365d, admissions_365d]
  history: {windows: [30 days, 365 days, all], summaries: [count, last]}
ward:
  inputs:
    [age, sex, department, admission_type, arrival, insurance, days_in_visit, weekday,
     emergency_visits_30d, emergency_visits_90d, emergency_visits_365d, admissions_30d,
     admissions_90d, admissions_365d, icu_stays_30d, icu_stays_90d, icu_stays_365d]
  history: {windows: [24 hours, all], summaries: [count, min, max, last]}
triage:  # Brown et al.
  inputs:
    [age, sex, race, arrival, temperature, heart_rate, respiratory_rate, oxygen_saturation,
     systolic_bp, diastolic_bp, pain, acuity, chest_pain, abdominal_pain, headache, breathlessness,
     back_pain, cough, nausea, fever, syncope, dizziness, emergency_visits_30d,
     emergency_visits_90d, emergency_visits_365d, admissions_30d, admissions_90d, admissions_365d,
     icu_stays_30d, icu_stays_90d, icu_stays_365d]
dream:  # the winner of the EHR DREAM Challenge
  inputs: *usual
  history:
    windows: [7 days, 30 days, 90 days, 180 days, all]
    summaries: [count, last]
    disjoint: true
    roll_up: true
  models: {half_life_days: 3800, tune_on: latest}
# NYUTron's structured baselines.
lace:
  inputs: [days_in_visit, urgent, charlson, earlier_emergency_visits]
saps-apache:
  inputs:
    [age, department, lowest_heart_rate, highest_heart_rate, lowest_systolic_bp,
     highest_systolic_bp, lowest_temperature, highest_temperature, highest_urea_nitrogen,
     lowest_sodium, highest_sodium, lowest_potassium, highest_potassium, highest_bilirubin,
     lowest_white_cells, highest_white_cells, lowest_ph, highest_creatinine, lowest_hematocrit]
admission:
  inputs: [age, sex, admission_type, arrival, urgent, department, insurance]
claim-form:
  inputs: [age, sex, insurance, department, site, admission_type, days_in_visit, discharged_to]
  history: {windows: [30 days], summaries: [count], codes: BILLED}
