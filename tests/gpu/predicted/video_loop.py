"""One loop serves two cameras: it uploads a picture, resizes it, runs a detector or a classifier, and reads back."""

import torch
import torchvision
from stopwatch import chosen_changes, run_apart, turns
from torch_model import Model, on_gpu

CHANGES = chosen_changes("launch-together", "threads", "processes", "cuda-graphs", "pinned-copies")
OWN_STREAMS = bool(CHANGES & {"launch-together", "threads"})


def camera(height, width):
    return torch.randint(256, (height, width, 3), dtype=torch.uint8)


def prepare(picture, size):
    planes = picture.permute(2, 0, 1)[None].half() / 127.5 - 1
    return torch.nn.functional.interpolate(planes, size=size, mode="bilinear")


def detector():
    ssd = on_gpu(torchvision.models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None))

    def detect(picture):
        found = ssd.head(list(ssd.backbone(prepare(picture, (320, 320))).values()))
        scores = found["cls_logits"].softmax(-1).amax(-1, keepdim=True)
        return torch.cat([found["bbox_regression"], scores], -1)

    return Model(detect, camera(1080, 1920), CHANGES, OWN_STREAMS)


def classifier():
    resnext = on_gpu(torchvision.models.resnext50_32x4d())

    def classify(picture):
        tiles = prepare(picture, (3 * 224, 4 * 224)).unfold(2, 224, 224).unfold(3, 224, 224)
        return resnext(tiles.permute(0, 2, 3, 1, 4, 5).reshape(12, 3, 224, 224)).softmax(-1)

    return Model(classify, camera(720, 1280), CHANGES, OWN_STREAMS)


def main():
    if CHANGES & {"threads", "processes"}:
        run_apart([detector, classifier], "processes" in CHANGES)
        return
    models = [detector(), classifier()]
    for due in turns(0, 1):
        if "launch-together" in CHANGES:
            for index in due:
                models[index].launch()
            for index in due:
                models[index].result()
        else:
            for index in due:
                models[index]()


if __name__ == "__main__":
    main()
