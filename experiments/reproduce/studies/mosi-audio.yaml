runs:
  fused: &fused {preset: lg-bert-fast, seeds: 3, variants: {speaker_folds: 4}}
  text-only: {<<: *fused, overrides: {audio: null}}
  shuffled: {<<: *fused, variants: {speaker_folds: 4, shuffle: audio}}

tables:
  sound:
    metrics: [mae, acc2, corr]
    difference: mae
    rows:
      - {label: Text only, run: text-only}
      - {label: Text and audio, run: fused, baseline: text-only}
      - {label: Text and shuffled audio, run: shuffled, baseline: text-only}
