"""`check.py SETTINGS TEMPLATE TARGET` writes the settings to TARGET, or says why that stack cannot run them.

It runs with only the packages in build.py's CHECK_REQUIREMENTS, so it must import neither the crawler nor the parser.
"""

import json
import math
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from surveyor.aws import sizing
from surveyor.clock import DAY, HOUR, MINUTE
from surveyor.errors import UsageError
from surveyor.settings import Limits, Settings, load

Resources = dict[str, dict[str, Any]]  # the properties of each resource in the template

_UNITS = {"minute": MINUTE, "hour": HOUR, "day": DAY}
_LONGEST_MANUAL_URL = f"https://{'h' * 160}/manual"
_LAMBDA_MAXIMUM = {"Timeout": 900, "MemorySize": 10_240}
_SLACK_SECONDS = 5  # a fetcher starts a request only while the whole of its time is left, so it needs some to spare
_VISIBILITY_FACTOR = 6  # AWS's advice for a queue that feeds a function


def _schedule_problems(limits: Limits, resources: Resources) -> Iterator[str]:
    expression = resources["Schedule"]["ScheduleExpression"]
    rate = re.fullmatch(r"rate\((\d+) (minute|hour|day)s?\)", expression)
    if not rate:
        yield f"the schedule in template.yaml must be a rate such as rate(3 minutes), not {expression}."
    elif limits.tick_seconds != (seconds := int(rate[1]) * _UNITS[rate[2]]):
        yield (
            f"limits.tick_seconds is {limits.tick_seconds:g}, but the schedule in template.yaml is {expression}. "
            f"Set it to {seconds}, or change the schedule to match."
        )
    elif resources["Publishing"]["ScheduleExpression"] != expression:
        yield f"Publishing in template.yaml must keep step with Schedule. Set its ScheduleExpression to {expression}."
    elif early := [name for name in ("PlannerAlarm", "StalledAlarm") if int(resources[name]["Period"]) < seconds]:
        yield (
            f"in template.yaml, {' and '.join(early)} must see a tick in every period, or one would fire between ticks "
            f"and the other never. Raise the Period to {seconds}."
        )


def _shortfall(cause: str, resources: Resources, function: str, name: str, needed: float) -> Iterator[str]:
    """Says what to change if the function's property `name` is less than the setting in `cause` needs."""
    given, needed = int(resources[function][name]), math.ceil(needed)
    if needed <= given:
        return
    need = f"{cause} needs a {name} of {needed} for {function}"
    if needed > _LAMBDA_MAXIMUM[name]:
        yield f"{need}, and Lambda allows {_LAMBDA_MAXIMUM[name]} at most. Lower the setting."
    else:
        yield f"{need}. In template.yaml, change its `{name}: {given}` to `{name}: {needed}`, or lower the setting."


def _size_problems(limits: Limits, hosts: int, resources: Resources) -> Iterator[str]:
    fetcher, megabytes = resources["FetcherFunction"], sizing.fetcher_megabytes(limits)
    max_bytes = f"limits.max_bytes = {limits.max_bytes}"
    yield from _shortfall(max_bytes, resources, "FetcherFunction", "MemorySize", megabytes)

    # The time is worked out for the memory just asked for, so that one round of changes is enough.
    seconds = sizing.request_seconds(limits, max(megabytes, int(fetcher["MemorySize"]))) + _SLACK_SECONDS
    timeout = f"limits.timeout_seconds = {limits.timeout_seconds:g}, with {max_bytes},"
    yield from _shortfall(timeout, resources, "FetcherFunction", "Timeout", seconds)
    longest = max(math.ceil(seconds), int(fetcher["Timeout"]))
    if int(resources["Queue"]["VisibilityTimeout"]) < longest:
        wanted = _VISIBILITY_FACTOR * longest
        yield f"Queue in template.yaml must wait longer than a fetcher may run. Set its VisibilityTimeout to {wanted}."

    pages = f"limits.pages_per_tick = {limits.pages_per_tick}" + (f", over {hosts:,} hosts," if hosts > 1 else "")
    yield from _shortfall(pages, resources, "PlannerFunction", "Timeout", sizing.planner_seconds(limits, hosts))


def check(settings_file: Path, template_file: Path) -> Settings:
    """Returns the settings, with their seed files read. Raises UsageError with a line for each change needed."""
    settings = load(settings_file)
    if not settings.publish:
        raise UsageError(f"{settings_file}: publish is false, and a stack's bucket is public. Use `surveyor crawl`.")
    settings.with_manual(_LONGEST_MANUAL_URL)  # raises if the User-Agent could become too long
    template = yaml.load(template_file.read_bytes(), yaml.BaseLoader)  # this loader ignores CloudFormation's tags
    resources = {name: resource.get("Properties", {}) for name, resource in template["Resources"].items()}
    limits, hosts = settings.limits, len(settings.surface.hosts)
    if problems := [*_schedule_problems(limits, resources), *_size_problems(limits, hosts, resources)]:
        raise UsageError("\n".join(f"{settings_file}: {problem}" for problem in problems))
    return settings


if __name__ == "__main__":
    settings_file, template_file, target = map(Path, sys.argv[1:])
    try:
        target.write_text(json.dumps(check(settings_file, template_file).as_dict()))
    except UsageError as error:
        sys.exit(str(error))
