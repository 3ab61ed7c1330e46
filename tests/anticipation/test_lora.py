import pytest
import torch
from safetensors.torch import load_file

from egocast.anticipation.llm import LanguageModel
from egocast.anticipation.lora import LoRAObjective
from egocast.anticipation.settings import LoRASettings
from egocast.anticipation.specs import LocalLLM
from egocast.core.progress import ignore
from egocast.runtime.executor import RayExecutor
from egocast.training.loop import fit
from tests.anticipation.conftest import POOL, PROMPTER, WINDOWS

TOKENS = torch.arange(100, 120)[None]


def trainer(llm, folder, precision="fp32", **options):
    """Return what each worker runs. It also saves the logits that the model has as it is saved."""
    settings = LoRASettings(
        **{"epochs": 8, "batch_size": 8, "accumulation": 1, "exemplars": 1, "learning_rate": 1e-2}
        | options
    )
    prompter, pool, tokens = PROMPTER, POOL, TOKENS

    class Witnessed(LoRAObjective):
        def forward(self, *examples):
            with torch.no_grad():  # An evaluation between steps must not stop 4-bit learning.
                self.logits = self.eval().network(input_ids=tokens).logits
            return LoRAObjective.forward(self.train(), *examples)

        def save(self, folder):
            super().save(folder)
            torch.save(self.logits, folder / "logits.pt")

    class Settling(LoRASettings):
        def rate_factor(self, step, *, steps):
            return float(step < steps - 1)  # The last step leaves the weights as they were seen.

    def train(report):
        def objective():
            return Witnessed(settings, LanguageModel(llm, precision), prompter, pool)

        recipe = Settling(**settings.model_dump())
        fit(
            objective,
            folder,
            report,
            recipe=recipe,
            seed=0,
            precision=precision,
            strategy=settings.strategy,
        )

    return train


def assert_learned_and_reloads(llm, folder, updates):
    losses = [update.curves["loss"] for update in updates if update.curves]
    assert losses[-1] < 0.8 * losses[0]
    trained = torch.load(folder / "logits.pt")
    with torch.no_grad():
        reloaded, untuned = (
            LanguageModel(llm, "fp32", adapter).network(TOKENS).logits for adapter in (folder, None)
        )
    torch.testing.assert_close(reloaded, trained, atol=1e-3, rtol=0)
    assert (reloaded - untuned).abs().max() > 0.5


@pytest.fixture(scope="module")
def two_workers():
    with RayExecutor(workers=2, gpus_per_worker=0) as executor:
        yield executor


@pytest.mark.parametrize(
    ("strategy", "quantization"),
    [("ddp", "none"), ("zero3", "none"), ("ddp", "8bit"), ("zero2", "4bit")],
)
def test_two_workers_lower_the_loss_and_save_an_adapter_that_reloads(
    two_workers, tiny, tmp_path, strategy, quantization
):
    llm, updates = LocalLLM(model=tiny, quantization=quantization), []
    two_workers.train(
        trainer(llm, tmp_path, strategy=strategy, accumulation=2, gradient_checkpointing=True),
        updates.append,
    )
    assert_learned_and_reloads(llm, tmp_path, updates)


@pytest.mark.parametrize(
    "options",
    [
        {"accumulation": 3},
        {"gradient_checkpointing": True},
        {"strategy": "zero2", "accumulation": 2},
    ],
    ids=str,
)
def test_saving_memory_does_not_change_the_adapter(tiny, tmp_path, options):
    adapters = []
    for name, more in (("plain", {}), ("frugal", options)):
        trainer(LocalLLM(model=tiny), tmp_path / name, optimizer="sgd", epochs=3, **more)(ignore)
        adapters.append(load_file(tmp_path / name / "adapter_model.safetensors"))
    torch.testing.assert_close(*adapters, atol=1e-5, rtol=0)


def test_the_loss_is_on_the_answer_alone(tiny):
    llm = LanguageModel(LocalLLM(model=tiny), "fp32")
    objective = LoRAObjective(LoRASettings(), llm, PROMPTER, POOL)
    lessons = [objective.lesson(0, [0, 0]), objective.lesson(2, [0.5, 0.5])]
    expected = []
    for tokens, answer_length in lessons:
        labels = torch.tensor([[-100] * (len(tokens) - answer_length) + tokens[-answer_length:]])
        expected.append(objective.network(input_ids=torch.tensor([tokens]), labels=labels).loss)
    torch.testing.assert_close(
        objective(torch.tensor([0, 2]), torch.tensor([[0, 0], [0.5, 0.5]])),
        torch.stack(expected).mean(),
        atol=1e-4,
        rtol=0,
    )
    tokens, answer_length = lessons[0]
    assert (
        llm.tokenizer.decode(tokens[-answer_length:])
        == " turn tape-measure, 洗う cup, cut cup.<|endoftext|>"
    )


def test_a_tuned_model_stops_by_itself(smol, tmp_path):
    settings, spec = LoRASettings(epochs=4, exemplars=0, learning_rate=3e-3), LocalLLM(model=smol)

    def objective():
        return LoRAObjective(settings, LanguageModel(spec, "fp32"), PROMPTER, POOL)

    fit(objective, tmp_path, ignore, recipe=settings, seed=0, precision="fp32")
    llm = LanguageModel(spec, "fp32", tmp_path)
    (prompt,) = PROMPTER.prompts([], WINDOWS[0].past)
    tokens = llm.network.generate(
        **llm.tokenizer(prompt, return_tensors="pt"), max_new_tokens=60, do_sample=False
    )
    answer = llm.tokenizer.decode(tokens[0]).removeprefix(prompt)
    assert answer.endswith(".<|endoftext|>")
    assert answer.count(",") == 2
