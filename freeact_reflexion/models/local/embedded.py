"""The two local models that have been measured, and which of them a user with no key gets."""

from dataclasses import dataclass
from pathlib import Path

from ...common.optional import EMBEDDED_MODEL


@dataclass(frozen=True)
class Embedded:
    id: str
    weight_bytes: int

    def is_downloaded(self) -> bool:
        from huggingface_hub.constants import HF_HUB_CACHE

        snapshots = Path(HF_HUB_CACHE).glob(f"models--{self.id.replace('/', '--')}/snapshots/*")
        sizes = (sum(file.stat().st_size for file in each.glob("*.safetensors") if file.exists()) for each in snapshots)
        return any(size >= self.weight_bytes for size in sizes)


SMOLLM2 = Embedded("HuggingFaceTB/SmolLM2-1.7B-Instruct", 3_400_000_000)
SMOLLM3 = Embedded("HuggingFaceTB/SmolLM3-3B", 6_150_000_000)
SHORT_NAMES = {"smollm2": SMOLLM2.id, "smollm3": SMOLLM3.id}

# By the `model_type` of a model's config, so that it holds for a folder too: what switches its thinking off, at the
# end of the system prompt. On a CPU, thinking takes minutes a step. The override also keeps the date out of the prompt.
WITHOUT_THINKING = {"smollm3": " /no_think /system_override"}


def default_id() -> str:
    """The better model, unless the machine lacks the memory for it or has only the other one already."""
    from .resources import has_memory

    if EMBEDDED_MODEL.why_absent():
        return SMOLLM3.id
    has_only_the_smaller = SMOLLM2.is_downloaded() and not SMOLLM3.is_downloaded()
    return SMOLLM2.id if has_only_the_smaller or not has_memory(SMOLLM3.weight_bytes) else SMOLLM3.id


def better_one(model_name: str) -> str:
    """A sentence for those who have the smaller model and could run the other."""
    from .resources import has_memory

    if model_name != f"local/{SMOLLM2.id}" or not has_memory(SMOLLM3.weight_bytes):
        return ""
    return " A better local model is --model-name local/smollm3, which downloads 6.2 GB."
