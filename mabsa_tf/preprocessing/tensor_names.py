"""The names of the SavedModel's inputs and outputs. The strings are part of the model format."""

TOKEN_IDS = "piece_ids"
PADDING_MASK = "piece_mask"
WORD_STARTS = "word_starts"
WORD_MASK = "word_mask"
ADJACENCY = "adjacency"
PIXELS = "pixels"
HAS_IMAGE = "has_photo"
AUDIO_FEATURES = "audio_features"
AUDIO_MASK = "audio_mask"

TAG_LOGITS = "tag_logits"
CHAIN_LOGITS = "chain_logits"
BOUNDARY_LOGITS = "boundary_logits"
CLASS_LOGITS = "polarity_logits"
SCORE = "score"

# In a label tensor: this position has no label.
IGNORE_INDEX = -1
