"""The timed models. Each has the layers and sizes of its namesake, and a small form for a software device."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from gpu_check.net import Net, Value


def resnet50(net: Net, small: bool, batch: int) -> Value:
    pixels, width, depths = (32, 4, (1, 2)) if small else (224, 64, (3, 4, 6, 3))
    x = net.halve_by_max(net.relu(net.conv(net.input(batch, 3, pixels, pixels), width, 7, 2)))
    for stage, depth in enumerate(depths):
        for block in range(depth):
            inner, stride = width << stage, 2 if stage > 0 and block == 0 else 1
            y = net.relu(net.conv(net.relu(net.conv(x, inner, 1, gain=1.4)), inner, 3, stride, gain=1.4))
            x = net.relu(
                net.add(net.conv(y, 4 * inner, 1, gain=0.3), x if block else net.conv(x, 4 * inner, 1, stride))
            )
    return net.linear(net.mean_of_pixels(x), 10 if small else 1000)


def _attend(net: Net, x: Value, context: Value, heads: int, bias: bool = True) -> Value:
    q, k, v = (net.linear(source, x.shape[-1], bias) for source in (x, context, context))
    return net.linear(net.attention(q, k, v, heads), x.shape[-1])


def _feed_forward(net: Net, x: Value) -> Value:
    return net.linear(net.gelu(net.linear(x, 4 * x.shape[-1])), x.shape[-1])


def bert_base(net: Net, small: bool) -> Value:
    batch, length, vocabulary, width, heads, layers = (2, 9, 50, 32, 2, 1) if small else (8, 128, 30522, 768, 12, 12)
    x = net.layer_norm(net.add(net.embedded_tokens(batch, length, vocabulary, width), net.weight((length, width))))
    for _ in range(layers):
        x = net.layer_norm(net.add(x, _attend(net, x, x, heads)))
        x = net.layer_norm(net.add(x, _feed_forward(net, x)))
    return x


def whisper_base_encoder(net: Net, small: bool) -> Value:
    bands, frames, width, heads, layers = (8, 18, 32, 2, 1) if small else (80, 3000, 512, 8, 6)
    x = net.gelu(net.conv(net.gelu(net.conv(net.input(1, bands, frames), width, 3)), width, 3, 2))
    x = net.add(net.transpose(x, 0, 2, 1), net.weight((frames // 2, width)))
    for _ in range(layers):
        y = net.layer_norm(x)
        x = net.add(x, _attend(net, y, y, heads))
        x = net.add(x, _feed_forward(net, net.layer_norm(x)))
    return net.layer_norm(x)


def diffusion_unet(net: Net, small: bool) -> Value:
    """One step of Stable Diffusion 1.5 for a 512x512 image, with and without the prompt."""
    widths, layers, groups, heads = ((16, 32), 1, 4, 2) if small else ((320, 640, 1280, 1280), 2, 32, 8)
    x, text = (
        (net.input(2, 4, 6, 6), net.input(2, 5, 16)) if small else (net.input(2, 4, 64, 64), net.input(2, 77, 768))
    )
    time = net.silu(net.linear(net.silu(net.linear(net.input(2, widths[0]), 4 * widths[0])), 4 * widths[0]))

    def residual(x: Value, width: int) -> Value:
        y = net.conv(net.silu(net.group_norm(x, groups)), width, 3)
        y = net.add(y, net.reshape(net.linear(time, width), 2, width, 1, 1))
        y = net.conv(net.silu(net.group_norm(y, groups)), width, 3)
        return net.add(x if x.shape[1] == width else net.conv(x, width, 1), y)

    def transformer(x: Value) -> Value:
        batch, width, rows, columns = x.shape
        y = net.transpose(net.conv(net.group_norm(x, groups), width, 1), 0, 2, 3, 1)
        y = net.reshape(y, batch, rows * columns, width)
        z = net.layer_norm(y)
        y = net.add(y, _attend(net, z, z, heads, bias=False))
        y = net.add(y, _attend(net, net.layer_norm(y), text, heads, bias=False))
        z = net.layer_norm(y)
        y = net.add(y, net.linear(net.mul(net.linear(z, 4 * width), net.gelu(net.linear(z, 4 * width))), width))
        return net.add(x, net.conv(net.transpose(net.reshape(y, batch, rows, columns, width), 0, 3, 1, 2), width, 1))

    def layer(x: Value, level: int) -> Value:
        x = residual(x, widths[level])
        return transformer(x) if level < len(widths) - 1 else x

    skips = [net.conv(x, widths[0], 3)]
    for level, width in enumerate(widths):
        for _ in range(layers):
            skips.append(layer(skips[-1], level))
        if level < len(widths) - 1:
            skips.append(net.conv(skips[-1], width, 3, 2))
    x = residual(transformer(residual(skips[-1], widths[-1])), widths[-1])
    for level in reversed(range(len(widths))):
        for _ in range(layers + 1):
            x = layer(net.concat_channels(x, skips.pop()), level)
        if level > 0:
            x = net.conv(net.double_by_nearest(x), widths[level], 3)
    return net.conv(net.silu(net.group_norm(x, groups)), 4, 3)


def decoder(net: Net, small: bool, nibbles: bool, is_prompt: bool, layers: int = 22, vocabulary: int = 32000) -> Value:
    """TinyLlama's sizes, without its rotary embeddings. It reads a prompt of 512 tokens, or the token after it."""
    sizes = (1, 64, 32, 16, 96, 50, 9) if small else (layers, 2048, 256, 64, 5632, vocabulary, 512)
    layers, width, key_width, head_size, hidden, vocabulary, prompt = sizes
    project = net.nibble_linear if nibbles else partial(net.linear, bias=False)
    x = net.embedded_tokens(1, prompt if is_prompt else 1, vocabulary, width)
    for _ in range(layers):
        y = net.rms_norm(x)
        q, k, v = (project(y, columns) for columns in (width, key_width, key_width))
        x = net.add(x, project(net.cached_attention(q, k, v, head_size, 0 if is_prompt else prompt, 2 * prompt), width))
        y = net.rms_norm(x)
        x = net.add(x, project(net.mul(net.silu(project(y, hidden)), project(y, hidden)), width))
    return project(net.rms_norm(net.last_position(x)), vocabulary)


# A kernel alone is run this many times in a row, so that a run's own cost is small beside it.
REPEATS = 8


def _repeated(x: Value, layer: Callable[[Value], Value]) -> Value:
    for _ in range(REPEATS):
        x = layer(x)
    return x


def products(net: Net, small: bool, rows: int, size: int, nibbles: bool = False) -> Value:
    rows, size = (min(rows, 20), 32) if small else (rows, size)
    return _repeated(
        net.input(rows, size), lambda x: net.nibble_linear(x, size) if nibbles else net.linear(x, size, False)
    )


def convolutions(net: Net, small: bool) -> Value:
    x = net.input(1, 8, 5, 5) if small else net.input(32, 128, 28, 28)
    return _repeated(x, lambda x: net.conv(x, x.shape[1], 3))


def attentions(net: Net, small: bool) -> Value:
    shape, heads = ((1, 9, 16), 2) if small else ((4, 2048, 1024), 16)
    keys, values = net.input(*shape), net.input(*shape)
    return _repeated(net.input(*shape), lambda x: net.attention(x, keys, values, heads))


class Model(NamedTuple):
    title: str
    dtype: str
    write: Callable[[Net, bool], Value]
    has_torch_form: bool = True
    is_kernel: bool = False  # Its inputs and its result stay on the device.


MODELS = {
    "resnet": Model("ResNet-50, 1x224x224", "float32", partial(resnet50, batch=1)),
    "resnet-batch": Model("ResNet-50, 32x224x224", "float16", partial(resnet50, batch=32)),
    "bert": Model("BERT-base, 8x128", "float16", bert_base),
    "whisper": Model("Whisper-base encoder, 30 s", "float32", whisper_base_encoder),
    "token": Model("1.1B decoder, token 513", "float16", partial(decoder, nibbles=False, is_prompt=False)),
    "prompt": Model("1.1B decoder, 512 tokens", "float16", partial(decoder, nibbles=False, is_prompt=True)),
    "token-4bit": Model(
        "1.1B decoder in 4 bits, token 513", "float16", partial(decoder, nibbles=True, is_prompt=False), False
    ),
    "prompt-4bit": Model(
        "1.1B decoder in 4 bits, 512 tokens", "float16", partial(decoder, nibbles=True, is_prompt=True), False
    ),
    "unet": Model("Stable Diffusion 1.5 UNet, 512x512", "float16", diffusion_unet),
    "product": Model("8 products, 4096x4096x4096", "float16", partial(products, rows=4096, size=4096), is_kernel=True),
    "product-32": Model(
        "8 products, 2048x2048x2048", "float32", partial(products, rows=2048, size=2048), is_kernel=True
    ),
    "rows": Model("8 row products, 8192x8192", "float16", partial(products, rows=1, size=8192), is_kernel=True),
    "rows-4bit": Model(
        "8 row products in 4 bits, 8192x8192",
        "float16",
        partial(products, rows=1, size=8192, nibbles=True),
        False,
        True,
    ),
    "convolution": Model("8 3x3 convolutions, 32x128x28x28", "float16", convolutions, is_kernel=True),
    "attention": Model("8 attentions, 4x16x2048x64", "float16", attentions, is_kernel=True),
}
