"""VGG-16 and ResNets in torchvision's layout, as functions of their weights."""

from torch import Tensor
from torch.nn import functional

_VGG_POOLS_AFTER = (2, 7, 14, 21, 28)


def vgg16(weights: dict[str, Tensor], maps: Tensor) -> Tensor:
    for index in range(max(_VGG_POOLS_AFTER) + 1):
        if (kernel := weights.get(f"features.{index}.weight")) is not None:
            maps = functional.conv2d(maps, kernel, weights[f"features.{index}.bias"], padding=1).relu_()
        if index in _VGG_POOLS_AFTER:
            maps = functional.max_pool2d(maps, 2)
    return maps


def resnet(weights: dict[str, Tensor], maps: Tensor) -> Tensor:
    def apply_conv_norm(maps: Tensor, convolution: str, norm: str, stride: int = 1) -> Tensor:
        kernel = weights[f"{convolution}.weight"]
        statistics = (weights[f"{norm}.{name}"] for name in ("running_mean", "running_var", "weight", "bias"))
        return functional.batch_norm(functional.conv2d(maps, kernel, None, stride, kernel.shape[-1] // 2), *statistics)

    maps = functional.max_pool2d(apply_conv_norm(maps, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in sorted(name.removesuffix(".conv1.weight") for name in weights if name.endswith(".conv1.weight")):
        skip, stride = maps, 2 if block.endswith(".0") and block != "layer1.0" else 1
        if f"{block}.downsample.0.weight" in weights:
            skip = apply_conv_norm(maps, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        *inner, last = (1, stride, 1) if f"{block}.conv3.weight" in weights else (stride, 1)
        for index, inner_stride in enumerate(inner, 1):
            maps = apply_conv_norm(maps, f"{block}.conv{index}", f"{block}.bn{index}", inner_stride).relu()
        maps = (
            apply_conv_norm(maps, f"{block}.conv{len(inner) + 1}", f"{block}.bn{len(inner) + 1}", last) + skip
        ).relu()
    return maps
