runs:
  fused: &fused
    preset: chifn-plus
    seeds: 3
    overrides: &short {epochs: 2, trained_layers: 6, encoder_learning_rate: 5.0e-5, adam_beta2: 0.95}
    variants: &post_level {post_level: "post : "}
  text-only: {<<: *fused, overrides: {<<: *short, photos: false}}
  shuffled: {<<: *fused, variants: {<<: *post_level, shuffle: image}}

tables:
  photos:
    metrics: [post_accuracy, post_macro_f1]
    difference: post_accuracy
    rows:
      - {label: Text only, run: text-only}
      - {label: Text and image, run: fused, baseline: text-only}
      - {label: Text and shuffled image, run: shuffled, baseline: text-only}
