"""Reads the commands with which a model edits its memory."""

import re

from clenvs.agents.llm.metered import MeteredModel


def ask_for_edits(model: MeteredModel, prompt: str, *verbs: str) -> list[tuple[str, str]]:
    """Each line of the reply that begins with one of ``verbs``, as that verb and the rest.

    Bullets, numbering, bold and backticks are ignored. A reply that has neither an edit nor
    ``NONE`` is counted as unreadable.
    """
    reply = model(prompt)
    command = re.compile(rf"(?:\W|\d)*({'|'.join(verbs)}|NONE)\b[\s:]*(.*)", re.IGNORECASE)
    lines = [line.replace("**", "").replace("`", "").strip() for line in reply.splitlines()]
    found = [match for match in map(command.fullmatch, lines) if match]
    # Prose may begin with "Add" too, so another case counts only where no verb is in capitals.
    found = [match for match in found if match[1].isupper()] or found
    if reply and not found:
        model.count("unreadable_updates")
    return [(match[1].upper(), match[2]) for match in found if match[1].upper() in verbs]
