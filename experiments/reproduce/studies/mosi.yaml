runs:
  lg-bert-plus: {preset: lg-bert-plus, seeds: 3}
  lg-bert: {preset: lg-bert, seeds: 3}
  lg-bert-fast: {preset: lg-bert-fast, teacher: lg-bert-plus}
  tfn: {preset: tfn, seeds: 3}
  lmf: {preset: lmf, seeds: 3}
  mult: {preset: mult, seeds: 3}
  lg-bert-short: {preset: lg-bert, overrides: &short {epochs: 4}}
  bert-text: {preset: bert-text, overrides: *short}
  bert-heads: {preset: bert-heads, overrides: *short}
  bert-gate: {preset: bert-gate, overrides: *short}
  bert-tensor-fusion: {preset: bert-tensor-fusion, overrides: *short}
  cm-bert: {preset: cm-bert, overrides: *short}
  lg-bert-literal: {preset: lg-bert-literal, overrides: *short}

tables:
  mosi-presets:
    metrics: [acc2, acc2_non0, acc7, mae, corr]
    difference: mae
    rows:
      - {label: "`lg-bert`", run: lg-bert}
      - {label: "`lg-bert-plus`", run: lg-bert-plus, baseline: lg-bert}
      - {label: "`lg-bert-fast`, distilled from `lg-bert-plus`", run: lg-bert-fast, baseline: lg-bert}
  lg-bert-baselines:
    metrics: &paper_metrics [acc2, f1, mae]
    published: Published accuracy, F1
    difference: acc2
    rows:
      - {label: "`lg-bert`", run: lg-bert, published: "0.838, 0.839"}
      - {label: "`tfn`", run: tfn, baseline: lg-bert, published: "0.771"}
      - {label: "`lmf`", run: lmf, baseline: lg-bert, published: "0.764, 0.757"}
      - {label: "`mult`", run: mult, baseline: lg-bert, published: "0.830, 0.828"}
  lg-bert-ablations:
    metrics: *paper_metrics
    published: Published accuracy, F1
    difference: acc2
    rows:
      - {label: "A, `bert-text`", run: bert-text, published: "0.837, 0.837"}
      - {label: "B1, `bert-heads`", run: bert-heads, baseline: bert-text, published: "0.821, 0.821"}
      - {label: "B2, `bert-gate`", run: bert-gate, baseline: bert-text, published: "0.822, 0.822"}
      - {label: "B3, `bert-tensor-fusion`", run: bert-tensor-fusion, baseline: bert-text, published: "0.834, 0.835"}
      - {label: "B4, `cm-bert`", run: cm-bert, baseline: bert-text, published: "0.824, 0.823"}
      - {label: "D, `lg-bert`", run: lg-bert-short, baseline: bert-text, published: "0.838, 0.839"}
      - {label: "D as published, `lg-bert-literal`", run: lg-bert-literal, baseline: bert-text}
