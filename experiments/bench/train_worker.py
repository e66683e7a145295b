"""A PyTorch baseline's training run. Like `mabsa-tf train`, it logs the dev metric after each epoch."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

import mabsa_tf
from experiments.bench.torch_models import (
    MAX_BATCH_TOKENS,
    REGIONS,
    TOKEN_STATES,
    PortedModel,
    load_model,
    to_arrays,
    to_tensors,
)
from experiments.internals import (
    Arrays,
    Engine,
    batch_by_length,
    collate,
    collate_labels,
    compute_model_metrics,
    decode_scored_rows,
    get_monitored_metric,
    get_split_records,
    get_token_count,
    load_data_for_model,
    make_shuffled_batches,
    tensor_names,
)
from mabsa_tf.configs import Config

_IMAGE_BATCH_SIZE = 8


@torch.no_grad()
def cache_frozen_features(model: PortedModel, windows: list[Arrays]) -> None:
    """Add the frozen encoders' outputs to each of `windows`, and remove its pixels."""
    for indices in batch_by_length(windows):
        batch_windows = [windows[index] for index in indices]
        batch = to_tensors(collate(batch_windows))
        for window, states in zip(batch_windows, model.encode_frozen_prefix(batch).float().numpy(), strict=True):
            window[TOKEN_STATES] = states[: get_token_count(window)]
        if tensor_names.PIXELS in batch:
            regions = torch.cat(list(map(model.encode_images, batch[tensor_names.PIXELS].split(_IMAGE_BATCH_SIZE))))
            for window, feature_maps in zip(batch_windows, regions.float().numpy(), strict=True):
                window[REGIONS] = feature_maps
                del window[tensor_names.PIXELS]


def make_optimizer(model: PortedModel, config: Config, fused: bool) -> torch.optim.Optimizer:
    groups: dict[tuple[float, float], list[torch.Tensor]] = {}
    for path, weight in model.named_parameters():
        name = path.removeprefix("parts.")
        weight.requires_grad = not model.is_frozen(name.partition(".")[0])
        if not weight.requires_grad:
            continue
        is_pretrained = name.startswith("block_") and "/channel/" not in name
        decay = config.l2 if config.optimizer == "adamw" else 2 * config.l2 * (not is_pretrained)
        learning_rate = config.encoder_learning_rate if is_pretrained else config.learning_rate
        groups.setdefault((learning_rate, decay * (weight.ndim > 1)), []).append(weight)
    parameter_groups = [
        {"params": weights, "lr": learning_rate, "weight_decay": decay}
        for (learning_rate, decay), weights in groups.items()
    ]
    return torch.optim.Adam(parameter_groups, fused=fused, decoupled_weight_decay=config.optimizer == "adamw")


def compute_loss(outputs: dict[str, torch.Tensor], labels: dict[str, torch.Tensor]) -> torch.Tensor:
    if tensor_names.SCORE in labels:
        return functional.l1_loss(outputs[tensor_names.SCORE].float(), labels[tensor_names.SCORE])
    losses = [
        functional.cross_entropy(outputs[name].float().mT, tags.long(), ignore_index=tensor_names.IGNORE_INDEX)
        for name, tags in labels.items()
    ]
    return torch.stack(losses).sum()


def train_baseline(style: str, model_directory: Path, weights_path: Path, data_path: Path, epochs: int) -> None:
    codec, model = mabsa_tf.load_codec(model_directory), load_model(model_directory, weights_path)
    config, is_tuned = codec.config, style != "research"
    datasets = load_data_for_model(data_path, config, mabsa_tf.ReadOptions()).datasets
    train_examples, dev_examples = (
        codec.encode_records(get_split_records(datasets, split), training=split == "train")
        for split in ("train", "dev")
    )
    windows = [window for example in train_examples for window in example.inputs]
    labels = [window_labels for example in train_examples for window_labels in codec.encode_labels(example)]
    autocast = torch.autocast("cpu", torch.bfloat16, enabled=style == "torch-bf16")
    torch.manual_seed(config.seed)
    optimizer = make_optimizer(model, config, fused=is_tuned)
    if is_tuned:
        dev_windows = [window for example in dev_examples for window in example.inputs]
        with autocast:
            cache_frozen_features(model.eval(), windows + dev_windows)

    # With all lengths equal, batches are not bucketed by length.
    lengths = np.array([get_token_count(window) * is_tuned for window in windows])
    total_steps = epochs * -(-len(windows) // config.batch_size)
    warmup_steps = max(config.warmup * total_steps, 1)
    decay_steps = max(total_steps - warmup_steps, 1)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / warmup_steps, (total_steps - step) / decay_steps, 1)
    )

    def forward(batch: Arrays) -> dict[str, torch.Tensor]:
        with autocast:
            return model(to_tensors(batch, padded=not is_tuned))

    def iterate_batches(epoch: int) -> Iterator[tuple[Arrays, Arrays]]:
        for indices in make_shuffled_batches(lengths, config.batch_size, (config.seed, epoch)):
            batch = collate([windows[index] for index in indices])
            is_dropped = (torch.rand(len(indices)) < config.media_dropout).numpy()
            for name in batch.keys() & {tensor_names.HAS_IMAGE, tensor_names.AUDIO_MASK}:
                batch[name][is_dropped] = 0
            yield batch, collate_labels([labels[index] for index in indices])

    engine = Engine(style, lambda batch: to_arrays(forward(batch)), MAX_BATCH_TOKENS)
    for epoch in range(epochs):
        model.train()
        for batch, batch_labels in iterate_batches(epoch):
            compute_loss(forward(batch), to_tensors(batch_labels)).backward()
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
        model.eval()
        with torch.no_grad():
            scored_rows = decode_scored_rows(codec, codec.predict_examples(dev_examples, engine))
        metrics = compute_model_metrics(codec, scored_rows)
        name, _ = get_monitored_metric(codec, metrics)
        print(f"Epoch {epoch + 1}/{epochs}: dev {name} {metrics[name]:.4f}", file=sys.stderr, flush=True)


if __name__ == "__main__":
    train_baseline(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), Path(sys.argv[4]), int(sys.argv[5]))
