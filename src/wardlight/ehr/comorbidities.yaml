# ICD codes from Quan et al., Medical Care 2005;43:1130. A code takes all that start with it.
# Charlson weights are those of 1987 and of Quan et al. 2011; Elixhauser's are van Walraven's, 2009.
# In a score, a condition gives way to the graver one that `yields_to` names.
charlson:
  myocardial_infarction:
    weights: {charlson: 1, charlson_2011: 0}
    ICD9: "410 412"
    ICD10: "I21-I22 I25.2"
  heart_failure:
    weights: {charlson: 1, charlson_2011: 2}
    ICD9: "398.91 402.01 402.11 402.91 404.01 404.03 404.11 404.13 404.91 404.93 425.4-425.9 428"
    ICD10: "I09.9 I11.0 I13.0 I13.2 I25.5 I42.0 I42.5-I42.9 I43 I50 P29.0"
  peripheral_vascular:
    weights: {charlson: 1, charlson_2011: 0}
    ICD9: "093.0 437.3 440-441 443.1-443.9 447.1 557.1 557.9 V43.4"
    ICD10: "I70-I71 I73.1 I73.8-I73.9 I77.1 I79.0 I79.2 K55.1 K55.8-K55.9 Z95.8-Z95.9"
  cerebrovascular:
    weights: {charlson: 1, charlson_2011: 0}
    ICD9: "362.34 430-438"
    ICD10: "G45-G46 H34.0 I60-I69"
  dementia:
    weights: {charlson: 1, charlson_2011: 2}
    ICD9: "290 294.1 331.2"
    ICD10: "F00-F03 F05.1 G30 G31.1"
  chronic_pulmonary:
    weights: {charlson: 1, charlson_2011: 1}
    ICD9: "416.8-416.9 490-499 500-505 506.4 508.1 508.8"
    ICD10: "I27.8-I27.9 J40-J47 J60-J67 J68.4 J70.1 J70.3"
  rheumatic:
    weights: {charlson: 1, charlson_2011: 1}
    ICD9: "446.5 710.0-710.4 714.0-714.2 714.8 725"
    ICD10: "M05-M06 M31.5 M32-M34 M35.1 M35.3 M36.0"
  peptic_ulcer:
    weights: {charlson: 1, charlson_2011: 0}
    ICD9: "531-534"
    ICD10: "K25-K28"
  mild_liver:
    weights: {charlson: 1, charlson_2011: 2}
    yields_to: severe_liver
    ICD9: "070.22-070.23 070.32-070.33 070.44 070.54 070.6 070.9 570-571 573.3-573.4 573.8-573.9
      V42.7"
    ICD10: "B18 K70.0-K70.3 K70.9 K71.3-K71.5 K71.7 K73-K74 K76.0 K76.2-K76.4 K76.8-K76.9 Z94.4"
  diabetes:
    weights: {charlson: 1, charlson_2011: 0}
    yields_to: complicated_diabetes
    ICD9: "250.0-250.3 250.8-250.9"
    ICD10: "E10.0-E10.1 E10.6 E10.8-E11.1 E11.6 E11.8-E12.1 E12.6 E12.8-E13.1 E13.6 E13.8-E14.1
      E14.6 E14.8-E14.9"
  complicated_diabetes:
    weights: {charlson: 2, charlson_2011: 1}
    ICD9: "250.4-250.7"
    ICD10: "E10.2-E10.5 E10.7 E11.2-E11.5 E11.7 E12.2-E12.5 E12.7 E13.2-E13.5 E13.7 E14.2-E14.5
      E14.7"
  paralysis:
    weights: {charlson: 2, charlson_2011: 2}
    ICD9: "334.1 342-343 344.0-344.6 344.9"
    ICD10: "G04.1 G11.4 G80.1-G80.2 G81-G82 G83.0-G83.4 G83.9"
  renal:
    weights: {charlson: 2, charlson_2011: 1}
    ICD9: "403.01 403.11 403.91 404.02-404.03 404.12-404.13 404.92-404.93 582 583.0-583.7 585-586
      588.0 V42.0 V45.1 V56"
    ICD10: "I12.0 I13.1 N03.2-N03.7 N05.2-N05.7 N18-N19 N25.0 Z49.0-Z49.2 Z94.0 Z99.2"
  cancer:
    weights: {charlson: 2, charlson_2011: 2}
    yields_to: metastatic_cancer
    ICD9: "140-172 174-195 200-208 238.6"
    ICD10: "C00-C26 C30-C34 C37-C41 C43 C45-C58 C60-C76 C81-C85 C88 C90-C97"
  severe_liver:
    weights: {charlson: 3, charlson_2011: 4}
    ICD9: "456.0-456.2 572.2-572.8"
    ICD10: "I85.0 I85.9 I86.4 I98.2 K70.4 K71.1 K72.1 K72.9 K76.5-K76.7"
  metastatic_cancer:
    weights: {charlson: 6, charlson_2011: 6}
    ICD9: "196-199"
    ICD10: "C77-C80"
  hiv:
    weights: {charlson: 6, charlson_2011: 4}
    ICD9: "042-044"
    ICD10: "B20-B22 B24"
elixhauser:
  heart_failure:
    weights: {elixhauser: 7, elixhauser_count: 1}
    ICD9: "398.91 402.01 402.11 402.91 404.01 404.03 404.11 404.13 404.91 404.93 425.4-425.9 428"
    ICD10: "I09.9 I11.0 I13.0 I13.2 I25.5 I42.0 I42.5-I42.9 I43 I50 P29.0"
  arrhythmia:
    weights: {elixhauser: 5, elixhauser_count: 1}
    ICD9: "426.0 426.10 426.12-426.13 426.7 426.9-427.4 427.6-427.9 785.0 996.01 996.04 V45.0 V53.3"
    ICD10: "I44.1-I44.3 I45.6 I45.9 I47-I49 R00.0-R00.1 R00.8 T82.1 Z45.0 Z95.0"
  valvular:
    weights: {elixhauser: -1, elixhauser_count: 1}
    ICD9: "093.2 394-397 424 746.3-746.6 V42.2 V43.3"
    ICD10: "A52.0 I05-I08 I09.1 I09.8 I34-I39 Q23.0-Q23.3 Z95.2-Z95.4"
  pulmonary_circulation:
    weights: {elixhauser: 4, elixhauser_count: 1}
    ICD9: "415.0-415.1 416 417.0 417.8-417.9"
    ICD10: "I26-I27 I28.0 I28.8-I28.9"
  peripheral_vascular:
    weights: {elixhauser: 2, elixhauser_count: 1}
    ICD9: "093.0 437.3 440-441 443.1-443.9 447.1 557.1 557.9 V43.4"
    ICD10: "I70-I71 I73.1 I73.8-I73.9 I77.1 I79.0 I79.2 K55.1 K55.8-K55.9 Z95.8-Z95.9"
  hypertension:
    weights: {elixhauser: 0, elixhauser_count: 1}
    yields_to: complicated_hypertension
    ICD9: "401"
    ICD10: "I10"
  complicated_hypertension:
    weights: {elixhauser: 0, elixhauser_count: 1}
    ICD9: "402-405"
    ICD10: "I11-I13 I15"
  paralysis:
    weights: {elixhauser: 7, elixhauser_count: 1}
    ICD9: "334.1 342-343 344.0-344.6 344.9"
    ICD10: "G04.1 G11.4 G80.1-G80.2 G81-G82 G83.0-G83.4 G83.9"
  other_neurological:
    weights: {elixhauser: 6, elixhauser_count: 1}
    ICD9: "331.9-332.1 333.4-333.5 333.92 334-335 336.2 340-341 345 348.1 348.3 780.3 784.3"
    ICD10: "G10-G13 G20-G22 G25.4-G25.5 G31.2 G31.8-G31.9 G32 G35-G37 G40-G41 G93.1 G93.4 R47.0 R56"
  chronic_pulmonary:
    weights: {elixhauser: 3, elixhauser_count: 1}
    ICD9: "416.8-416.9 490-499 500-505 506.4 508.1 508.8"
    ICD10: "I27.8-I27.9 J40-J47 J60-J67 J68.4 J70.1 J70.3"
  diabetes:
    weights: {elixhauser: 0, elixhauser_count: 1}
    yields_to: complicated_diabetes
    ICD9: "250.0-250.3"
    ICD10: "E10.0-E10.1 E10.9-E11.1 E11.9-E12.1 E12.9-E13.1 E13.9-E14.1 E14.9"
  complicated_diabetes:
    weights: {elixhauser: 0, elixhauser_count: 1}
    ICD9: "250.4-250.9"
    ICD10: "E10.2-E10.8 E11.2-E11.8 E12.2-E12.8 E13.2-E13.8 E14.2-E14.8"
  hypothyroidism:
    weights: {elixhauser: 0, elixhauser_count: 1}
    ICD9: "240.9 243-244 246.1 246.8"
    ICD10: "E00-E03 E89.0"
  renal:
    weights: {elixhauser: 5, elixhauser_count: 1}
    ICD9: "403.01 403.11 403.91 404.02-404.03 404.12-404.13 404.92-404.93 585-586 588.0 V42.0 V45.1
      V56"
    ICD10: "I12.0 I13.1 N18-N19 N25.0 Z49.0-Z49.2 Z94.0 Z99.2"
  liver:
    weights: {elixhauser: 11, elixhauser_count: 1}
    ICD9: "070.22-070.23 070.32-070.33 070.44 070.54 070.6 070.9 456.0-456.2 570-571 572.2-572.8
      573.3-573.4 573.8-573.9 V42.7"
    ICD10: "B18 I85 I86.4 I98.2 K70 K71.1 K71.3-K71.5 K71.7 K72-K74 K76.0 K76.2-K76.9 Z94.4"
  peptic_ulcer:
    weights: {elixhauser: 0, elixhauser_count: 1}
    ICD9: "531.7 531.9 532.7 532.9 533.7 533.9 534.7 534.9"
    ICD10: "K25.7 K25.9 K26.7 K26.9 K27.7 K27.9 K28.7 K28.9"
  hiv:
    weights: {elixhauser: 0, elixhauser_count: 1}
    ICD9: "042-044"
    ICD10: "B20-B22 B24"
  lymphoma:
    weights: {elixhauser: 9, elixhauser_count: 1}
    ICD9: "200-202 203.0 238.6"
    ICD10: "C81-C85 C88 C90.0 C90.2 C96"
  metastatic_cancer:
    weights: {elixhauser: 12, elixhauser_count: 1}
    ICD9: "196-199"
    ICD10: "C77-C80"
  cancer:
    weights: {elixhauser: 4, elixhauser_count: 1}
    yields_to: metastatic_cancer
    ICD9: "140-172 174-195"
    ICD10: "C00-C26 C30-C34 C37-C41 C43 C45-C58 C60-C76 C97"
  rheumatic:
    weights: {elixhauser: 0, elixhauser_count: 1}
    ICD9: "446 701.0 710.0-710.4 710.8-710.9 711.2 714 719.3 720 725 728.5 728.89 729.30"
    ICD10: "L94.0-L94.1 L94.3 M05-M06 M08 M12.0 M12.3 M30 M31.0-M31.3 M32-M35 M45 M46.1 M46.8-M46.9"
  coagulopathy:
    weights: {elixhauser: 3, elixhauser_count: 1}
    ICD9: "286 287.1 287.3-287.5"
    ICD10: "D65-D68 D69.1 D69.3-D69.6"
  obesity:
    weights: {elixhauser: -4, elixhauser_count: 1}
    ICD9: "278.0"
    ICD10: "E66"
  weight_loss:
    weights: {elixhauser: 6, elixhauser_count: 1}
    ICD9: "260-263 783.2 799.4"
    ICD10: "E40-E46 R63.4 R64"
  fluid_and_electrolyte:
    weights: {elixhauser: 5, elixhauser_count: 1}
    ICD9: "253.6 276"
    ICD10: "E22.2 E86-E87"
  blood_loss_anaemia:
    weights: {elixhauser: -2, elixhauser_count: 1}
    ICD9: "280.0"
    ICD10: "D50.0"
  deficiency_anaemia:
    weights: {elixhauser: -2, elixhauser_count: 1}
    ICD9: "280.1-280.9 281"
    ICD10: "D50.8-D50.9 D51-D53"
  alcohol_misuse:
    weights: {elixhauser: 0, elixhauser_count: 1}
    ICD9: "265.2 291.1-291.3 291.5-291.9 303.0 303.9 305.0 357.5 425.5 535.3 571.0-571.3 980 V11.3"
    ICD10: "E52 F10 G62.1 I42.6 K29.2 K70.0 K70.3 K70.9 T51 Z50.2 Z71.4 Z72.1"
  drug_misuse:
    weights: {elixhauser: -7, elixhauser_count: 1}
    ICD9: "292 304 305.2-305.9 V65.42"
    ICD10: "F11-F16 F18-F19 Z71.5 Z72.2"
  psychosis:
    weights: {elixhauser: 0, elixhauser_count: 1}
    ICD9: "293.8 295 296.04 296.14 296.44 296.54 297-298"
    ICD10: "F20 F22-F25 F28-F29 F30.2 F31.2 F31.5"
  depression:
    weights: {elixhauser: -3, elixhauser_count: 1}
    ICD9: "296.2-296.3 296.5 300.4 309 311"
    ICD10: "F20.4 F31.3-F31.5 F32-F33 F34.1 F41.2 F43.2"
