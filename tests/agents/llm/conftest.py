import pytest

from tests.agents.llm.server import Server
from tests.agents.llm.tasks import COLOURS

TEMPLATE = (
    "{% for message in messages %}<{{ message.role }}> {{ message.content }} <end> {% endfor %}"
    "{% if add_generation_prompt %}<assistant> {% endif %}"
)


@pytest.fixture(autouse=True)
def no_outside_endpoint(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def server():
    pytest.importorskip("openai")
    started = Server()
    yield started
    started.stop()


@pytest.fixture(scope="session")
def build_model(tmp_path_factory):
    """Builds a model of one small layer with random weights, and gives its ``hf:`` name."""
    transformers = pytest.importorskip("transformers")
    import tokenizers
    import torch

    def build(template=TEMPLATE, config=transformers.LlamaConfig, **more):
        special = ["<unknown>", "<end>", "<system>", "<user>", "<assistant>"]
        words = [*special, *COLOURS, "name", "a", "colour", "which", "it", "was"]
        vocabulary = {word: number for number, word in enumerate(words)}
        splitter = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unknown>"))
        splitter.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
        tokenizer = transformers.PreTrainedTokenizerFast(
            tokenizer_object=splitter, eos_token="<end>", chat_template=template
        )
        sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
        sizes.update(num_attention_heads=2, num_key_value_heads=2, max_position_embeddings=256)
        tokens = {"vocab_size": len(words), "bos_token_id": None, "eos_token_id": 1}
        torch.manual_seed(0)
        network = transformers.AutoModelForCausalLM.from_config(
            config(initializer_range=0.2, **{**sizes, **tokens, **more})
        )
        folder = tmp_path_factory.mktemp("model")
        network.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return f"hf:{folder}"

    return build


@pytest.fixture(scope="session")
def tiny(build_model):
    return build_model()
