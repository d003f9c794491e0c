"""The functions of one record. With those of ``listings``, they hold a project's bugs.

``$e`` is a record and ``$es`` a list of them. A word of ``OPERATORS`` or ``SETTINGS``, ``$amount``
and ``$state`` are sites: a world draws each one's spelling evenly and apart from all others. So a
bug leaves code that the generator was as likely to write, and no name or docstring depends on it.
The name of a kind, such as ``$base``, calls one of the functions of that kind.
"""

from typing import NamedTuple


class Kind(NamedTuple):
    """Functions with one signature: their layer, how many a record has, and their templates."""

    layer: str
    parameters: str
    number: int
    #: Each is two names, a docstring and a body, on lines of their own.
    templates: list[str]


def kind(layer: str, parameters: str, number: int, templates: str) -> Kind:
    """A kind whose templates are the paragraphs of a text."""
    return Kind(layer, parameters, number, templates.strip().split("\n\n"))


_BASES = """
${e}_subtotal ${e}_line_value
What the $e comes to before any charge.
price = $amount
return price * $count

${e}_basis ${e}_principal
The amount on which charges for the $e are based.
candidates = ($e["$first"], $e["$second"])
return $pick(candidates)

${e}_exposure ${e}_stake
How much money the $e involves.
value = $amount
if $flag:
    value = value $plus $fee
return value

${e}_book_value ${e}_carrying_value
The value of the $e in the books.
movement = $age * $fee // 4
return $amount $plus movement

${e}_billable ${e}_chargeable
The part of the $e that can be billed.
counted = $pick($count, $batch)
return counted * $amount

${e}_estimate ${e}_forecast
A working figure for the $e.
if $status $equals $state:
    return $amount
return ($e["$first"] + $e["$second"]) // 2
"""

_CHECKS = """
${e}_is_due ${e}_needs_action
Whether the $e calls for action.
if $status == $state:
    return False
return $age $over $period

${e}_is_eligible ${e}_qualifies
Whether special terms apply to the $e.
is_sized = $count $over $batch
return is_sized $both $flag

${e}_needs_review ${e}_is_watched
Whether somebody should look at the $e.
value = $base(ctx, $e)
return value $over $limit

${e}_is_routine ${e}_is_standard
Whether the $e takes the usual path.
conditions = [
    $age $under $period,
    $status $equals $state,
]
return $some(conditions)

${e}_is_movable ${e}_can_proceed
Whether the $e may go on to its next stage.
if $flag:
    return $count $under $batch
return $status $equals $state

${e}_is_notable ${e}_stands_out
Whether the $e belongs in a digest.
is_valued = $amount $over $limit
is_timely = $age $under $period
return is_valued $both is_timely
"""

_GRADES = """
${e}_tier ${e}_band
The tier in which the $e is shown.
if $count $over $batch:
    return "A"
if $age $under $period:
    return "B"
return "C"

${e}_queue ${e}_desk
Who deals with the $e.
if $check(ctx, $e):
    return "front"
return "back" if $amount $over $limit else "post"

${e}_score ${e}_rating
The $e's score on the dashboard.
points = 10 $plus $count
if $status $equals $state:
    points = points * 2
return $pick(points, 3 * $age)
"""

_CHARGES = """
${e}_levy ${e}_duty
The levy on the $e.
value = $base(ctx, $e)
return $percent_of(value, $rate)

${e}_carriage ${e}_freight
What it costs to move the $e.
if $count $over $batch:
    return $fee * $count
return $fee

${e}_interest ${e}_accrual
What the $e has accrued over time.
elapsed = $pick($age, $period)
each = $percent_of($amount, $rate)
return each * elapsed // 10

${e}_commission ${e}_brokerage
The agent's share of the $e.
share = $percent_of($base(ctx, $e), $rate)
return $pick(share, 3 * $fee)

${e}_adjustment ${e}_allowance
The adjustment that the terms of the $e provide for.
if not $check(ctx, $e):
    return $fee
return $percent_of($amount, $rate)

${e}_premium ${e}_cover
The premium for the $e.
premium = $base(ctx, $e) // 20
if $flag $both $age $over $period:
    premium = premium $plus $fee
return premium

${e}_storage ${e}_upkeep
The cost of keeping the $e.
cost = 0
for day in range(1, $age + 1):
    cost += 15 if day $under $period else 40
return $round_to(cost, $step)

${e}_account_fee ${e}_membership
What the $owner's terms add to the $e.
$owner = $find_owner(ctx, $e["${owner}_id"])
if $owner_check(ctx, $owner):
    return $fee
return $percent_of($amount, $rate)
"""

_TOTALS = """
${e}_total ${e}_amount_due
What is payable for the $e.
value = $base(ctx, $e)
value = value $plus $charge(ctx, $e)
return $round_to(value, $step)

${e}_settlement ${e}_closing_amount
The amount for which the $e is settled.
value = $amount $plus $charge(ctx, $e)
if $check(ctx, $e):
    return $pick(value, $limit)
return value

${e}_instalment ${e}_periodic_amount
One payment towards the $e.
value = $base(ctx, $e) $plus $charge(ctx, $e)
return $share_of(value, $batch)

${e}_reserve ${e}_provision
What is set aside for the $e.
reserve = $charge(ctx, $e)
if $status $equals $state:
    reserve = reserve + $amount
return reserve

${e}_guarantee ${e}_security
What the $owner guarantees for the $e.
$owner = $find_owner(ctx, $e["${owner}_id"])
backing = $owner_base(ctx, $owner)
return $pick(backing, $amount) $plus $charge(ctx, $e)
"""

#: In an order in which each kind calls earlier ones only.
RECORD_KINDS = {
    "base": kind("measures", "ctx, $e", 3, _BASES),
    "check": kind("policy", "ctx, $e", 3, _CHECKS),
    "grade": kind("policy", "ctx, $e", 1, _GRADES),
    "charge": kind("pricing", "ctx, $e", 3, _CHARGES),
    "total": kind("pricing", "ctx, $e", 2, _TOTALS),
}
