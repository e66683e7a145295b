"""Record what the original PyTorch encoders compute, for the tests in tests/backbones.

Needs torch and transformers, in an environment of their own: python -m experiments.reference_outputs
"""

import json
from collections.abc import Callable
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from transformers import AutoModel, AutoTokenizer

from experiments.torch_vision import resnet, vgg16

TEXT = "Café Wembley was unbelievably freezing"
TEXT_ENCODERS = (
    "google-bert/bert-base-uncased",
    "sentence-transformers/all-MiniLM-L6-v2",
    "FacebookAI/roberta-base",
    "FacebookAI/roberta-large",
)
IMAGE_ENCODERS = {"timm/vgg16.tv_in1k": vgg16, "timm/resnet18.a1_in1k": resnet, "timm/resnet50.a1_in1k": resnet}


def compute_text_reference(name: str) -> dict[str, object]:
    ids = AutoTokenizer.from_pretrained(name)(" " + TEXT, return_tensors="pt")["input_ids"]
    states = AutoModel.from_pretrained(name).eval()(ids).last_hidden_state[0]
    return {"text": TEXT, "ids": ids[0].tolist(), "states": states[:, ::96].tolist()}


def compute_image_reference(
    name: str, encode: Callable[[dict[str, torch.Tensor], torch.Tensor], torch.Tensor]
) -> dict[str, object]:
    """Summarize an encoder's last feature maps of a test pattern, with ImageNet normalization."""
    channel, row, column = torch.meshgrid(torch.arange(3), torch.arange(224), torch.arange(224), indexing="ij")
    pixels = (row * (channel + 1) + column * column // 40) % 256
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    maps = encode(load_file(hf_hub_download(name, "model.safetensors")), ((pixels / 255 - mean) / std)[None])
    return {"region_sums": maps[0].sum(0).flatten().tolist(), "channel_sums": maps[0].sum((1, 2))[::8].tolist()}


if __name__ == "__main__":
    with torch.no_grad():
        references = {name: compute_text_reference(name) for name in TEXT_ENCODERS}
        references |= {name: compute_image_reference(name, encode) for name, encode in IMAGE_ENCODERS.items()}
    rounded = json.loads(json.dumps(references), parse_float=lambda number: round(float(number), 5))
    (Path(__file__).parents[1] / "tests" / "backbones" / "reference_outputs.json").write_text(
        json.dumps(rounded) + "\n"
    )
