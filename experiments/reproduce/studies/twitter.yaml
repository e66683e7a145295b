runs:
  images-chifn: {preset: chifn, variants: {images: true}}
  images-frozen: &images {preset: chifn-frozen, seeds: 3, variants: {images: true}}
  images-softmax-gate: {<<: *images, overrides: {fusion_gate: softmax}}
  images-shuffled: {<<: *images, variants: {images: true, shuffle: image}}
  images-no-boundary: {<<: *images, preset: chifn-no-boundary}
  images-no-gcn: {<<: *images, preset: chifn-no-gcn}
  images-no-fusion: {<<: *images, preset: chifn-no-fusion}

  chifn-plus-2015: {preset: chifn-plus, seeds: 3, variants: {images: false, year: 2015}}
  chifn-plus-2017: {preset: chifn-plus, seeds: 3, variants: {images: false, year: 2017}}
  fine-tuned-2015: {preset: chifn-plus, seeds: 2, base_model: chifn-plus-2017, overrides: {epochs: 4}, variants: {images: false, year: 2015}}
  ten-epochs-2017: {preset: chifn-plus, overrides: {epochs: 10, patience: 10}, variants: {images: false, year: 2017}}
  four-epochs-2015:
    preset: chifn-plus
    overrides: &four {epochs: 4, encoder_learning_rate: 5.0e-5, adam_beta2: 0.95}
    variants: {images: false, year: 2015}
  large-2017:
    preset: chifn-plus
    overrides: {<<: *four, text_encoder: FacebookAI/roberta-large, trained_layers: 12, encoder_learning_rate: 4.0e-5}
    variants: {images: false, year: 2017}
  chifn-plus: {preset: chifn-plus, variants: {images: false}}
  large-top-six:
    preset: chifn-plus
    overrides: {text_encoder: FacebookAI/roberta-large, trained_layers: 6, epochs: 5, encoder_learning_rate: 8.0e-5}
    variants: {images: false}
  chifn: {preset: chifn, seeds: 3, variants: {images: false}}
  chifn-fast: {preset: chifn-fast, teacher: chifn-plus, variants: {images: false}}
  chifn-frozen: {preset: chifn-frozen, seeds: 3, variants: {images: false}}
  chifn-no-boundary: {preset: chifn-no-boundary, seeds: 3, variants: {images: false}}
  chifn-no-gcn: {preset: chifn-no-gcn, seeds: 3, variants: {images: false}}
  chifn-no-fusion: {preset: chifn-no-fusion, seeds: 3, variants: {images: false}}
  chifn-literal: {preset: chifn-literal, seeds: 3, variants: {images: false}}
  bert-linear: {preset: bert-linear, seeds: 3, variants: {images: false}}
  bert-crf: {preset: bert-crf, seeds: 3, variants: {images: false}}

  protocol-literal: {preset: chifn-literal, variants: {images: false, held_out: 0.1}}
  protocol-frozen: {preset: chifn-frozen, variants: {images: false, held_out: 0.1}}

  captions: &captions {preset: chifn-frozen, seeds: 3, overrides: {captions: true}, variants: {images: false, captions: captions}}
  captions-shuffled: {<<: *captions, variants: {images: false, captions: captions, shuffle: caption}}

  chifn-2017: {preset: chifn, variants: {images: false, year: 2017}}
  few-50: &few50 {preset: chifn, variants: {images: false, year: 2015, subsample: 50}}
  few-200: &few200 {preset: chifn, variants: {images: false, year: 2015, subsample: 200}}
  few-1000: &few1000 {preset: chifn, variants: {images: false, year: 2015, subsample: 1000}}
  few-50-one-pass: {<<: *few50, overrides: {min_epoch_steps: 0}}
  few-200-one-pass: {<<: *few200, overrides: {min_epoch_steps: 0}}
  few-50-fine-tuned: {<<: *few50, base_model: chifn-2017}
  few-200-fine-tuned: {<<: *few200, base_model: chifn-2017}
  few-1000-fine-tuned: {<<: *few1000, base_model: chifn-2017}

tables:
  twitter-presets:
    metrics: [joint_f1*, asc_macro_f1*, confidence, matched_accuracy]
    difference: joint_f1
    rows:
      - {label: "`chifn-plus` on 2015", run: chifn-plus-2015}
      - {label: "`chifn-plus` on 2017", run: chifn-plus-2017}
      - {label: "`chifn`", run: chifn}
      - {label: "`chifn-plus`", run: chifn-plus, baseline: chifn}
      - {label: "`chifn-fast`, distilled from `chifn-plus`", run: chifn-fast, baseline: chifn}
  twitter-variations:
    metrics: [joint_f1*, asc_macro_f1*]
    rows:
      - {label: "Ten epochs, on 2017", run: ten-epochs-2017}
      - {label: "Four epochs with `adam_beta2=0.95`, on 2015", run: four-epochs-2015}
      - {label: "The same with RoBERTa-large's top twelve layers, on 2017", run: large-2017}
      - {label: "RoBERTa-large's top six layers, on both years", run: large-top-six}
      - {label: "The 2017 model, fine-tuned on 2015 for four epochs", run: fine-tuned-2015}
  chifn-ablations:
    metrics: [joint_f1*, ate_f1]
    published: Published extraction, sentiment F1
    difference: joint_f1
    rows:
      - {label: "`chifn`", run: chifn, baseline: chifn-frozen, published: "0.858, 0.853"}
      - {label: "`chifn-frozen`", run: chifn-frozen, published: "0.858, 0.853"}
      - {label: "`chifn-no-boundary`", run: chifn-no-boundary, baseline: chifn-frozen, published: "0.819, 0.814"}
      - {label: "`chifn-no-gcn`", run: chifn-no-gcn, baseline: chifn-frozen, published: "0.851, 0.838"}
      - {label: "`chifn-no-fusion`", run: chifn-no-fusion, baseline: chifn-frozen, published: "0.741, 0.573"}
      - {label: "`chifn-literal`", run: chifn-literal, baseline: chifn-frozen}
      - {label: "`bert-linear`", run: bert-linear, baseline: chifn-frozen}
      - {label: "`bert-crf`", run: bert-crf, baseline: chifn-frozen}
  chifn-images:
    metrics: [joint_f1*, ate_f1]
    published: Published extraction, sentiment F1
    difference: joint_f1
    rows:
      - {label: "`chifn`", run: images-chifn, baseline: images-frozen, published: "0.858, 0.853"}
      - {label: "`chifn-frozen`", run: images-frozen, published: "0.858, 0.853"}
      - {label: "`chifn-no-boundary`", run: images-no-boundary, baseline: images-frozen, published: "0.819, 0.814"}
      - {label: "`chifn-no-gcn`", run: images-no-gcn, baseline: images-frozen, published: "0.851, 0.838"}
      - {label: "`chifn-no-fusion`", run: images-no-fusion, baseline: images-frozen, published: "0.741, 0.573"}
  image-gain:
    metrics: [joint_f1*, asc_macro_f1]
    difference: joint_f1
    rows:
      - {label: Text only, run: chifn-frozen}
      - {label: Text and image, run: images-frozen, baseline: chifn-frozen}
      - {label: Text and shuffled image, run: images-shuffled, baseline: chifn-frozen}
  fusion-gate:
    split: dev
    metrics: [joint_f1*, asc_macro_f1]
    difference: joint_f1
    rows:
      - {label: "`fusion_gate=sigmoid`", run: images-frozen}
      - {label: "`fusion_gate=softmax`, as published", run: images-softmax-gate, baseline: images-frozen}
  chifn-protocol:
    metrics: [ate_f1, joint_f1, token_boundaries, token_tags, token_all_o]
    published: Published extraction, sentiment F1
    rows:
      - {label: "`chifn-literal`", run: protocol-literal, published: "0.858, 0.853"}
      - {label: "`chifn-frozen`", run: protocol-frozen}
  captions:
    metrics: [joint_f1*, asc_macro_f1]
    difference: joint_f1
    rows:
      - {label: Text only, run: chifn-frozen}
      - {label: Text and caption, run: captions, baseline: chifn-frozen}
      - {label: Text and shuffled caption, run: captions-shuffled, baseline: chifn-frozen}
  learning-curve:
    metrics: [joint_f1, ate_f1, asc_macro_f1]
    x_label: Training posts
    difference: joint_f1
    rows:
      - {label: From scratch, x: 50, run: few-50}
      - {label: From scratch, x: 200, run: few-200}
      - {label: From scratch, x: 1000, run: few-1000}
      - {label: One pass per epoch, x: 50, run: few-50-one-pass, baseline: few-50}
      - {label: One pass per epoch, x: 200, run: few-200-one-pass, baseline: few-200}
      - {label: Fine-tuned from the 2017 model, x: 50, run: few-50-fine-tuned, baseline: few-50}
      - {label: Fine-tuned from the 2017 model, x: 200, run: few-200-fine-tuned, baseline: few-200}
      - {label: Fine-tuned from the 2017 model, x: 1000, run: few-1000-fine-tuned, baseline: few-1000}
