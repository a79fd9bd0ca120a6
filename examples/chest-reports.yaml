# Indiana University's chest X-ray reports: a label graph's matches, alone and beside TF-IDF.
title: Twenty findings in chest X-ray reports, with a label graph
data: {path: iu_rr_20labels.csv.gz}
task:
  outcome: labels
  label_separator: "|"
  graph: chest-20
  text: text
  ignore: [id, fold, mesh]
split: {kind: column, column: split, train: train, validation: val, test: test}
models:
  rules: {kind: rules}
  tfidf: {kind: tfidf}
  trees: {kind: tfidf, learner: boosted}
  both: {kind: ensemble, of: [tfidf, trees]}
experiments: {learning_curve: [185, 500]}
