"""The local models that have been measured, and what each needs to be told."""

SMOLLM2 = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
SMOLLM3 = "HuggingFaceTB/SmolLM3-3B"
SHORT_NAMES = {"smollm2": SMOLLM2, "smollm3": SMOLLM3}

# By the `model_type` of a model's config, so that it holds for a folder too: what switches its thinking off, at the
# end of the system prompt. On a CPU, thinking takes minutes a step. The override also keeps the date out of the prompt.
WITHOUT_THINKING = {"smollm3": " /no_think /system_override"}
