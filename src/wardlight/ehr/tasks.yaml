# The built-in tasks. A study writes its own with the same keys, or changes any key of these.
mortality-180d:
  title: Death within 180 days
  at: start
  outcome: DEATH
  horizon: 180 days
readmission-30d: &readmission
  title: Readmission within 30 days
  visits: inpatient
  at: end
  outcome: VISIT//inpatient
  horizon: 30 days
inpatient-mortality: &mortality
  title: Death in hospital
  visits: inpatient
  at: start
  outcome: STAY//died
  resolved_by: STAY
length-of-stay: &stay
  title: Length of stay
  visits: inpatient
  at: start
  quantity: days
  classes: {0-2 days: 0, 3 days: 3, 4-5 days: 4, over 5 days: 6}
comorbidity-index: &comorbidity
  title: Charlson index of the stay
  visits: inpatient
  at: start
  quantity: charlson
  classes: {"0": 0, 1-2: 1, 3-4: 3, 5 or more: 5}
insurance-denial: &denial
  title: Denial of the stay's claim
  visits: inpatient
  at: end
  outcome: CLAIM//denied
  resolved_by: CLAIM
ed-icu-24h:
  title: Intensive care within 24 hours of triage
  visits: emergency
  at: start
  outcome: VISIT//icu
  horizon: 24 hours
  preset: triage
discharge-24h:
  title: Discharge within 24 hours
  visits: inpatient
  at: midnight
  outcome: STAY//survived
  resolved_by: STAY
  horizon: 24 hours
  preset: ward
icu-mortality:
  title: Death in hospital after a day in intensive care
  visits: icu
  at: start
  after: 24 hours
  min_age: 18
  outcome: STAY//died
  resolved_by: STAY
  preset: ward
# NYUTron's five tasks. Each preset is the task's structured baseline.
notes-readmission:
  <<: [*readmission, &from_notes {notes: visit, wait_for_note: true, note_types: admission}]
  note_types: discharge
  preset: lace
notes-mortality: {<<: [*mortality, *from_notes], preset: saps-apache}
notes-length-of-stay: {<<: [*stay, *from_notes], preset: admission}
notes-comorbidity: {<<: [*comorbidity, *from_notes], preset: admission}
notes-denial: {<<: [*denial, *from_notes], at: start, preset: claim-form, history: none}
