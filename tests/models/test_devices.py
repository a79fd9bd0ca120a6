import weakref

import pytest
import torch
from accelerate.utils import send_to_device

from tests.models.llm.tiny_decoders import make_decoder, save_decoder
from tests.models.wards import cohort_of, judged, ward
from wardlight.base.errors import InputError
from wardlight.models import hub
from wardlight.models.devices import for_scoring
from wardlight.models.llm.batching import last_logits

COHORT = cohort_of(ward(2))


def test_last_logits_works_when_arguments_are_moved_to_another_device():
    """With several GPUs, accelerate moves arguments to the first, and the output is on another."""
    network = make_decoder()
    rows = {index: list(range(10 + index)) for index in range(3)}
    expected = {index: network(torch.tensor([ids])).logits[0, -1] for index, ids in rows.items()}
    network.register_forward_pre_hook(
        lambda _, args, kwargs: (args, send_to_device(kwargs, "meta", skip_keys=["cache"])),
        with_kwargs=True,
    )
    torch.testing.assert_close(dict(last_logits(network, rows)), expected)


def test_previous_local_model_is_freed_before_the_next_is_loaded(tmp_path, monkeypatch):
    references = []
    live_counts = []
    load = hub.load

    def record_load(auto_class, name, **options):
        if auto_class != "AutoModelForCausalLM":
            return load(auto_class, name, **options)
        live_counts.append(sum(reference() is not None for reference in references))
        network = load(auto_class, name, **options)
        references.append(weakref.ref(network))
        return network

    monkeypatch.setattr(hub, "load", record_load)
    first_model = save_decoder(tmp_path / "first")
    second_model = save_decoder(tmp_path / "second")
    for model in (first_model, second_model, second_model):
        assert judged(model, COHORT).table["score"].count() == 2
    assert live_counts == [0, 0]


def test_device_variable_forces_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setenv("WARDLIGHT_DEVICE", "cpu")
    assert for_scoring(torch.nn.Linear(2, 2)).weight.is_cpu


@pytest.mark.parametrize(
    ("device", "message"), [("gpu", "'gpu'. Set it to auto, cpu or cuda"), ("cuda", "finds no GPU")]
)
def test_unusable_device_is_refused(device, message, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("WARDLIGHT_DEVICE", device)
    with pytest.raises(InputError, match=message):
        for_scoring(torch.nn.Linear(2, 2))
