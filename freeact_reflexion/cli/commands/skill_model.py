"""The model of `skills run`, for a skill that calls one."""

import argparse
from itertools import takewhile
from pathlib import Path

from ...app.config import add_flags
from ...app.model_choice import choose_models
from ...common.masking import Masker
from ...errors import InputError
from ...events import Emit, Notice
from ...models.base import Model, Request
from ...models.cost_warnings import CostWarnings
from ...models.live_answers import LiveAnswers
from ...models.local.model import LocalModel, report_first_run
from ...models.model_client import Budget, ModelClient, Reply, mask_credentials, require_price
from ...models.reply_cache import ReplyCache
from ...models.throttle import ThrottledModel
from ...skills.library import Library
from ...skills.replays import read_replays
from ...skills.skill import Skill
from ..argument_helpers import take_flags


class SkillModel:
    """Making one takes the model's flags out of `arguments.words`, and fails at once if there is no model."""

    def __init__(self, arguments: argparse.Namespace, library: Library, skill: Skill, show: Emit) -> None:
        a, own = arguments, list(takewhile("--".__ne__, arguments.words))
        flags, rest = take_flags(own, "model", "--max-cost --max-total-tokens")
        a.words = [*rest, *a.words[len(own) :]]
        add_flags(a, flags)

        named = argparse.Namespace(**{**vars(a), "reflector_model": None, "rotate_model": []})
        models = choose_models(named, lambda event: None)  # Its notices are about acting.
        self._model = models.sub or models.actor
        if isinstance(self._model, LocalModel) and not (a.sub_model or a.model_name):
            raise InputError(f"{skill.name} calls a model. Name one with --model-name, or set a provider's key.")
        if a.max_cost:
            require_price(self._model)
        tested_with = {case.model for case in read_replays(Path(skill.path)) if case.model}
        if tested_with and self._model.info.name not in tested_with:
            show(Notice(f"{skill.name} was made with {min(tested_with)}. {self._model.info.name} may judge otherwise."))
        self.budget = Budget(a.max_cost, a.max_total_tokens)
        self._cache = ReplyCache(library.workspace)
        self._show = show
        report_first_run(self._model, show, only_there=True)

    async def answers(self, mask: Masker) -> LiveAnswers:
        async def call(model: Model, request: Request) -> Reply:
            return await ModelClient(model, mask, self.budget, self._show).call(request)

        await self._model.prepare()
        mask_credentials(self._model, mask)
        model, warnings = ThrottledModel(self._model, self.budget), CostWarnings(self._model.info, self._show)
        return LiveAnswers(model, call, self._cache, self._show, warnings)
