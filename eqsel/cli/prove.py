"""`eqsel prove`."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from functools import partial

from eqsel import catalogue
from eqsel.rules import RuleSet, Verdict, prove
from eqsel.rules.proof.admission import verdict_on
from eqsel.rules.ruleset import AnyRule

from .console import DONE, REFUSED, add_json, progress, show, show_json
from .own import add_rules, own_rules
from .workers import add_jobs, outcomes


def add_options(parser: ArgumentParser) -> None:
    about = "a rule, or a pattern such as 'clamp_*'; default: your own with --rules, or else all"
    parser.add_argument("names", nargs="*", metavar="NAME", help=about)
    add_rules(parser)
    parser.add_argument("--seconds", type=float, default=120, help="for each choice of types; default: 120")
    add_jobs(parser)
    add_json(parser)


def _verdict(rules: RuleSet, own: RuleSet, seconds: float, place: int) -> Verdict:
    """A shipped rule is always proved afresh."""
    rule: AnyRule = rules.rules[place]
    if rule in own:
        return verdict_on(rule, seconds)
    verdict = prove(rule, seconds=seconds)
    # eqsel's own rules all run in the e-graph, where a rule that holds only one way would be wrong.
    return Verdict("refuted", verdict.reason) if verdict.is_one_way else verdict


def run(options: Namespace) -> int:
    own = own_rules(options)
    rules = own if options.rules and not options.names else catalogue.every_rule() + own
    rules = rules.named(*options.names) if options.names else rules
    verdicts = outcomes(partial(_verdict, rules, own, options.seconds), range(len(rules)), options.jobs)
    by_name: dict[str, Verdict] = {}
    for rule, verdict in zip(rules, progress(verdicts, len(rules), "proving"), strict=True):
        by_name[rule.name] = verdict
        if not options.json and (options.names or rule in own or verdict.status not in ("proved", "sampled")):
            show(f"{rule.name}: {verdict}")
    counts = Counter(verdict.status for verdict in by_name.values())
    if options.json:
        show_json(by_name)
    else:
        show(", ".join(f"{count} {status}" for status, count in counts.items()))
    return REFUSED if counts["refuted"] or counts["unknown"] else DONE
