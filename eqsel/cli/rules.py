"""`eqsel rules`."""

from argparse import ArgumentParser, Namespace
from itertools import groupby

from eqsel.catalogue import every_rule
from eqsel.rules import RULES, RuleSet
from eqsel.rules.proof.admission import verdict_on
from eqsel.targets import PROFILES, find_target
from eqsel.workbench.listings import rule_entries, rules_page

from .console import DONE, add_json, show, show_json
from .own import add_rules, named_target, own_rules


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="a rule, or a pattern such as 'clamp_*'; default: all")
    parser.add_argument("-t", "--target", help="only those that run for this target")
    add_rules(parser)
    add_json(parser)
    parser.add_argument("--markdown", action="store_true", help="write the manual's page")


def run(options: Namespace) -> int:
    own = own_rules(options)
    if options.target:
        targets = [target := named_target(options.target)]
        rules = RuleSet.of(target.helpful(RULES), target.late, target.lowerings, own)
    else:
        targets, rules = [find_target(name) for name in PROFILES], every_rule() + own
    rules = rules.named(*options.names) if options.names else rules
    entries = rule_entries(rules, targets, {rule: str(verdict_on(rule)) for rule in own if rule in rules})
    if options.json:
        show_json(entries)
    elif options.markdown:
        print(rules_page(entries), end="")
    else:
        for kind, group in groupby(entries, key=lambda entry: entry.kind):
            show("\n".join([f"{kind}:", *(f"  {entry.name}: {entry.equation}  [{entry.checked}]" for entry in group)]))
    return DONE
