"""A language model in this process."""

import os
import re
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch

from wardlight.base.errors import import_extra
from wardlight.models import hub
from wardlight.models.devices import (
    cache_last_network,
    needing_memory,
    select_device,
    with_fast_scoring,
)
from wardlight.models.llm.backend import (
    ALTERNATIVES,
    TEMPLATE_DATE,
    TOO_LONG,
    Answer,
    Precision,
    Request,
)
from wardlight.models.llm.batching import Ids, last_logits
from wardlight.models.llm.first_token import require_first_token_answer

_LONGEST_TOKEN = 100  # characters
_MEMORY_REMEDY = "Use a smaller model, shorter prompts or `precision: weights`."
_TODAY_CALL = re.compile(r"""strftime_now\s*\(\s*(?:format\s*=\s*)?(['"])(?P<format>.*?)\1\s*\)""")
# The templates of DeepSeek-R1 and gpt-oss ignore `enable_thinking`. For a prompt that ends with
# one of these patterns, the suffix skips the reasoning.
_REASONING_SUFFIXES = {
    r"<think>\s*$": "\n</think>\n\n",
    r"<\|start\|>assistant$": "<|channel|>final<|message|>",
}


@dataclass
class Local:
    name: str
    precision: Precision = "float32"
    _is_checked: bool = field(default=False, init=False)

    def version(self, request: Request) -> str:
        return self._version

    def count(self, prompt: str) -> int:
        return len(self.tokenised([prompt])[0])

    def tokenised(self, prompts: Sequence[str]) -> list[Ids]:
        """As a user's turn; plain text if the model has no chat."""
        tokenizer = self._tokenizer
        if not tokenizer.chat_template:
            return list(tokenizer([f"{prompt}\n" for prompt in prompts])["input_ids"])
        texts = [text + self._reasoning_suffix for text in self._apply_chat_template(prompts)]
        return list(tokenizer(texts, add_special_tokens=False)["input_ids"])

    def answer(self, prompts: Sequence[str], request: Request) -> Generator[tuple[int, Answer]]:
        if not prompts:
            return
        # A model without a chat template follows only the study's own examples.
        if request.options and self._tokenizer.chat_template and not self._is_checked:
            require_first_token_answer(
                lambda prompt, test_request: dict(self._generate([prompt], test_request))[0],
                repr(hub.public_name(self.name)),
                "Use `score: stated`.",
            )
            self._is_checked = True
        yield from self._generate(prompts, request)

    def _apply_chat_template(self, prompts: Sequence[str]) -> list[str]:
        return list(
            self._tokenizer.apply_chat_template(
                [[{"role": "user", "content": prompt}] for prompt in prompts],
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
                chat_template=self._chat_template,
            )
        )

    def _generate(self, prompts: Sequence[str], request: Request) -> Iterator[tuple[int, Answer]]:
        with needing_memory(_MEMORY_REMEDY):
            network = _load_network(self.name, self._version, select_device(), self.precision)
        window = getattr(network.config.get_text_config(), "max_position_embeddings", 2**20)
        rows = self.tokenised([prompt[: window * _LONGEST_TOKEN] for prompt in prompts])
        fitting = {}
        for place, row in enumerate(rows):
            if len(row) + request.most_tokens <= window:
                fitting[place] = row
            else:
                yield place, Answer(reason=TOO_LONG)
        with needing_memory(_MEMORY_REMEDY):
            if fitting and request.schema:
                yield from self._written(network, fitting, request)
            elif fitting:
                yield from self._first_tokens(network, fitting, request.options)

    def _first_tokens(
        self, network: Any, rows: dict[int, Ids], options: Sequence[str]
    ) -> Iterator[tuple[int, Answer]]:
        spellings = [
            self._tokenizer.encode(space + word, add_special_tokens=False)
            for option in options
            for word in (option, option.lower(), option.upper())
            for space in ("", " ")
        ]
        wanted = {ids[0] for ids in spellings if len(ids) == 1}
        for place, logits in last_logits(network, rows):
            chances = logits.double().softmax(-1)
            ids = sorted(wanted | set(chances.topk(ALTERNATIVES).indices.tolist()))
            words = self._tokenizer.batch_decode([[each] for each in ids])
            tokens = list(zip(words, chances[ids].tolist(), strict=True))
            yield place, Answer(tokens=tokens, prompt_tokens=len(rows[place]), answer_tokens=1)

    def _written(
        self, network: Any, rows: dict[int, Ids], request: Request
    ) -> Iterator[tuple[int, Answer]]:
        tokenizer = self._guided
        from wardlight.models.llm.writing import written

        for place, reply in written(network, tokenizer, rows, request):
            text = tokenizer.decode_bytes(reply).decode(errors="replace")
            yield place, Answer(text, [], None, len(rows[place]), len(reply))

    @cached_property
    def _guided(self) -> Any:
        return import_extra("llguidance.hf", "text").from_tokenizer(hub.tokenizer(self.name))

    @cached_property
    def _tokenizer(self) -> Any:
        return hub.load("AutoTokenizer", self.name)

    @cached_property
    def _chat_template(self) -> str:
        """The tokenizer's template, with `TEMPLATE_DATE` instead of today's date."""
        return _TODAY_CALL.sub(
            lambda call: repr(TEMPLATE_DATE.strftime(call["format"])),
            self._tokenizer.get_chat_template(),
        )

    @cached_property
    def _reasoning_suffix(self) -> str:
        text = self._apply_chat_template(["."])[0] if self._tokenizer.chat_template else ""
        suffixes = _REASONING_SUFFIXES.items()
        return next((suffix for pattern, suffix in suffixes if re.search(pattern, text)), "")

    @cached_property
    def _version(self) -> str:
        version = f"{hub.public_name(self.name)} at {hub.revision(self.name)[:12]}"
        # The version is in the cache key, so it names every other thing that changes an answer.
        if self.precision != "float32":
            version += ", in the weights' precision"
        if self._reasoning_suffix:
            version += ", reasoning skipped"
        return version


@cache_last_network
def _load_network(name: str, version: str, device: str, precision: Precision) -> Any:
    """`version` is only a cache key, so that changed weights are loaded again."""
    if device == "cpu":  # spares a copy of the keys for each head that shares them
        os.environ.setdefault("TRANSFORMERS_SDPA_FORCE_GQA", "1")
    # Half precision rounds different risks to ties, and makes a score depend on its batch.
    dtype = torch.float32 if precision == "float32" else "auto"
    device_map = "auto" if device == "cuda" else None
    return with_fast_scoring(
        hub.load("AutoModelForCausalLM", name, dtype=dtype, device_map=device_map)
    )
