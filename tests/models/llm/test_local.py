"""Chat templates and precision of models that run in this process."""

from datetime import datetime

import pytest
import torch
from transformers.utils import chat_template_utils

from tests.models.llm.tiny_decoders import save_decoder
from tests.models.wards import cohort_of, judged, scores_of, ward
from wardlight.base.errors import InputError
from wardlight.models import hub
from wardlight.models.llm.local import Local

COHORT = cohort_of(ward(2))
USER_TURN = "<|im_start|>user\n{{ messages[0].content }}<|im_end|>"


def test_scores_do_not_depend_on_todays_date(tmp_path, monkeypatch):
    model = save_decoder(tmp_path, chat_template="{{ strftime_now('%d %B %Y') }}" + USER_TURN)
    scores_today = scores_of(judged(model, COHORT))

    class FutureDatetime(datetime):
        @classmethod
        def now(cls, tz=None):
            return cls(2041, 11, 30)

    monkeypatch.setattr(chat_template_utils, "datetime", FutureDatetime)
    assert scores_of(judged(model, COHORT)).tolist() == scores_today.tolist()


@pytest.mark.parametrize(
    ("generation_prompt", "expected_ending"),
    [
        ("{{ '<think>\\n' }}", "<think>\n\n</think>\n\n"),
        ("<|start|>assistant", "<|start|>assistant<|channel|>final<|message|>"),
        ("<think></think>", "<|im_end|><think></think>"),
    ],
)
def test_reasoning_is_skipped_if_the_template_ignores_enable_thinking(
    generation_prompt, expected_ending, tmp_path
):
    save_decoder(tmp_path, chat_template=USER_TURN + generation_prompt)
    (token_ids,) = Local(str(tmp_path)).tokenised(["Well?"])
    assert hub.tokenizer(str(tmp_path)).decode(token_ids).endswith(expected_ending)


def test_model_whose_first_token_is_think_is_refused_with_token_scores(tmp_path):
    model = save_decoder(tmp_path, first_token="<think>")
    with pytest.raises(InputError, match=r"with '<think>'.*Use `score: stated`"):
        judged(model, COHORT)


def test_half_precision_weights_are_loaded_as_float32_on_a_gpu_too(tmp_path, monkeypatch):
    model = save_decoder(tmp_path, dtype=torch.bfloat16)
    load = hub.load
    dtypes = []

    def load_on_cpu(auto_class, name, device_map=None, **options):
        loaded = load(auto_class, name, **options)
        dtypes.extend([loaded.dtype] if auto_class == "AutoModelForCausalLM" else [])
        return loaded

    monkeypatch.setattr(hub, "load", load_on_cpu)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    default = judged(model, COHORT)
    assert dtypes == [torch.float32]
    half = judged(model | {"precision": "weights"}, COHORT)
    assert dtypes == [torch.float32, torch.bfloat16]
    assert half.table["version"][0] == f"{default.table['version'][0]}, in the weights' precision"
    assert "own precision" in half.models["m"].description
