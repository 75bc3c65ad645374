"""What `audit` says of a survey that kept its limits."""

import surveyor as api
from tests.ledger.ledgers import audited
from tests.support.sites import page


def test_it_states_the_pace_in_force_and_counts_the_refreshes(site, tmp_path):
    docs, config = site({"/": page()}), tmp_path / "my.toml"
    limits = "tick_seconds = 0\ncooldown_seconds = 0.01\ndelay_factor = 2"
    config.write_text(f'seeds = ["{docs.url()}"]\n[limits]\n{limits}\n')
    api.crawl(data=tmp_path / "data", config=config)
    api.refresh(docs.url(), tmp_path / "data")
    code, report = audited(tmp_path / "data")
    assert (code, report["refreshed"]) == (0, 1) and report["pace"].startswith("0.01 s, or 2 times")
    assert report["pace"] in report["checks"][-1]["detail"] and "apart from 1 " in report["checks"][-1]["detail"]
