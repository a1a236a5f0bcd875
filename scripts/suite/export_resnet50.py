"""Exports timm's ResNet-50 with PyTorch's own exporter: export_resnet50.py WEIGHTS OUTPUT"""

import sys
from pathlib import Path

import timm
import torch


def export(weights: Path, output: Path) -> None:
    model = timm.create_model("resnet50.a1_in1k", pretrained=True, pretrained_cfg_overlay={"file": str(weights)})
    draft = output.with_suffix(".part")
    torch.onnx.export(
        model.eval(),
        (torch.zeros(2, 3, 224, 224),),
        draft,
        input_names=["image"],
        output_names=["logits"],
        dynamic_shapes=({0: "batch", 2: "height", 3: "width"},),
        external_data=False,
        verbose=False,
    )
    draft.replace(output)


if __name__ == "__main__":
    export(Path(sys.argv[1]), Path(sys.argv[2]))
