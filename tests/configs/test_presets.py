import pytest

from mabsa_tf import MabsaError, get_preset
from mabsa_tf.configs import read_config


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"epoch": 3}, "Unknown setting 'epoch'. Did you mean 'epochs'"),
        ({"heads": [2]}, "Unknown setting 'heads'"),
        ({"epochs": 0}, "epochs: input should be greater than 0"),
        ({"epochs": 1.5}, "epochs: .* not 1.5"),
        ({"epochs": True}, "`epochs` is not a boolean"),
        ({"labels": ["a", "A"]}, "must be distinct"),
        ({"labels": [False, True]}, "put those names in quotes"),
        ({"label_codes": [0, 1]}, "one distinct integer for each"),
        ({"learning_rate": float("nan")}, "learning_rate"),
        ({"optimizer": "sgd"}, "'adam' or 'adamw'"),
    ],
)
def test_invalid_setting_is_named(overrides, message):
    with pytest.raises(MabsaError, match=message):
        get_preset("chifn", **overrides)


def test_settings_file_extends_a_preset(tmp_path):
    (tmp_path / "mine.yaml").write_text("preset: chifn-no-gcn\nlearning_rate: 3e-4\noptimizer: AdamW\n")
    config = read_config(tmp_path / "mine.yaml")
    assert (config.parser, config.trained_layers, config.learning_rate, config.optimizer) == (None, 0, 0.0003, "adamw")
