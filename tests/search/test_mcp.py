"""`surveyor mcp` as a process, through the SDK's own client."""

import asyncio
import os
import sys

import pytest
from mcp import Client, StdioServerParameters

from surveyor.local import LocalHome
from tests.search.test_bookmarks import read
from tests.support.corpus import about, copy, revisit, withdraw
from tests.support.sites import Answer, page
from tests.support.surveys import Surveyor, command


def fees(amount):
    filler = "".join(f"<p>Paragraph {n} says nothing much, and takes a while to say it.</p>" for n in range(40))
    body = f'<h1>Guide</h1>{filler}<h2 id="fees">Fees</h2><p>A transfer costs {amount} gwei.</p>'
    return Answer(f"<title>Guide</title><main>{body}</main>", headers={"Content-Type": "text/html"})


@pytest.fixture
def docs(site, surveyor):
    docs = site({"/": about("welcome", "/guide"), "/guide": fees(10), "/private": about("zqsecret")})
    surveyor.crawl(docs.url())
    return docs


def talk(data, conversation, *options):
    """`conversation` is given a function that calls a tool, and gives its answer or its error message."""

    async def run():
        arguments = ["-m", "surveyor", "mcp", "--data", str(data), *options]
        async with Client(
            StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        ) as client:

            async def call(tool, **values):
                result = await client.call_tool(tool, values)
                return result.content[0].text if result.is_error else result.structured_content

            acting = [tool.name for tool in (await client.list_tools()).tools if not tool.annotations.read_only_hint]
            assert acting == (["add_site", "refresh"] if "--allow-crawl" in options else [])
            await asyncio.wait_for(conversation(call), 60)

    asyncio.run(run())


def test_an_agent_searches_and_reads_within_a_budget_and_no_request_is_made(surveyor, docs):
    read(surveyor, docs.url("/private"))
    requests = len(docs.seen)

    async def conversation(call):
        assert [(site["origin"], site["pages"]) for site in (await call("list_sites"))["sites"]] == [(docs.origin, 2)]
        hit = (await call("search", query="how much does a transfer cost"))["hits"][0]
        section = await call("read_page", url=hit["link"])
        assert await call("read_page", url=hit["link"], at="") == section
        assert section["text"] == "## Fees\n\nA transfer costs 10 gwei.\n"
        assert (section["url"], section["sha256"], section["read_at"]) == (hit["url"], hit["sha256"], hit["fetched_at"])
        parts = [await call("read_page", url=hit["url"], max_characters=1000)]
        while offset := parts[-1]["next_offset"]:
            parts.append(await call("read_page", url=hit["url"], max_characters=1000, offset=offset))
        assert "".join(part["text"] for part in parts) == surveyor.text(hit["sha256"])
        assert max(len(part["text"]) for part in parts) <= 1000 and parts[0]["sections"][1]["anchor"] == "fees"
        assert "Try #fees" in await call("read_page", url=f"{hit['url']}#feez")
        assert (await call("search", query="zqsecret"))["hits"] == []
        assert isinstance(await call("read_page", url=docs.url("/private")), str)

    async def with_bookmarks(call):
        assert "zqsecret" in (await call("read_page", url=docs.url("/private")))["text"]

    talk(surveyor.path, conversation)
    talk(surveyor.path, with_bookmarks, "--bookmarks")
    assert len(docs.seen) == requests


def test_an_agent_reads_the_history_and_a_running_server_obeys_a_withdrawal(surveyor, docs):
    url = docs.url("/guide")

    async def conversation(call):
        first = await call("read_page", url=url)
        docs.routes["/guide"] = fees(99)
        revisit(surveyor)
        assert "10 gwei" in (await call("read_page", url=f"{url}#fees", at=first["read_at"][:10]))["text"]
        assert "+A transfer costs 99 gwei." in (await call("diff_page", url=url))["text"]
        assert (url, "changed") in [(each["url"], each["change"]) for each in (await call("list_changes"))["changes"]]
        withdraw(surveyor, docs, "/guide")
        assert (await call("search", query="gwei"))["hits"] == []
        assert "withdrawn" in await call("read_page", url=url)

    talk(surveyor.path, conversation)


def test_text_that_is_not_for_ai_input_is_never_served(surveyor, docs, site, tmp_path, clock):
    barred, theirs = site({"/": about("zqcamel")}), Surveyor(tmp_path / "theirs", clock)
    theirs.crawl(barred.url(), uses=["search"])
    refused = command("mcp", "--data", theirs.path, input="")
    assert (refused.returncode, "ai-input" in refused.stderr) == (2, True)
    copy(surveyor.path, theirs.public)
    read(surveyor, docs.url("/private"), uses=["search"])

    async def conversation(call):
        assert (await call("search", query="zqcamel zqsecret"))["hits"] == []
        assert [site["source"] for site in (await call("list_sites"))["sites"]] == ["local"]
        for url in (barred.url(), docs.url("/private")):
            assert isinstance(await call("read_page", url=url), str)

    talk(surveyor.path, conversation, "--bookmarks")


def test_sections_versions_and_copies_are_named_and_an_unknown_argument_is_an_error(site, surveyor):
    docs = site(
        {"/2.2/": page(title="Acme 2.2", text="TLS is off."), "/3.0/": page(title="Acme 3.0", text="TLS is on.")}
    )
    surveyor.crawl_whole(docs.url("/2.2/"), docs.url("/3.0/"))

    async def conversation(call):
        sites = (await call("list_sites"))["sites"]
        assert [(each["title"], each["versions"]) for each in sites] == [
            (f"Acme {v}", ["3.0", "2.2"]) for v in ("3.0", "2.2")
        ]
        [hit] = (await call("search", query="TLS"))["hits"]
        assert (hit["version"], hit["copies"]) == ("3.0", [{"url": docs.url("/2.2/"), "version": "2.2"}])
        assert (await call("search", query="TLS", version="2.2"))["hits"][0]["url"] == docs.url("/2.2/")
        assert "no argument 'library'" in await call("search", query="TLS", library="acme")

    talk(surveyor.path, conversation)


def test_results_say_how_many_pages_wait_and_without_the_flag_none_is_read(site, surveyor):
    docs = site({"/": about("welcome", "/a", "/b")})
    surveyor.crawl(docs.url(), pages=1)
    docs.seen.clear()

    async def conversation(call):
        answer = await call("search", query="welcome")
        assert answer["waiting"] == 2 and "2 pages" in answer["notes"][0]
        assert isinstance(await call("read_page", url=docs.url("/a")), str)
        assert "Unknown tool" in await call("add_site", url=docs.url())

    talk(surveyor.path, conversation)
    assert docs.paths == []


def test_an_agent_starts_a_private_survey_which_goes_on_after_a_restart(site, tmp_path):
    """At the default pace, so this takes a second for each request."""
    docs = site({"/": about("welcome", "/a", "/guide"), "/guide": fees(10)})
    data, options = tmp_path / "new", ("--allow-crawl", "--private-host", docs.host)

    async def first(call):
        assert (await call("list_sites"))["sites"] == []
        assert (await call("add_site", url=docs.url()))["sites"][0]["url"] == docs.url()
        assert "10 gwei" in (await call("read_page", url=docs.url("/guide#fees")))["text"]

    async def second(call):
        while (await call("list_sites"))["sites"][0]["pages"] < 3:
            await asyncio.sleep(0.1)
        docs.routes["/guide"] = fees(99)
        assert await call("refresh", url=docs.url("/guide")) == {"asked": 1, "waiting": 0, "notes": []}
        assert "+A transfer costs 99 gwei." in (await call("diff_page", url=docs.url("/guide")))["text"]
        assert "no argument 'cooldown'" in await call("add_site", url=docs.url(), cooldown=0)

    talk(data, first, *options)
    talk(data, second, "--allow-crawl")
    settings = LocalHome(data).survey.settings
    assert (settings.uses, settings.publish, (data / "public").exists()) == (["search", "ai-input"], False, False)
    assert command("audit", data / "private").returncode == 0
