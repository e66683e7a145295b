chifn:
  description: CHIFN as in the paper; BERT's upper layers are trained
  model: chifn
  text_encoder: google-bert/bert-base-uncased
  trained_layers: 6
  epochs: 5
  batch_size: 10
  learning_rate: 5.0e-4
  encoder_learning_rate: 7.0e-5
  optimizer: adam
  l2: 1.0e-4
  dropout: 0.3
  min_epoch_steps: 50

chifn-plus:
  description: The most accurate for posts; RoBERTa, a light head, and calibration on dev
  preset: chifn
  text_encoder: FacebookAI/roberta-base
  trained_layers: 10
  image_encoder: timm/resnet50.a1_in1k
  captions: true
  word_layer: dense
  parser: null
  image_attention: false
  fusion_gate: null
  boundary_guidance: null
  tagger: factored
  calibrate: true
  epochs: 6
  batch_size: 16
  learning_rate: 5.0e-4
  encoder_learning_rate: 6.0e-5
  optimizer: adamw
  l2: 0.01
  dropout: 0.1
  min_epoch_steps: 40

chifn-frozen:
  description: CHIFN on a frozen BERT, the cheap base for ablations
  preset: chifn
  trained_layers: 0
  epochs: 12
  learning_rate: 1.0e-3

chifn-no-boundary:
  description: chifn-frozen without the boundary module
  preset: chifn-frozen
  boundary_guidance: null

chifn-no-gcn:
  description: chifn-frozen without the parser and the GCN
  preset: chifn-frozen
  parser: null

chifn-no-fusion:
  description: chifn-frozen without the gated fusion module
  preset: chifn-frozen
  fusion_gate: null

chifn-literal:
  description: chifn-frozen with equations 6, 9-11, 13, 16 and 25 as published
  preset: chifn-frozen
  gcn_skip: false
  photo_keys: last
  photo_queries: first
  fusion_gate: softmax
  boundary_guidance: product

bert-linear:
  description: A baseline for posts; a linear tagger on a frozen BERT, text only
  preset: chifn-frozen
  photos: false
  word_layer: null
  parser: null
  image_attention: false
  fusion_gate: null
  boundary_guidance: null
  learning_rate: 3.0e-3
  dropout: 0.1

bert-crf:
  description: bert-linear with a CRF
  preset: bert-linear
  tagger: crf

lg-bert:
  description: LG-BERT as in the paper; the Gate Channel is residual to the feed-forward blocks
  model: lg-bert
  text_encoder: google-bert/bert-base-uncased
  trained_layers: 12
  epochs: 6
  batch_size: 16
  learning_rate: 2.0e-4
  encoder_learning_rate: 4.0e-5
  optimizer: adamw
  l2: 0.01
  min_epoch_steps: 16

lg-bert-plus:
  description: The most accurate for utterances; RoBERTa-large with its own heads and no gates
  preset: lg-bert
  text_encoder: FacebookAI/roberta-large
  lowercase: true
  heads: null
  gate_channel: null
  trained_layers: 12
  encoder_learning_rate: 3.0e-5

lg-bert-literal:
  description: LG-BERT with the Gate Channel in place of the feed-forward blocks, as published
  preset: lg-bert
  gate_channel: literal

bert-text:
  description: Row A of LG-BERT's ablations; plain BERT, text only
  preset: lg-bert
  heads: null
  gate_channel: null
  text_attention: false
  audio: null

bert-heads:
  description: Row B1; bert-text with 16, 12, 8 and 4 heads
  preset: bert-text
  heads: [16, 12, 8, 4]

bert-gate:
  description: Row B2; bert-text with the Gate Channel
  preset: bert-text
  gate_channel: grafted

bert-tensor-fusion:
  description: Row B3; bert-text with self-attention and tensor fusion of the audio
  preset: bert-text
  text_attention: true
  audio: features

cm-bert:
  description: Row B4; bert-text with CM-BERT's masked multimodal attention
  preset: bert-text
  audio: features
  masked_attention: true

tfn:
  description: A baseline for utterances; the Tensor Fusion Network on a frozen BERT
  model: tfn
  <<: &on_frozen_bert
    text_encoder: google-bert/bert-base-uncased
    trained_layers: 0
    epochs: 12
    patience: 5
    batch_size: 32
    learning_rate: 1.0e-3
    encoder_learning_rate: 2.0e-5
    optimizer: adamw
    l2: 0.01
    dropout: 0.2
    min_epoch_steps: 16

lmf:
  description: A baseline for utterances; Low-rank Multimodal Fusion on a frozen BERT
  model: lmf
  <<: *on_frozen_bert

mult:
  description: A baseline for utterances; the Multimodal Transformer on a frozen BERT
  model: mult
  <<: *on_frozen_bert
  fusion_units: 48

chifn-fast:
  description: A small CHIFN with no parser and a light image encoder; best trained with distill
  preset: chifn
  text_encoder: sentence-transformers/all-MiniLM-L6-v2
  image_encoder: timm/resnet18.a1_in1k
  image_size: 160
  parser: null
  lstm_units: 64
  attention_heads: 4
  epochs: 8
  batch_size: 32
  learning_rate: 2.0e-3
  encoder_learning_rate: 3.0e-4
  optimizer: adamw
  l2: 0.01
  dropout: 0.1

lg-bert-fast:
  description: A small LG-BERT with the encoder's own heads and no gates; best trained with distill
  preset: lg-bert
  text_encoder: sentence-transformers/all-MiniLM-L6-v2
  heads: null
  gate_channel: null
  epochs: 8
  batch_size: 32
  learning_rate: 5.0e-4
  encoder_learning_rate: 1.5e-4
