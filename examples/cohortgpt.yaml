# CohortGPT's design on Indiana University's chest X-ray reports: the graph's forms, and the ways
# of choosing examples. For a model of real size, give `base_url` and `model` in place of `local`.
title: Graph forms and example selectors for a language model
data: {path: iu_rr_20labels.csv.gz}
task:
  outcome: labels
  label_separator: "|"
  graph: chest-20
  text: text
  ignore: [id, fold, mesh]
split: {kind: column, column: split, train: train, test: val}
models:
  keywords: {kind: rules}
  names: {kind: llm, local: &llm HuggingFaceTB/SmolLM2-135M-Instruct, sample: 60, shots: 3, examples: random, graph: none}
  tree: {kind: llm, local: *llm, sample: 60, shots: 3, examples: random, graph: tree}
  relations: {kind: llm, local: *llm, sample: 60, shots: 3, examples: random, graph: relations}
  rules: {kind: llm, local: *llm, sample: 60, shots: 3, examples: random}
  nearest: {kind: llm, local: *llm, sample: 60, shots: 3, examples: nearest, encoder: &encoder sentence-transformers/all-MiniLM-L6-v2}
  learned: {kind: llm, local: *llm, sample: 60, shots: 3, examples: learned, encoder: *encoder, budget: 160}
audit: {min_cell: 0}  # the reports are public, and the sample is small
