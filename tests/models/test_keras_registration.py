import subprocess
import sys
from pathlib import Path

import keras
import pytest

import mabsa_tf.models  # noqa: F401
from mabsa_tf.utils.keras_registration import SERIALIZABLE_CLASSES

KERAS_FILE = Path(__file__).parents[1] / "fixtures" / "format_v1" / "aspects.keras"
CHECK_NO_HEAVY_IMPORTS = "assert not {'keras', 'tensorflow', 'numpy'} & sys.modules.keys()"


def test_every_registered_class_is_listed():
    registered = {
        name.removeprefix("mabsa_tf>")
        for name, value in keras.saving.get_custom_objects().items()
        if name.startswith("mabsa_tf>") and isinstance(value, type)
    }
    assert registered == set(SERIALIZABLE_CLASSES)


@pytest.mark.parametrize(
    "imports", [f"import mabsa_tf; {CHECK_NO_HEAVY_IMPORTS}; import keras", "import keras, mabsa_tf"]
)
def test_load_model_after_plain_import(imports):
    script = (
        f"import sys; {imports}; model = keras.saving.load_model(sys.argv[1])\n"
        "print(sorted({weight.path.partition('/')[0] for weight in model.trainable_weights}))"
    )
    process = subprocess.run([sys.executable, "-c", script, KERAS_FILE], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    # The embedding, block_0 and the image encoder stay frozen.
    expected = "block_1 boundary fusion graph image_attention prediction region_lstm text_lstm textual_attention"
    assert process.stdout.strip() == str(expected.split())
