# One of NYUTron's five tasks. nyutron.py runs them all, from pretraining to export.
data: {format: omop, path: hospital}
task: {name: notes-readmission}
split: {kind: temporal}
models:
  encoder: {kind: encoder, pretrained: pretrained, epochs: 3}
  tfidf: {kind: tfidf}
audit: {by: [race, sex]}
