"""MobileNetV2 without trained weights, where `torch.hub` looks before it would download one."""

from torch import nn

# Expansion, channels, blocks and first stride of each stage.
STAGES = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1)]
STAGES += [(6, 160, 3, 2), (6, 320, 1, 1)]


def unit(given, channels, size=1, stride=1, groups=1):
    convolution = nn.Conv2d(given, channels, size, stride, size // 2, groups=groups, bias=False)
    return [convolution, nn.BatchNorm2d(channels), nn.ReLU6()]


class Bottleneck(nn.Sequential):
    def __init__(self, given, channels, stride, expansion):
        wide = given * expansion
        widen = unit(given, wide) if expansion > 1 else []
        super().__init__(*widen, *unit(wide, wide, 3, stride, wide), *unit(wide, channels)[:2])
        self.skips = stride == 1 and given == channels

    def forward(self, x):
        return x + super().forward(x) if self.skips else super().forward(x)


def mobilenet_v2(pretrained):
    layers, given = unit(3, 32, 3, 2), 32
    for expansion, channels, blocks, stride in STAGES:
        for block in range(blocks):
            layers.append(Bottleneck(given, channels, 1 if block else stride, expansion))
            given = channels
    head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(0.2), nn.Linear(1280, 1000)]
    return nn.Sequential(*layers, *unit(given, 1280), *head)
