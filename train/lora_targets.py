"""Which layers get a LoRA adapter: every linear layer that text passes through."""

import re
from typing import Any

_OTHER_MODALITY = re.compile(r"(vision|visual|image|video|audio|speech)\w*_config")


def other_modalities(model: Any) -> str | None:
    """A pattern for the modules of a multimodal model that only images or sound reach.

    Adapters there would get no gradient, which stalls data-parallel training, and servers refuse
    them. None for a model of text alone.
    """
    names = [name for name in vars(model.config) if _OTHER_MODALITY.fullmatch(name)]
    configs = {type(c) for name in names if (c := getattr(model.config, name)) is not None}
    if not configs:
        return None
    decoder = model.get_decoder()
    # Some models keep their encoders inside the decoder, beside its layers.
    encoders = [
        child
        for child in decoder.children()
        if any(type(getattr(module, "config", None)) in configs for module in child.modules())
    ]
    textual = set(decoder.modules()).difference(*(encoder.modules() for encoder in encoders))
    roots: list[str] = []
    for name, module in model.named_modules():
        is_inside = bool(roots) and name.startswith(f"{roots[-1]}.")
        if not is_inside and textual.isdisjoint(module.modules()):
            roots.append(name)
    return rf"({'|'.join(map(re.escape, roots))})(\..*)?"
