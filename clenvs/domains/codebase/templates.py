"""The functions from which a project is put together.

``$word`` is one of the project's names. ``<<choice:first|second>>`` is one of two spellings, and
the same choice in the docstring keeps that true. The choices ``a`` and ``b`` are a function's own.
The others are ``CONVENTIONS``, which hold in the whole project and which only its README states.
"""

from typing import NamedTuple

CONVENTIONS = {
    "bound": (
        "Thresholds are inclusive: a value equal to one passes.",
        "Thresholds are exclusive: a value equal to one does not pass.",
    ),
    "round": ("Shares and means are rounded down.", "Shares and means are rounded up."),
    "field": (
        "The amount of a record is its `$first`.",
        "The amount of a record is its `$second`.",
    ),
    "case": ("Codes are written in lower case.", "Codes are written in upper case."),
}


class Template(NamedTuple):
    """A function: the names that it may have, its docstring and its body."""

    names: str
    doc: str
    body: str


_AMOUNT = '$row["<<field:$first|$second>>"]'
_DIVIDE = "${divide}_<<round:down|up>>"
_LEVEL = "$settings.<<a:LOW|HIGH>>"

#: Records to records.
SELECTORS = (
    Template(
        "keep_large drop_small bulk_only",
        "The $rows whose $quantity pass the <<a:low|high>> threshold.",
        f'return [$row for $row in $rows if $row["$quantity"] <<bound:>=|>>> {_LEVEL}_COUNT]',
    ),
    Template(
        "by_state match_state screen_state",
        "The $rows that are <<a:in|not in>> the watched state <<b:and|or>> are marked $flag.",
        "kept = []\n"
        "for $row in $rows:\n"
        '    if $row["state"] <<a:==|!=>> $settings.WATCHED_STATE <<b:and|or>> $row["$flag"]:\n'
        "        kept.append($row)\n"
        "return kept",
    ),
    Template(
        "first_page shortlist take_ranked",
        "One page of $rows, the <<a:smallest|largest>> amounts first.",
        f"ranked = sorted($rows, key=lambda $row: {_AMOUNT}, reverse=<<a:False|True>>)\n"
        "return ranked[: $settings.PAGE_SIZE]",
    ),
    Template(
        "trim_one drop_outlier skip_edge",
        "The $rows in <<a:rising|falling>> order of $age, without the <<b:first|last>>.",
        'ordered = sorted($rows, key=lambda $row: $row["$age"], reverse=<<a:False|True>>)\n'
        "return ordered<<b:[1:]|[:-1]>>",
    ),
    Template(
        "keep_recent still_current not_expired",
        "The $rows whose $age are within the <<a:low|high>> threshold.",
        f"oldest = {_LEVEL}_AGE\n"
        'return [$row for $row in $rows if $row["$age"] <<bound:<=|<>> oldest]',
    ),
    Template(
        "one_per_state representatives pick_per_state",
        "For each state, the $row with the <<a:smallest|largest>> amount.",
        "groups = {}\n"
        "for $row in $rows:\n"
        '    groups.setdefault($row["state"], []).append($row)\n'
        f"return [<<a:min|max>>(group, key=lambda $row: {_AMOUNT}) for group in groups.values()]",
    ),
    Template(
        "above_mean busier_half over_typical",
        "The $rows whose $quantity pass the mean, taken as a threshold.",
        f'mean = {_DIVIDE}(sum($row["$quantity"] for $row in $rows), len($rows))\n'
        'return [$row for $row in $rows if $row["$quantity"] <<bound:>=|>>> mean]',
    ),
    Template(
        "needs_attention worth_review flag_cases",
        "The $rows whose $age pass the low threshold <<b:and|or>> that are marked $flag.",
        "soonest, _ = $settings.AGE_RANGE\n"
        'aged = lambda $row: $row["$age"] <<bound:>=|>>> soonest\n'
        'return [$row for $row in $rows if aged($row) <<b:and|or>> $row["$flag"]]',
    ),
)

#: Records to a number.
MEASURES = (
    Template(
        "line_total extended_sum sum_lines",
        "Amount times $quantity, <<a:plus|less>> the $age, over all $rows.",
        "total = 0\n"
        "for $row in $rows:\n"
        f'    total += {_AMOUNT} * $row["$quantity"] <<a:+|->> $row["$age"]\n'
        "return total",
    ),
    Template(
        "edge_amount extreme_value standout",
        "The <<a:smallest|largest>> amount, or 0 without $rows.",
        f"return <<a:min|max>>(({_AMOUNT} for $row in $rows), default=0)",
    ),
    Template(
        "weigh_by_place position_sum graded_total",
        "The sum of each amount times its position, counted from <<a:zero|one>>.",
        "total = 0\n"
        "for position, $row in enumerate($rows, start=<<a:0|1>>):\n"
        f"    total += position * {_AMOUNT}\n"
        "return total",
    ),
    Template(
        "mean_amount typical_value per_head",
        "The mean amount.",
        f"total = sum({_AMOUNT} for $row in $rows)\nreturn {_DIVIDE}(total, len($rows))",
    ),
    Template(
        "anchor_amount reference_value marker",
        "The amount of the <<a:first|last>> $row, or 0 without $rows.",
        f"if not $rows:\n    return 0\n$row = $rows[<<a:0|-1>>]\nreturn {_AMOUNT}",
    ),
    Template(
        "doubled_total premium_sum marked_total",
        "The sum of amounts, doubled if <<a:any|every>> $row is marked $flag.",
        f"total = sum({_AMOUNT} for $row in $rows)\n"
        'if <<a:any|all>>($row["$flag"] for $row in $rows):\n'
        "    total *= 2\n"
        "return total",
    ),
    Template(
        "count_charge volume_cost usage_total",
        "The <<a:low|high>> fee times the $quantity, counting <<b:at most|at least>> 3 a $row.",
        'counted = sum(<<b:min|max>>($row["$quantity"], 3) for $row in $rows)\n'
        f"return counted * {_LEVEL}_FEE",
    ),
    Template(
        "bounded_sum tempered_total safe_total",
        "The sum of the amounts, each bounded after <<a:adding|taking off>> its $quantity.",
        f'return sum($bound({_AMOUNT} <<a:+|->> $row["$quantity"]) for $row in $rows)',
    ),
)

#: A number to a number.
ADJUSTMENTS = (
    Template(
        "apply_fee flat_charge with_handling",
        "The amount <<b:plus|less>> the <<a:low|high>> fee.",
        f"return amount <<b:+|->> {_LEVEL}_FEE",
    ),
    Template(
        "add_tithe service_charge with_commission",
        "Add a whole tenth of the amount, but <<b:at most|at least>> the <<a:low|high>> fee.",
        f"amount += <<b:min|max>>(amount // 10, {_LEVEL}_FEE)\nreturn amount",
    ),
    Template(
        "apply_rate percent_change with_duty",
        "The amount <<b:plus|less>> its share at the standard percentage.",
        f"share = {_DIVIDE}(amount * $settings.PERCENTAGE, 100)\nreturn amount <<b:+|->> share",
    ),
    Template(
        "snap_to_step whole_steps quantize",
        "The amount in whole steps of the <<a:low|high>> size, rounded like a share.",
        f"step = {_LEVEL}_STEP\nreturn {_DIVIDE}(amount, step) * step",
    ),
    Template(
        "apply_tier tiered_amount by_bracket",
        "The amount times the <<a:first|last>> tier, <<b:plus|less>> the number of tiers.",
        "factor = $settings.TIERS[<<a:0|-1>>]\n"
        "return amount * factor <<b:+|->> len($settings.TIERS)",
    ),
    Template(
        "parity_charge pairing_fee split_charge",
        "Add the <<a:low|high>> fee to an <<b:even|odd>> amount.",
        f"if amount % 2 <<b:==|!=>> 0:\n    amount += {_LEVEL}_FEE\nreturn amount",
    ),
    Template(
        "with_deposit hold_back apply_retainer",
        "The amount <<b:plus|less>> a whole third of it, and then the <<a:low|high>> step added.",
        f"amount = amount <<b:+|->> amount // 3\namount += {_LEVEL}_STEP\nreturn amount",
    ),
    Template(
        "add_allowance with_cushion topped",
        "Three times the amount, <<b:plus|less>> the amount once bounded.",
        "return 3 * amount <<b:+|->> $bound(amount)",
    ),
)

_PIPELINE = "chosen = $select($rows)\ntotal = $adjust($measure(chosen))\n"

#: A command: it selects, measures and adjusts.
HANDLERS = (
    Template(
        "",
        "The adjusted total, <<a:plus|less>> one for each $row that was passed in.",
        _PIPELINE + "return total <<a:+|->> len($rows)",
    ),
    Template(
        "",
        "The adjusted total, tagged with the state of the <<a:first|last>> $row passed in.",
        _PIPELINE + 'return $tag($rows[<<a:0|-1>>]["state"], total)',
    ),
    Template(
        "",
        "The adjusted total, and the <<a:lowest|highest>> $age of the $rows passed in.",
        _PIPELINE + 'edge = <<a:min|max>>($row["$age"] for $row in $rows)\n'
        'return {"total": total, "$age": edge}',
    ),
    Template(
        "",
        "The adjusted total, and whether <<a:any|every>> chosen $row is marked $flag.",
        _PIPELINE + 'return [total, <<a:any|all>>($row["$flag"] for $row in chosen)]',
    ),
    Template(
        "",
        "The adjusted total with the <<a:low|high>> fee taken off.",
        _PIPELINE + f"total -= {_LEVEL}_FEE\nreturn total",
    ),
)

#: Whole definitions, by the word with which other templates call them.
HELPERS = {
    "divide": Template(
        "divide div quotient share ratio portion",
        "",
        "def ${name}_down(whole, parts):\n"
        '    """Divide and round down. No parts give 0."""\n'
        "    return whole // parts if parts else 0\n\n\n"
        "def ${name}_up(whole, parts):\n"
        '    """Divide and round up. No parts give 0."""\n'
        "    return -(-whole // parts) if parts else 0",
    ),
    "bound": Template(
        "bound clamp temper restrain confine moderate",
        "",
        "def $name(value):\n"
        '    """The value, but <<b:at most|at least>> the <<a:low|high>> limit."""\n'
        f"    return <<b:min|max>>(value, {_LEVEL}_LIMIT)",
    ),
    "tag": Template(
        "tag label stamp encode caption badge",
        "",
        "def $name(word, number):\n"
        '    """A code of three letters and a number."""\n'
        "    letters = word[:3].<<case:lower|upper>>()\n"
        '    return f"{letters}:{number}"',
    ),
}
