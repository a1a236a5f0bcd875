"""Exports timm's ResNet-50 with PyTorch's own exporter: export_resnet50.py WEIGHTS OUTPUT"""

import sys
import warnings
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
        dynamic_axes={"image": {0: "batch", 2: "height", 3: "width"}, "logits": {0: "batch"}},
        opset_version=17,
        # The newer exporter's optimizer gives two convolutions of this model one bias, which no engine can run.
        dynamo=False,
    )
    draft.replace(output)


if __name__ == "__main__":
    warnings.simplefilter("ignore", DeprecationWarning)
    export(Path(sys.argv[1]), Path(sys.argv[2]))
