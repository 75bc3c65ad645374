"""The rule for pages that are one page, which search shares."""

import pytest

from surveyor.extract.metadata import Metadata
from surveyor.ledger.duplicates import canonical_of, is_alias, nearly_same

TYPES = "# Types\n\nA value of this type holds twenty bytes, and can be compared with any other value of it.\n"
REWORDED = TYPES.replace("holds", "has")
OTHER = "# Fees\n\nEach call costs gas, which the sender pays for at the price that the latest block has set.\n"


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        (Metadata(canonical="types#top"), "https://docs.example/v1/types"),
        (Metadata(canonical="types", base="/v2/"), "https://docs.example/v2/types"),
        (Metadata(canonical="/%c3%a9"), "https://docs.example/%C3%A9"),
        (Metadata(canonical="types.html"), None),
        (Metadata(canonical="javascript:void(0)"), None),
        (Metadata(), None),
    ],
)
def test_a_canonical_is_resolved_as_a_link_is(metadata, expected):
    assert canonical_of("https://docs.example/v1/types.html", metadata) == expected


@pytest.mark.parametrize(
    ("canonicals", "texts", "aliases"),
    [
        ({"a": "b"}, {"a": REWORDED, "b": TYPES}, ["a"]),
        ({"v1/a": "v2/a"}, {"v1/a": REWORDED, "v2/a": TYPES}, ["v1/a"]),
        ({"v2/a": "v1/a"}, {"v2/a": REWORDED, "v1/a": TYPES}, []),
        ({"latest/a": "a"}, {"latest/a": REWORDED, "a": TYPES}, ["latest/a"]),
        ({"a": "b"}, {"a": OTHER, "b": TYPES}, []),
        ({"a": "c", "b": "c"}, {"a": REWORDED, "b": TYPES}, []),
        ({"a": "b", "b": "elsewhere"}, {"a": REWORDED, "b": TYPES}, ["a"]),
        ({"a": "b", "b": "a"}, {"a": REWORDED, "b": TYPES}, []),
        ({"a": "b", "b": "c"}, {"a": TYPES, "b": TYPES, "c": TYPES}, ["b"]),
    ],
)
def test_only_a_near_copy_of_a_page_that_stays_is_an_alias(canonicals, texts, aliases):
    at = "https://docs.example/{}".format
    canonicals, texts = {at(a): at(b) for a, b in canonicals.items()}, {at(a): text for a, text in texts.items()}
    assert [page for page in texts if is_alias(page, canonicals.get, texts.get)] == list(map(at, aliases))


def test_texts_without_spaces_are_compared_by_their_characters():
    text = "验证者在每个区块中检查所有交易并且签名然后发送给其他节点。"
    assert nearly_same(text, text.replace("检查", "核对"))
    assert not nearly_same(text, "每次调用都需要支付燃料费用价格由最新的区块决定。")
    assert not nearly_same("Mainnet\n", "Testnet\n")


def test_the_same_words_in_another_order_are_another_text():
    assert not nearly_same(TYPES + OTHER, " ".join(sorted((TYPES + OTHER).split())))
