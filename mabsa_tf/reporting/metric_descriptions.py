"""What each metric means, for the evaluation report."""

_BINARY_CONVENTIONS = {
    "": "above the midpoint of the scale, or not",
    "_has0": "below the midpoint of the scale, or not",
    "_non0": "above or below the midpoint, without the rows labelled exactly at it",
}
_CLASSIFIED_UNITS = {"asc_": "labelled spans (given as targets)", "post_": "whole posts", "": "labelled spans or texts"}

METRIC_DESCRIPTIONS = {
    "joint_f1": "Harmonic mean of joint precision and joint recall.",
    "joint_precision": "Fraction of predicted aspects whose span and class both match a label.",
    "joint_recall": "Fraction of labelled aspects that were predicted with the exact span and class.",
    "ate_f1": "Aspect term extraction: F1 of exact spans, ignoring the class.",
    **{f"{key}accuracy": f"Fraction of {unit} that got the correct class." for key, unit in _CLASSIFIED_UNITS.items()},
    **{f"{key}macro_f1": f"Unweighted mean of each class's F1 on {unit}." for key, unit in _CLASSIFIED_UNITS.items()},
    **{f"acc2{key}": f"Binary accuracy: {rule}." for key, rule in _BINARY_CONVENTIONS.items()},
    **{f"f1{key}": f"F1 of the two classes of acc2{key}, weighted by label count." for key in _BINARY_CONVENTIONS},
    "acc7": "Accuracy after rounding score and label to seven equally spaced levels.",
    "mae": "Mean absolute error, in units of the score. Lower is better.",
    "corr": "Pearson correlation of scores and labels, from -1 to 1.",
    "rows": "Rows evaluated.",
    "error_rows": "Rows that could not be predicted. They count as misses here, and are left out below.",
    "unreadable_rows": "Rows predicted from the text alone, because a media file could not be read.",
    "training_rows": "Rows left out because the model was trained on them.",
    "media_share": "Fraction of rows for which the model used another modality besides the text.",
    "engine": "What ran the network: reference is the SavedModel.",
}
