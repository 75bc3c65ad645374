import collections
import gzip
import json
import math
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from surveyor.entries import digest
from surveyor.errors import SurveyorError, UsageError
from surveyor.export.folder import Export
from surveyor.export.manifest import Selection
from surveyor.export.write import export
from surveyor.train import tokens
from surveyor.train.run import SIZES, train
from tests.formats.freeze import unpack
from tests.support.corpus import log_of
from tests.support.surveys import command, json_lines


@pytest.fixture
def corpus(surveyor, handbook, tmp_path):
    export(log_of(surveyor), tmp_path / "corpus", "parquet")
    return Export(tmp_path / "corpus")


def test_the_model_loads_and_its_card_is_true(corpus, tmp_path):
    done = command("train", corpus.path, out := tmp_path / "model", "--steps", 60, "--json")
    (record,) = json_lines(done.stdout)
    assert "Step 60 of 60" in done.stderr
    model, tokenizer = AutoModelForCausalLM.from_pretrained(out), AutoTokenizer.from_pretrained(out)
    assert tokenizer.decode(tokenizer.encode("unseen 合约 🦀\n")) == "unseen 合约 🦀\n"

    streams = {True: [], False: []}
    for row in corpus.rows():
        ids = tokenizer.encode(row.text, split_special_tokens=True)
        streams[row.url in record["held_out_pages"]] += [*ids, tokenizer.eos_token_id]
    held, counts = streams[True], collections.Counter(streams[False])
    assert (record["tokens"], record["held_out_tokens"]) == (counts.total(), len(held))
    unigram = -sum(math.log((counts[token] + 1) / (counts.total() + len(tokenizer))) for token in held) / len(held)
    stream, context = torch.tensor([[tokenizer.eos_token_id, *held]]), model.config.max_position_embeddings
    blocks = [stream[:, start : start + context] for start in range(0, len(held), context - 1)]
    loss = sum(model(block, labels=block).loss.item() * (block.shape[1] - 1) for block in blocks) / len(held)
    assert (record["held_out_loss"], record["unigram_loss"]) == pytest.approx((loss, unigram), abs=1e-3)
    assert loss < unigram / 2

    card, cut = (out / "README.md").read_text(), corpus.manifest.checkpoint
    manifest = digest((corpus.path / "manifest.json").read_bytes())
    assert all(fact in card for fact in (cut.root, manifest, f"{record['tokens']:,}", str(record["held_out_loss"])))
    assert json.loads((out / "training.json").read_bytes())["checkpoint"]["size"] == cut.size


@pytest.mark.parametrize("step", [3, 6])
def test_a_resumed_run_gives_the_weights_of_an_undisturbed_one(corpus, tmp_path, step):
    def interrupt(line):
        if line.startswith(f"Step {step} "):
            raise KeyboardInterrupt

    train(corpus, tmp_path / "whole", "tiny", 7, 6, print)
    with pytest.raises(KeyboardInterrupt):
        train(corpus, out := tmp_path / "cut", "tiny", 7, 6, interrupt)
    with pytest.raises(UsageError, match="differs in: seed"):
        train(corpus, out, "tiny", 8, 6, print)
    (out / "unfinished/checkpoint-99").mkdir()  # as if killed while saving
    train(corpus, out, "tiny", 7, 6, (said := []).append)
    assert f"Resuming from step {step}." in said
    assert (out / "model.safetensors").read_bytes() == (tmp_path / "whole/model.safetensors").read_bytes()
    with pytest.raises(UsageError, match="not empty"):
        train(corpus, out, "tiny", 7, 6, print)


def test_the_tokenizer_never_sees_a_held_out_page_and_the_seed_picks_them(corpus, tmp_path, monkeypatch):
    seen, learn = [], tokens.learn_tokenizer
    monkeypatch.setattr(tokens, "learn_tokenizer", lambda texts, size: learn(seen.extend(texts) or seen, size))
    held = train(corpus, tmp_path / "model", "tiny", 0, 1, print)["held_out_pages"]
    assert len(held) == 2
    assert seen == [row.text for row in corpus.rows() if row.url not in held]
    assert tokens.held_out(corpus.rows(), 40, seed=1) != set(held)


@pytest.mark.parametrize("size", ["small", "base"])
def test_the_larger_sizes_take_a_step(corpus, tmp_path, monkeypatch, size):
    monkeypatch.setitem(SIZES, size, SIZES[size]._replace(layers=1, batch=1))
    assert math.isfinite(train(corpus, tmp_path / "model", size, 0, 1, print)["held_out_loss"])


def test_an_export_that_fails_its_manifest_is_refused(corpus, tmp_path):
    (corpus.path / "data/part-00000.parquet").write_bytes(gzip.compress(b""))
    assert command("train", corpus.path, tmp_path / "model").returncode == 3
    assert not (tmp_path / "model").exists()


def test_every_form_of_an_export_gives_the_same_model(surveyor, corpus, tmp_path):
    export(log_of(surveyor), tmp_path / "markdown", "markdown")
    export(log_of(surveyor), tmp_path / "sections", selection=Selection(sections=True))
    weights = set()
    for path in (corpus.path, tmp_path / "markdown", tmp_path / "sections"):
        train(Export(path), model := path.with_suffix(".model"), "tiny", 0, 1, print)
        weights.add((model / "model.safetensors").read_bytes())
    assert len(weights) == 1


def test_an_export_of_format_1_is_trained_on(tmp_path):
    unpack("format-1", tmp_path, Path(__file__).parents[1] / "export")
    record = train(Export(tmp_path / "jsonl"), tmp_path / "model", "tiny", 0, 1, print)
    assert record["pages"] == 5 and math.isfinite(record["held_out_loss"])


def test_one_page_is_too_few(surveyor, site, tmp_path):
    surveyor.crawl(site().url())
    export(log_of(surveyor), tmp_path / "corpus")
    with pytest.raises(SurveyorError, match="at least 2 pages"):
        train(Export(tmp_path / "corpus"), tmp_path / "model", "tiny", 0, 1, print)
