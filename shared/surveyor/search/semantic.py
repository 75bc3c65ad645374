"""Ranking by meaning, with a small embedding model run through ONNX. It needs the `semantic` extra.

Each passage's vector is kept in the shard that holds its text, so it leaves the disk when the text does.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

from surveyor.errors import SurveyorError
from surveyor.extras import missing_extra
from surveyor.search.index import PAGE_SHIFT, PageRow, Progress, SearchIndex
from surveyor.search.matching import INDEX_SHIFT
from surveyor.search.passages import Passage
from surveyor.search.query import Query
from surveyor.search.ranking import Meaning
from surveyor.search.snippets import plain

try:
    import numpy as np
    import onnxruntime
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from tokenizers import Tokenizer
except ImportError as error:
    raise missing_extra("semantic", "searching by meaning", error) from error

# Stored vectors belong to this model, so a change here needs a new `index.INDEX_VERSION`.
MODEL, REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
_MAX_TOKENS = 128  # of a passage, its title and headings included. The model was trained on no more
_PADDING = 0  # the id of the token with which the tokenizer fills a short text
_DIMENSIONS = 384
_SCALE = 300  # a unit vector's components are stored as bytes, and seldom pass 0.3

_NEAREST = 40  # passages put forward beside those that the words found
_LEAST_SIMILARITY = 0.3  # below this, a passage has nothing to do with the query
_PASSAGES_A_COMMIT = 200
_ROW = np.dtype([("id", "<u4"), ("vector", "i1", _DIMENSIONS)])  # `id` is a passage's id without its page's


class _Model:
    def __init__(self) -> None:
        tokenizer = Tokenizer.from_file(_model_file("tokenizer.json"))
        # Release 1 of `tokenizers` has to be compiled. The `train` extra holds it at an earlier one.
        self._tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        weights = _model_file("onnx/model_quantized.onnx")
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])

    def embed(self, text: str) -> Any:
        """A unit vector. Texts go one at a time, since this model's quantisation depends on the rest of a batch."""
        tokens = [token for token in self._tokenizer.encode(text).ids if token != _PADDING]
        ids = np.array([tokens[:-1][: _MAX_TOKENS - 1] + tokens[-1:]], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = self._session.run(None, inputs)[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)


_model = cache(_Model)


def _model_file(name: str) -> str:
    """From Hugging Face's cache on this machine. It is downloaded only if it is not there."""
    if isinstance(cached := try_to_load_from_cache(MODEL, name, revision=REVISION), str):
        return cached
    try:
        return str(hf_hub_download(MODEL, name, revision=REVISION))
    except Exception as error:  # the client lets the errors of its HTTP library through
        raise SurveyorError(f"{name} of the model {MODEL} could not be downloaded: {error}") from error


def embed_new_pages(indexes: Sequence[SearchIndex], progress: Progress) -> None:
    """Give vectors to the pages that have none. Work is saved every few seconds, so a stopped run resumes."""
    waiting = {index: index.pages_without_vectors() for index in indexes}
    done, total = 0, sum(map(len, waiting.values()))
    for index, pages in waiting.items():
        batch: list[tuple[PageRow, bytes]] = []
        for page in pages:
            batch.append((page, _page_vectors(index, page)))
            if page is pages[-1] or sum(each.passages for each, _ in batch) >= _PASSAGES_A_COMMIT:
                with index.changing():
                    for each, vectors in batch:
                        index.set_vectors(each, vectors)
                batch = []
            progress("Embedding", done := done + 1, total)


def _page_vectors(index: SearchIndex, page: PageRow) -> bytes:
    with index.snapshot():
        if not index.pages([page.id]):  # another process has dropped or moved it meanwhile
            return b""
        title, passages = index.title(page), index.passages(page)
    rows = np.zeros(len(passages), _ROW)
    for row, (passage_id, passage) in zip(rows, passages.items(), strict=True):
        vector = _model().embed(_as_model_reads(title, passage))
        row["id"], row["vector"] = passage_id % (1 << PAGE_SHIFT), np.clip(np.rint(vector * _SCALE), -127, 127)
    return bytes(rows.tobytes())


def _as_model_reads(title: str | None, passage: Passage) -> str:
    """The page's title, then the passage under its heading."""
    leads = dict.fromkeys(filter(None, (title, None if passage.level else passage.heading)))
    return ". ".join((*(lead[:80] for lead in leads), plain(passage.text)))


def meaning_of(indexes: Sequence[SearchIndex], query: Query) -> Meaning:
    """Compares the query with every passage within its scope."""
    asked = (_model().embed(query.text) / _SCALE).astype(np.float32)
    keys, similarities = [np.zeros(0, np.int64)], [np.zeros(0, np.float32)]
    for number, index in enumerate(indexes):
        for batch in index.vectors():
            if batch := [each for each in batch if query.scope is None or query.scope.accepts(each.url)]:
                rows = np.frombuffer(b"".join([each.data for each in batch]), _ROW)
                bases = [(number << INDEX_SHIFT) + (each.page << PAGE_SHIFT) for each in batch]
                keys.append(np.repeat(bases, [len(each.data) // _ROW.itemsize for each in batch]) + rows["id"])
                similarities.append(rows["vector"].astype(np.float32) @ asked)
    every_key, every_similarity = np.concatenate(keys), np.concatenate(similarities)  # keys are in rising order

    def similarity(key: int) -> float:
        place = np.searchsorted(every_key, key)
        return float(every_similarity[place]) if place < len(every_key) and every_key[place] == key else 0.0

    near = np.flatnonzero(every_similarity >= _LEAST_SIMILARITY)
    return Meaning(every_key[near[np.argsort(-every_similarity[near])[:_NEAREST]]].tolist(), similarity)
