"""`check.py SETTINGS TEMPLATE TARGET SIZES` writes the settings and the functions' sizes, or says what is wrong.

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
_MOST_SECONDS, _MOST_MEGABYTES = 900, 10_240
_TIDYING_SECONDS = 40  # that the planner may spend before it plans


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


def _size_problems(limits: Limits, hosts: int, resources: Resources) -> Iterator[str]:
    sizes = sizing.sizes(limits, hosts)
    max_bytes = f"limits.max_bytes = {limits.max_bytes}"
    if (megabytes := sizes["FetcherMegabytes"]) > _MOST_MEGABYTES:
        yield f"{max_bytes} needs fetchers of {megabytes} MB, and Lambda allows {_MOST_MEGABYTES} at most. Lower it."
    elif (seconds := sizes["FetcherSeconds"]) > _MOST_SECONDS:
        yield (
            f"limits.timeout_seconds = {limits.timeout_seconds:g}, with {max_bytes}, needs fetchers that run for "
            f"{seconds} s, and Lambda allows {_MOST_SECONDS} at most. Lower either."
        )
    needed = math.ceil(sizing.planner_cpu_seconds(limits, hosts) + _TIDYING_SECONDS)
    if needed > int(resources["PlannerFunction"]["Timeout"]):
        yield (
            f"limits.pages_per_tick = {limits.pages_per_tick}, over {hosts:,} hosts, needs a Timeout of {needed} for "
            "PlannerFunction. Raise it in template.yaml, and the tick with it, or divide the survey."
        )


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
    settings_file, template_file, target, sizes_file = map(Path, sys.argv[1:])
    try:
        settings = check(settings_file, template_file)
    except UsageError as error:
        sys.exit(str(error))
    target.write_text(json.dumps(settings.as_dict()))
    sizes_file.parent.mkdir(parents=True, exist_ok=True)
    sizes_file.write_text(json.dumps({"FromSettings": sizing.sizes(settings.limits, len(settings.surface.hosts))}))
