"""The commands that a kind of record may have, and the plain functions that all kinds have.

A line ``!code`` answers with an error, and ``<<cents>>`` shows an amount: each in the convention
that its handler is dealt. Handlers have no sites, so no bug is in the file of its symptom.
"""

import re

_FOUND = """\
$e = $find(ctx, id)
if $e is None:
    !not_found"""
_LISTED = """\
if status not in $states:
    !invalid
$es = $with_status(ctx, status)"""

#: By a command's verb: its arguments, its docstring and its body.
COMMANDS = {
    "show": f"""id
Show one $e.
{_FOUND}
answer = $describe($e)
answer["group"] = $grade(ctx, $e)
answer["value"] = <<$base(ctx, $e)>>
return answer""",
    "quote": f"""id
Price one $e.
{_FOUND}
return {{
    "basis": <<$base(ctx, $e)>>,
    "charge": <<$charge(ctx, $e)>>,
    "due": <<$total(ctx, $e)>>,
}}""",
    "review": f"""id
Say where one $e stands.
{_FOUND}
return {{
    "marked": $check(ctx, $e),
    "cleared": $check(ctx, $e),
    "charge": <<$charge(ctx, $e)>>,
}}""",
    "list": f"""status
List the $es that have a status.
{_LISTED}
shown = $arrange(ctx, $es)
return {{
    "ids": [$e["id"] for $e in shown],
    "chosen": [$e["id"] for $e in $select(ctx, $es)],
    "figure": <<$aggregate(ctx, $es)>>,
}}""",
    "summary": f"""status
Sum up the $es that have a status.
{_LISTED}
chosen = $select(ctx, $es)
return {{
    "count": len(chosen),
    "figure": <<$aggregate(ctx, chosen)>>,
}}""",
    "breakdown": f"""status
Break down the $es that have a status.
{_LISTED}
parts = $breakdown(ctx, $es)
return {{part: <<cents>> for part, cents in sorted(parts.items())}}""",
    "advance": f"""id
Move one $e on to its next status.
{_FOUND}
if $status == $states[-1]:
    !conflict
following = $states[$states.index($status) + 1]
ctx.store.update("$es", id, status=following)
return {{"status": following, "due": <<$total(ctx, $e)>>}}""",
    "reprice": f"""id amount
Give one $e another amount.
{_FOUND}
if $problems({{**$e, "$first": amount}}):
    !invalid
before = $e["$first"]
ctx.store.update("$es", id, $first=amount)
return {{"was": <<before>>, "due": <<$total(ctx, $e)>>}}""",
    "remove": f"""id
Remove one $e, unless it has reached its last status.
{_FOUND}
if $status == $states[-1]:
    !conflict
forfeit = $charge(ctx, $e)
ctx.store.delete("$es", id)
return {{"removed": id, "forfeit": <<forfeit>>}}""",
    "copy": f"""id
Make a new $e like an existing one.
{_FOUND}
fields = {{**$e, "status": $states[0]}}
copy = ctx.store.insert("$es", fields)
return {{"id": copy["id"], "charge": <<$charge(ctx, copy)>>}}""",
    "statement": """owner_id
The $es of one $owner.
if $find_owner(ctx, owner_id) is None:
    !not_found
$es = ctx.store.where("$es", ${owner}_id=owner_id)
return {
    "ids": [$e["id"] for $e in $arrange(ctx, $es)],
    "figure": <<$aggregate(ctx, $es)>>,
}""",
}

#: By the word that calls it: its layer, its names and its text.
PLAIN = {
    "states": ("model", "${E}_STATES", "$name = $state_list"),
    "fields": ("model", "${E}_FIELDS", "$name = {\n$field_list\n}"),
    "describe": (
        "model",
        "describe_$e ${e}_header",
        '''def $name($e):
    """What every answer says of the $e."""
    return {"id": $e["id"], "name": $title_case($e["name"])}''',
    ),
    "problems": (
        "model",
        "${e}_problems validate_$e",
        '''def $name($e):
    """The fields of the $e that can't be stored as they are."""
    problems = $mistyped($e, $fields)
    if $status not in $states:
        problems.append("status")
    for field in ("$first", "$second"):
        if field not in problems and $e[field] <= 0:
            problems.append(field)
    return problems''',
    ),
    "find": (
        "queries",
        "find_$e get_$e",
        '''def $name(ctx, id):
    """The $e with an id, or None."""
    return ctx.store.get("$es", id)''',
    ),
    "with_status": (
        "queries",
        "${es}_with_status ${es}_in_state",
        '''def $name(ctx, status):
    """The $es that have a status, in the order of the table."""
    return ctx.store.where("$es", status=status)''',
    ),
}

_ERRORS = {
    "typed": "raise ${code}()",
    "coded": 'raise $coded("{code}")',
    "abort": '$abort("{code}")',
    "failure": 'return $failure("{code}")',
}


def styled(body: str, errors: str, helper: str) -> str:
    """A handler's body in one convention for errors and one for amounts."""
    shown = rf"${helper}(\1)" + (".text()" if helper == "wrapper" else "")
    body = re.sub(r"<<(.+?)>>", shown, body)
    return re.sub(r"!(\w+)$", lambda line: _ERRORS[errors].format(code=line[1]), body, flags=re.M)
