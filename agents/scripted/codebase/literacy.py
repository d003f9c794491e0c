"""Stands in for understanding Python: what a docstring or a README says that code must be.

It knows the idioms in which all projects are written, and nothing of any one project.
"""

import functools
import itertools
import re

from clenvs.agents.scripted.codebase.memory import Facts, form_key
from clenvs.domains.codebase import flaws, templates, vocabulary, world, writing

_DOCUMENTED = re.compile(r'^def (\w+)\(.*\n    """(.*)"""$', re.MULTILINE)
_WORD = re.compile(r"\\\$\w+")


@functools.lru_cache(maxsize=4096)
def documented(source: str) -> Facts:
    """The forms that a module's docstrings call for."""
    meanings = {function: _meaning(doc) for function, doc in _DOCUMENTED.findall(source)}
    return {
        form_key(site.signature, site.kind): meanings[site.function][site.kind]
        for site in flaws.patches(source)
        if site.kind in meanings.get(site.function, ())
    }


def conventions(readme: str) -> Facts:
    """The forms that a README calls for."""
    seconds = [subject.amounts[1] for subject in vocabulary.SUBJECTS]
    return {
        form_key(0, kind): int(
            any(
                templates.CONVENTIONS[name][1].replace("$second", word) in readme
                for word in seconds
            )
        )
        for kind, name in flaws.CONVENTIONAL.items()
    }


@functools.lru_cache(maxsize=4096)
def _meaning(doc: str) -> dict[str, int]:
    return next((forms for pattern, forms in _idioms() if pattern.fullmatch(doc)), {})


@functools.cache
def _idioms() -> list[tuple[re.Pattern[str], dict[str, int]]]:
    """Each docstring that a function can have, with the form of each kind of site below it."""
    roles = {"handler": templates.HANDLERS, **world.STAGES}
    roles |= {word: (template,) for word, template in templates.HELPERS.items()}
    idioms = []
    for role, options in roles.items():
        for template, a, b in itertools.product(options, (0, 1), (0, 1)):
            choices = dict.fromkeys(templates.CONVENTIONS, 0) | {"a": a, "b": b}
            text = writing.definition(role, template, choices).replace("$name", "name")
            sites = (s for s in flaws.patches(text) if s.kind not in flaws.CONVENTIONAL)
            if found := _DOCUMENTED.search(text):
                pattern = re.compile(_WORD.sub(r"\\w+", re.escape(found[2])))
                idioms.append((pattern, {site.kind: site.form for site in sites}))
    return idioms
