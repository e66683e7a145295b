"""The presets chifn and lg-bert in PyTorch, with the weights of a Keras model."""

import json
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from experiments.internals import Arrays, tensor_names
from experiments.json_lines import JsonObject
from experiments.torch_vision import vgg16

# LG-BERT's paper pads to 50 tokens. CHIFN's pads to 30 words, which are about 50 tokens in its tweets.
_PAPER_SEQUENCE_LENGTH = 50
MAX_BATCH_TOKENS = 512  # faster in PyTorch than half or twice as many
# The names of the cached outputs of the frozen encoders in a batch.
TOKEN_STATES, REGIONS = "token_states", "regions"


class PortedModel(nn.Module):
    """Makes a PyTorch module for each Keras layer, by name, so that PyTorch's own tools apply to it."""

    def __init__(self, weights: dict[str, Tensor], manifest: JsonObject) -> None:
        super().__init__()
        self.settings, self.text_config = manifest["settings"], manifest["encoders"]["text"]
        self.frozen_count = max(self.text_config["layers"] - self.settings["trained_layers"], 0)
        self.parts = nn.ModuleDict()
        for name in ("pieces", "positions"):
            self.parts[name] = nn.Embedding.from_pretrained(weights[f"embedding/{name}"])
        for path, weight in weights.items():
            name, _, kind = path.rpartition("/")
            if kind == "gamma":
                epsilon = self.text_config["epsilon"] if name.startswith(("embedding", "block_")) else 1e-5
                self._add_module(name, nn.LayerNorm(len(weight), epsilon), weight=weight, bias=weights[f"{name}/beta"])
            elif kind == "recurrent_kernel":
                kernel, bias = weights[f"{name}/kernel"], weights[f"{name}/bias"]
                state = {"weight_ih_l0": kernel.T, "weight_hh_l0": weight.T, "bias_ih_l0": bias, "bias_hh_l0": 0 * bias}
                self._add_module(
                    name.removesuffix("/lstm_cell"), nn.LSTM(len(kernel), len(weight), batch_first=True), **state
                )
            elif kind == "kernel" and weight.ndim == 2 and "lstm_cell" not in name:
                bias = weights.get(f"{name}/bias", torch.zeros(weight.shape[1]))
                self._add_module(name, nn.Linear(*weight.shape, device="meta"), weight=weight.T, bias=bias)

    def _add_module(self, name: str, module: nn.Module, **state: Tensor) -> None:
        module.load_state_dict({key: value.contiguous() for key, value in state.items()}, assign=True)
        self.parts[name] = module

    def is_frozen(self, name: str) -> bool:
        root = name.partition("/")[0]
        return root in ("pieces", "positions", "embedding", *(f"block_{index}" for index in range(self.frozen_count)))

    def apply_dropout(self, states: Tensor, name: str = "") -> Tensor:
        return functional.dropout(states, self._get_dropout(name))

    def _get_dropout(self, name: str) -> float:
        if not self.training or self.is_frozen(name):
            return 0.0
        return self.settings["encoder_dropout" if name.startswith("block_") else "dropout"]

    def apply_attention(self, name: str, queries: Tensor, keys: Tensor, mask: Tensor | None, heads: int) -> Tensor:
        query, key, value = (
            self.parts[f"{name}/attention/{part}"](states).unflatten(-1, (heads, -1)).transpose(1, 2)
            for part, states in (("query", queries), ("key", keys), ("value", keys))
        )
        attention_mask = None if mask is None else mask[:, None, None].bool()
        dropout = self._get_dropout(name) if name.startswith("block_") else 0.0
        attended = (
            functional.scaled_dot_product_attention(query, key, value, attention_mask, dropout)
            .transpose(1, 2)
            .flatten(2)
        )
        return self.parts[f"{name}/attention/merge"](attended)

    def apply_block(
        self, name: str, queries: Tensor, attended: Tensor, activation: Callable[[Tensor], Tensor] = functional.relu
    ) -> Tensor:
        states = skip = self.parts[f"{name}/attention_norm"](queries + self.apply_dropout(attended, name))
        if f"{name}/expand" not in self.parts:
            return states
        if f"{name}/channel/memory" in self.parts:
            projected, update = (self.parts[f"{name}/channel/{part}"](states) for part in ("memory", "update"))
            candidate = torch.addcmul(projected, states, projected.sigmoid()).tanh()
            skip = states + update.sigmoid() * (candidate - states)
        intermediate = activation(self.parts[f"{name}/expand"](states))
        return self.parts[f"{name}/output_norm"](
            skip + self.apply_dropout(self.parts[f"{name}/contract"](intermediate), name)
        )

    def _apply_blocks(self, states: Tensor, mask: Tensor, indices: range) -> Tensor:
        heads = self.settings.get("heads") or [self.text_config["heads"]]
        for index in indices:
            name, num_heads = f"block_{index}", heads[index * len(heads) // self.text_config["layers"]]
            states = self.apply_block(
                name, states, self.apply_attention(name, states, states, mask, num_heads), functional.gelu
            )
        return states

    def encode_frozen_prefix(self, batch: dict[str, Tensor]) -> Tensor:
        ids = batch[tensor_names.TOKEN_IDS]
        embedded = self.parts["pieces"](ids) + self.parts["positions"].weight[: ids.shape[1]]
        return self._apply_blocks(
            self.parts["embedding/norm"](embedded), batch[tensor_names.PADDING_MASK], range(self.frozen_count)
        )

    def encode_text(self, batch: dict[str, Tensor]) -> Tensor:
        """Compute the text encoder's last states, starting from the cached frozen prefix if `batch` has it."""
        states = batch[TOKEN_STATES] if TOKEN_STATES in batch else self.encode_frozen_prefix(batch)
        upper = range(self.frozen_count, self.text_config["layers"])
        return self._apply_blocks(
            self.apply_dropout(states, f"block_{upper.start}"), batch[tensor_names.PADDING_MASK], upper
        )

    def apply_bilstm(self, name: str, states: Tensor, lengths: Tensor) -> Tensor:
        mirrored = (lengths[:, None] - 1 - torch.arange(states.shape[1])).clamp(min=0)[..., None]
        backwards = self.parts[f"{name}/backwards"](states.take_along_dim(mirrored, 1))[0].take_along_dim(mirrored, 1)
        return torch.cat([self.parts[f"{name}/forwards"](states)[0], backwards], -1)


class Chifn(PortedModel):
    def __init__(self, weights: dict[str, Tensor], manifest: JsonObject) -> None:
        super().__init__(weights, manifest)
        self.transitions = nn.Parameter(weights["boundary/transitions"])
        self.image_config = manifest["encoders"]["photo"]
        self.vgg: dict[str, Tensor] = {}
        convolutions = sorted(path.removesuffix("/kernel") for path, weight in weights.items() if weight.ndim == 4)
        for index, name in zip((0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28), convolutions, strict=False):
            kernel = weights[f"{name}/kernel"].permute(3, 2, 0, 1)
            self.vgg[f"features.{index}.weight"] = kernel.contiguous(memory_format=torch.channels_last)
            self.vgg[f"features.{index}.bias"] = weights[f"{name}/bias"]

    def encode_images(self, pixels: Tensor) -> Tensor:
        dtype = self.transitions.dtype
        self.vgg = {name: weight.to(dtype) for name, weight in self.vgg.items()}
        images = pixels * torch.tensor(self.image_config["scale"]) + torch.tensor(self.image_config["offset"])
        return vgg16(self.vgg, images.to(dtype).permute(0, 3, 1, 2)).flatten(2).transpose(1, 2)

    def attend_to_image(self, text: Tensor, batch: dict[str, Tensor]) -> Tensor:
        attended, present = torch.zeros_like(text), batch[tensor_names.HAS_IMAGE].bool()
        if present.any():
            regions = (
                batch[REGIONS][present] if REGIONS in batch else self.encode_images(batch[tensor_names.PIXELS][present])
            )
            lengths = torch.full((len(regions),), regions.shape[1])
            regions = self.apply_bilstm(
                "region_lstm/lstm", self.parts["region_lstm/norm"](self.apply_dropout(regions)), lengths
            )
            image_context = self.apply_attention(
                "textual_attention", text[present], regions, None, self.settings["attention_heads"]
            )
            attended[present] = image_context.to(text.dtype)
        return self.apply_block("textual_attention", text, attended)

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        mask = batch[tensor_names.WORD_MASK]
        words = self.encode_text(batch).take_along_dim(batch[tensor_names.WORD_STARTS].long()[..., None], 1)
        text = self.apply_bilstm("text_lstm", self.apply_dropout(words), mask.sum(1))
        adjacency = batch[tensor_names.ADJACENCY] + torch.eye(mask.shape[1])
        scale = adjacency.sum(-1, keepdim=True).rsqrt() * mask[..., None]
        graph, convolved = (scale * adjacency * scale.mT).to(text.dtype), text
        for index in range(2):
            convolved = self.parts[f"graph/convolution_{index}"](graph @ convolved).relu()
        text = text + convolved
        queries = self.attend_to_image(text, batch) if self.image_config else text
        attended = self.apply_attention("image_attention", queries, text, mask, self.settings["attention_heads"])
        attended = self.apply_block("image_attention", queries, attended)
        gate = self.parts["fusion/weigh"](torch.cat([attended, text], -1)).sigmoid()
        fused = self.apply_dropout(self.parts["fusion/fuse"](torch.cat([gate * attended, text], -1)).tanh())
        boundaries = self.parts["boundary/classify"](fused)
        guide = self.parts["prediction/guide"](boundaries.softmax(-1) @ self.transitions).log_softmax(-1)
        return {
            tensor_names.BOUNDARY_LOGITS: boundaries,
            tensor_names.TAG_LOGITS: guide + self.parts["prediction/classify"](fused),
        }


class LgBert(PortedModel):
    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        states = self.encode_text(batch)
        attended = self.apply_attention(
            "text_attention", states[:, :1], states, batch[tensor_names.PADDING_MASK], self.text_config["heads"]
        )
        text = self.apply_block("text_attention", states[:, :1], attended)[:, 0]

        mask = batch[tensor_names.AUDIO_MASK]
        steps = self.parts["audio_lstm/lower"](batch[tensor_names.AUDIO_FEATURES].to(text.dtype))[0]
        steps = self.parts["audio_lstm/project"](self.parts["audio_lstm/upper"](steps)[0]).tanh()
        last = steps.take_along_dim((mask.sum(1) - 1).clamp(min=0)[:, None, None], 1)
        audio = self.apply_block(
            "audio_attention", last, self.apply_attention("audio_attention", last, steps, mask, 1)
        )[:, 0]
        audio = torch.where(mask[:, :1].bool(), audio, 0)

        left, right = (
            functional.pad(self.parts[f"fusion/{name}_projection"](vector), (0, 1), value=1)
            for name, vector in (("text", text), ("audio", audio))
        )
        fused = self.parts["fusion/fuse"]((left[:, :, None] * right[:, None]).flatten(1)).relu()
        return {
            tensor_names.SCORE: self.parts["regressor"](self.apply_dropout(torch.cat([text, audio, fused], -1)))[:, 0]
        }


def load_model(model_directory: Path, weights: Path) -> PortedModel:
    manifest = json.loads((model_directory / "config.json").read_bytes())
    return {"chifn": Chifn, "lg-bert": LgBert}[manifest["settings"]["model"]](load_file(weights), manifest)


def to_tensors(batch: Arrays, padded: bool = False) -> dict[str, Tensor]:
    """Convert `batch` to tensors. If `padded`, its tokens are padded to the papers' sequence length."""
    tensors = {name: torch.from_numpy(array) for name, array in batch.items()}
    for name in (tensor_names.TOKEN_IDS, tensor_names.PADDING_MASK) if padded else ():
        tensors[name] = functional.pad(tensors[name], (0, max(_PAPER_SEQUENCE_LENGTH - tensors[name].shape[1], 0)))
    return tensors


def to_arrays(outputs: dict[str, Tensor]) -> Arrays:
    return {name: output.float().numpy() for name, output in outputs.items()}
